"""The open and the reserve items behind a decision, for its report. The seal is shut throughout, for a release too."""

from collections.abc import Collection
from typing import Any

import orjson
import polars as pl

from evalpipe.checks.run import check_results
from evalpipe.conversations.transcript import said
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import StoredDecision
from evalpipe.systems.run import outputs
from evalpipe.systems.run.outputs import in_force
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import System
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run.task_sets import TaskSet

# Thousands of whole documents would make a page that nobody can send or open.
_LONGEST_TEXT = 20_000
_LONGEST_CONTEXT = 4_000


def with_used_reserve(task_set: TaskSet, stored: StoredDecision) -> TaskSet:
    """Add the reserve items that the decision came to. A later gate of the same candidate may have gone further."""
    if not stored.result.reserve_items:
        return task_set
    by_then = pl.col("created_at") <= stored.decided_at
    answered = task_set.workspace.store.read("outputs", stored.result.candidate.system_id, where=by_then)
    used = {*answered["item_id"], *_pairs(task_set, stored)["item_id"]}
    return task_set.with_reserve(item for item in task_set.reserve if item.item_id in used)


def listing(task_set: TaskSet, stored: StoredDecision) -> dict[str, Any]:
    """Tables as lists of rows. Each row starts with its item's place in `items`."""
    result, provenance = stored.result, stored.provenance
    systems = {"baseline": result.baseline, "candidate": result.candidate} | (
        {"floor": result.floor} if result.floor else {}
    )
    ids = pl.Series("item_id", [item.item_id for item in task_set.items], pl.String)
    places = ids.to_frame().with_row_index("place")

    def rows(table: pl.DataFrame, *columns: str) -> list[tuple[Any, ...]]:
        return table.join(places, on="item_id", maintain_order="left").select("place", *columns).rows()

    candidate, pairs = result.candidate.system_id, _pairs(task_set, stored)
    followed_up = {reason.group for reason in result.reasons} - {cell.group for cell in result.cells}
    this_run = (pl.col("set_version") == task_set.version) & (pl.col("checks_version") == provenance["checks_version"])
    this_run &= pl.col("repeat") <= result.repeats
    failures = _failures(task_set, candidate, this_run)
    worst = _worst_repeats(task_set, result, failures)
    shown = {role: pl.col("repeat") == (worst if role == "candidate" else 1) for role in systems}
    return {
        "names": {role: system.name for role, system in systems.items()},
        "slices": task_set.slices,
        "items": [_item(item, followed_up) for item in task_set.items],
        "outputs": {role: _outputs(task_set, system.system_id, shown[role]) for role, system in systems.items()},
        "failures": rows(failures.unique(["item_id", "check_name"], maintain_order=True), "check_name", "detail"),
        "comparisons": [
            {
                "against": against,
                "dimension": name,
                "pairs": rows(group, "baseline_score", "candidate_score"),
                "out_of_turn": [place for (place,) in rows(group.filter("out_of_turn"))],
            }
            for (against, name), group in pairs.group_by("against", "dimension", maintain_order=True)
        ],
        "judgments": [
            {"role": role, "judge": judge["name"], "dimension": name, "labels": rows(group, "label", "score", "reason")}
            for role, system in systems.items()
            for judge in provenance["judges"]
            for (name,), group in _scores(task_set, system.system_id, judge["version"], shown[role]).group_by(
                "dimension", maintain_order=True
            )
        ],
    }


def _pairs(task_set: TaskSet, stored: StoredDecision) -> pl.DataFrame:
    store = task_set.workspace.store
    return store.read_files("pairs", [store.path("pairs", stored.decision_id)] if stored.result.cells else [])


