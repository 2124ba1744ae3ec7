"""The open and the reserve items behind a decision, for its report. The seal is shut throughout, for a release too."""

from collections.abc import Collection
from typing import Any

import polars as pl

from evalpipe.checks.run import check_results
from evalpipe.display import html as display
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import StoredDecision
from evalpipe.identity import digest
from evalpipe.shadow.run.samples import Sample
from evalpipe.store.store import records
from evalpipe.systems.run import outputs
from evalpipe.systems.run.outputs import in_force
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import System
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.outcomes import without_outcome
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run.task_sets import TaskSet

# Thousands of whole documents would make a page that nobody can send or open. So the items share this many characters.
_ROOM = 20_000_000
_LEAST_ROOM = 4_000


def with_used_reserve(task_set: TaskSet, stored: StoredDecision) -> TaskSet:
    """Add the reserve items that the decision came to. A later gate of the same candidate may have gone further."""
    if not stored.result.reserve_items:
        return task_set
    by_then = pl.col("created_at") <= stored.decided_at
    answered = task_set.workspace.store.read("outputs", stored.result.candidate.system_id, where=by_then)
    used = {*answered["item_id"], *_pairs(task_set, stored)["item_id"]}
    return task_set.with_reserve(item for item in task_set.reserve if item.item_id in used)


def listing(task_set: TaskSet, stored: StoredDecision) -> dict[str, Any]:
    """Tables as lists of rows. Each row starts with its item's place in `items`. None is newer than the decision."""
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
    by_then = (pl.col("created_at") <= stored.decided_at) & (pl.col("repeat") <= result.repeats)
    of_set = (pl.col("set_version") == task_set.version) & by_then
    failures = _failures(
        task_set, candidate, of_set & pl.col("checks_version").eq_missing(provenance["checks_version"])
    )
    worst = _worst_repeats(task_set, result, failures, of_set)
    shown = {role: pl.col("repeat") == (worst if role == "candidate" else 1) for role in systems}
    longest = max(_ROOM // max(len(ids), 1), _LEAST_ROOM)
    return {
        "names": {role: system.name for role, system in systems.items()},
        "slices": _groups_by_stratum(task_set, result),
        "items": [_item(item, followed_up, longest) for item in task_set.items],
        "outputs": {
            role: _outputs(task_set, system.system_id, by_then, shown[role], longest)
            for role, system in systems.items()
        },
        "mistake_costs": rows(pairs.drop_nulls("mistake_cost").filter(against="baseline"), "mistake_cost"),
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
            for (name,), group in _scores(task_set, system.system_id, judge["version"], of_set & shown[role]).group_by(
                "dimension", maintain_order=True
            )
        ],
    }


def _groups_by_stratum(task_set: TaskSet, result: GateResult) -> dict[str, list[str]]:
    """A look draws a stratum's newest requests apart, and a classifier's set its classes. A cell joins them."""
    if isinstance(task_set, Sample):
        return {part.stratum: part.groups for part in task_set.parts}
    if result.predictions:
        return {stratum: [*names, without_outcome(names)] for stratum, names in task_set.slices.items()}
    return task_set.slices


def _pairs(task_set: TaskSet, stored: StoredDecision) -> pl.DataFrame:
    store = task_set.workspace.store
    kept = [store.path("pairs", stored.decision_id)] if store.has("pairs", stored.decision_id) else []
    return store.read_files("pairs", kept)


def _failures(task_set: TaskSet, system_id: str, this_run: pl.Expr) -> pl.DataFrame:
    """The failed checks, but for those of an output that lost to one that another machine had stored first."""
    failures = task_set.read("check_results", system_id, this_run & ~pl.col("passed"))
    trial = Trial(task_set, System("", "", system_id, {}), callable=False)
    for draw in trial.numbered(failures["repeat"].unique()) if outputs.answered_twice(trial) else ():
        counted = check_results.output_digests(outputs.load(draw))
        other = failures.filter(repeat=draw.repeat).join(counted, on=counted.columns, how="anti")
        failures = failures.join(other, on=["repeat", *counted.columns], how="anti", maintain_order="left")
    return failures


def _worst_repeats(task_set: TaskSet, result: GateResult, failures: pl.DataFrame, of_set: pl.Expr) -> pl.Expr:
    """For each item, the candidate's repeat to show: one that failed a check, else the one that scored lowest."""
    if result.repeats == 1:
        return pl.lit(1)
    judged = of_set & (pl.col("judge_version") == pl.lit(result.judge and result.judge.version, pl.String))
    scores = task_set.read("scores", result.candidate.system_id, judged).drop_nulls("score")
    means = scores.group_by("item_id", "repeat").agg(pl.col("score").mean()).sort("score", "repeat")
    worst = pl.concat([failures["item_id", "repeat"], means["item_id", "repeat"]]).unique("item_id", keep="first")
    return pl.col("item_id").replace_strict(dict(worst.rows()), default=1, return_dtype=pl.Int64)


def _item(item: Item, followed_up: Collection[str | None], longest: int) -> dict[str, Any]:
    """`followed_up` has the values that were pooled into `other`, and that a reason names."""
    values = (f"{name}={value}" for name, value in item.logged_values.items())
    return {
        "id": item.item_id,
        "request": item.request_id,
        "subset": item.subset,
        "stratum": item.stratum,
        "pooled": [value for value in values if value in followed_up],
        "weight": item.weight,
        "html": str(display.case(item, longest=longest)),
    }


def _outputs(
    task_set: TaskSet, system_id: str, by_then: pl.Expr, shown: pl.Expr, longest: int
) -> list[dict[str, Any] | None]:
    """Aligned with the items."""
    stored = task_set.read("outputs", system_id, by_then)
    stored = stored.with_columns(repeats=pl.col("repeat").n_unique().over("item_id")).filter(shown)
    by_item = {}
    for row in records("outputs", in_force(stored)):
        output = Output(row["output"], row["context"], row["tool_calls"], row["error"], trajectory=row["trajectory"])
        by_item[row["item_id"]] = {
            "html": str(display.output(output, longest=longest)),
            "digest": digest(output.text, output.actions, output.error),
            **{name: row[name] for name in ("latency_ms", "cost_usd", "repeat", "repeats")},
        }
    return [by_item.get(item.item_id) for item in task_set.items]


def _scores(task_set: TaskSet, system_id: str, judge_version: str, shown: pl.Expr) -> pl.DataFrame:
    """A label outranks the missing judgments that came before it."""
    rows = task_set.read("scores", system_id, shown & (pl.col("judge_version") == judge_version))
    rows = rows.sort(pl.col("score").is_null(), maintain_order=True)
    return rows.unique(["item_id", "dimension"], keep="first", maintain_order=True)