def _failures(task_set: TaskSet, system_id: str, this_run: pl.Expr) -> pl.DataFrame:
    """The failed checks, but for those of an output that lost to one that another machine had stored first."""
    failures = task_set.read("check_results", system_id, this_run & ~pl.col("passed"))
    trial = Trial(task_set, System("", "", system_id, {}), callable=False)
    for draw in trial.numbered(failures["repeat"].unique()) if outputs.answered_twice(trial) else ():
        counted = check_results.output_digests(outputs.load(draw))
        other = failures.filter(repeat=draw.repeat).join(counted, on=counted.columns, how="anti")
        failures = failures.join(other, on=["repeat", *counted.columns], how="anti", maintain_order="left")
    return failures


def _worst_repeats(task_set: TaskSet, result: GateResult, failures: pl.DataFrame) -> pl.Expr:
    """For each item, the candidate's repeat to show: one that failed a check, else the one that scored lowest."""
    if (repeats := result.repeats) == 1:
        return pl.lit(1)
    judged = (pl.col("judge_version") == pl.lit(result.judge and result.judge.version, pl.String)) & (
        pl.col("repeat") <= repeats
    )
    scores = task_set.read("scores", result.candidate.system_id, judged).drop_nulls("score")
    means = scores.group_by("item_id", "repeat").agg(pl.col("score").mean()).sort("score", "repeat")
    worst = pl.concat([failures["item_id", "repeat"], means["item_id", "repeat"]]).unique("item_id", keep="first")
    return pl.col("item_id").replace_strict(dict(worst.rows()), default=1, return_dtype=pl.Int64)


def _item(item: Item, followed_up: Collection[str | None]) -> dict[str, Any]:
    """`followed_up` has the values that were pooled into `other`, and that a reason names."""
    values = (f"{name}={value}" for name, value in item.logged_values.items())
    turns = [{"content": item.input}] if isinstance(item.input, str) else item.input
    return {
        "id": item.item_id,
        "request": item.request_id,
        "subset": item.subset,
        "stratum": item.stratum,
        "pooled": [value for value in values if value in followed_up],
        "weight": item.weight,
        "turns": [[turn.get("role"), _text(said(turn))] for turn in turns],
        "context": _text(item.context, _LONGEST_CONTEXT),
        "reference": _text(item.reference),
        "attributes": _text(dict(item.attributes) or None, _LONGEST_CONTEXT),
    }


def _outputs(task_set: TaskSet, system_id: str, shown: pl.Expr) -> list[dict[str, Any] | None]:
    """Aligned with the items."""
    stored = in_force(task_set.read("outputs", system_id, shown))
    by_item = {
        row["item_id"]: {
            "text": _text(row["output"]),
            "context": _text(row["context"], _LONGEST_CONTEXT),
            "tool_calls": _trajectory(row["trajectory"]) or _text(row["tool_calls"]),
            "error": _text(row["error"]),
            **{name: row[name] for name in ("latency_ms", "cost_usd", "repeat")},
        }
        for row in stored.iter_rows(named=True)
    }
    return [by_item.get(item.item_id) for item in task_set.items]


def _trajectory(stored: str | None) -> str:
    """Each entry is shortened by itself, so that a long result hides no later call."""
    return "\n".join(_text(entry, _LONGEST_CONTEXT) or "" for entry in orjson.loads(stored or "[]"))


def _scores(task_set: TaskSet, system_id: str, judge_version: str, shown: pl.Expr) -> pl.DataFrame:
    """A label outranks the missing judgments that came before it."""
    of_judge = (pl.col("set_version") == task_set.version) & (pl.col("judge_version") == judge_version)
    rows = task_set.read("scores", system_id, of_judge & shown).sort(pl.col("score").is_null(), maintain_order=True)
    return rows.unique(["item_id", "dimension"], keep="first", maintain_order=True)


def _text(value: Any, longest: int = _LONGEST_TEXT) -> str | None:
    """
    >>> _text({"a": 1}), _text("abcdef", 4)
    ('{"a":1}', 'abcd\\n[2 more characters are in the store]')
    """
    if value is None:
        return None
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    return (
        text
        if len(text) <= longest
        else f"{text[:longest]}\n[{len(text) - longest:,} more characters are in the store]"
    )
