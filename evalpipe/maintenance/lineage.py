"""Where a decision or a score came from, back to the log's file and line. Only the open store is read."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

import polars as pl

from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.releases.run.history import History
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import FIRST_TRY, Trial, differing
from evalpipe.systems.system import System, resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.traffic.ids import RequestIds

_DECISION = ("decision_id", "decided_at", "verdict", "tag", "set_version", "candidate", "baseline", "judge")


def trace(workspace: Workspace, subject: str | None, other: str | None, item: str | None) -> dict[str, Any]:
    """What `lineage --json` prints. Its `kind` says what was traced."""
    history = History(workspace)
    if subject is not None and other is not None:
        if item is not None:
            raise EvalpipeError("--item traces one system's or one decision's scores. Name only one.")
        one, two = _system(history, subject), _system(history, other)
        return {
            "kind": "difference",
            "systems": [_shown(one), _shown(two)],
            "differs": differing(one.elements, two.elements),
        }
    decision = _decision(history, subject)
    if decision is None:
        system = _system(history, subject or "")
        return _of_item(history, [system], item) if item else _of_system(history, system)
    if item is None:
        return _of_decision(history, decision)
    ids = [decision["candidate_id"], decision["baseline_id"]]
    return _of_item(history, [history.systems[one] for one in ids if one in history.systems], item, decision)


def _decision(history: History, subject: str | None) -> dict[str, Any] | None:
    """A system's name goes before a tag that is spelt the same; that release is still found by its decision_id."""
    if subject is None and not history.decisions:
        raise EvalpipeError("There is no decision to trace yet. Run `evalpipe gate CANDIDATE`, or name a system.")
    if subject in history.workspace.config.systems:
        return None
    return next(
        (row for row in reversed(history.decisions) if subject is None or subject in (row["decision_id"], row["tag"])),
        None,
    )


def _system(history: History, name: str) -> System:
    workspace = history.workspace
    if name in workspace.config.systems or name == LOGGED:
        return resolve_system(workspace, name)
    if found := [system for system in history.systems.values() if name in (system.system_id, system.name)]:
        return found[-1]
    known = [*workspace.config.systems, LOGGED, *(row["tag"] for row in history.decisions if row["tag"])]
    raise EvalpipeError(
        f'"{name}" is no system in {CONFIG_FILE}, system_id, decision_id or release tag. {suggest(name, known)}'
    )


def _shown(system: System) -> dict[str, Any]:
    return {"name": system.name, "system_id": system.system_id, "tuple": system.elements}


def _of_decision(history: History, row: Mapping[str, Any]) -> dict[str, Any]:
    answer = row["decision"]
    return {
        "kind": "decision",
        "decision": {name: row[name] for name in (*_DECISION, "policy")},
        **{name: answer[name] for name in ("reasons", "candidate", "baseline", "judge", "outputs", "judgments")},
        "differs": differing(answer["candidate"]["tuple"], answer["baseline"]["tuple"]),
        "task_sets": [_of_set(history, row["set_version"])],
    }


def _of_system(history: History, system: System) -> dict[str, Any]:
    own = system.system_id
    versions = [trial.task_set.version for trial in history.trials if trial.system.system_id == own]
    namesakes = [one for one in history.systems.values() if one.name == system.name and one.system_id != own]
    return {
        "kind": "system",
        "system": _shown(system),
        "other_versions": [
            {"system_id": one.system_id, "differs": differing(one.elements, system.elements)} for one in namesakes
        ],
        "scores": [
            {"task_set": version, "judge": history.judges.get(judge), "judge_version": judge, "scores": count}
            for (system_id, version, judge), count in sorted(history.scored.items())
            if system_id == own
        ],
        "decisions": [
            {name: row[name] for name in _DECISION}
            for row in history.decisions
            if own in (row["candidate_id"], row["baseline_id"])
        ],
        "task_sets": [_of_set(history, version) for version in versions],
    }


def _of_set(history: History, version: str) -> dict[str, Any]:
    task_set = history.task_sets[version]
    files = Counter(place["file"] for place in _places(history.workspace, task_set.items).values())
    return {name: getattr(task_set.about, name) for name in ("set_version", "set_digest", "frozen_at", "requests")} | {
        "open_items": len(task_set.items),
        "sealed_items": task_set.sealed_count,
        "logs": [{"file": file, "items": count} for file, count in sorted(files.items())],
        "example_item": task_set.items[0].item_id if task_set.items else None,
    }


def _of_item(
    history: History, systems: Sequence[System], wanted: str, decision: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    sets = [history.task_sets[decision["set_version"]]] if decision else list(history.task_sets.values())
    stored = RequestIds(history.workspace).stored(wanted)
    found = [(one, item) for one in sets for item in one.items if stored in (item.item_id, item.request_id)]
    if not found:
        # The same words for a sealed item, since others would tell which requests are sealed.
        raise EvalpipeError(
            f'No open item has the item_id or request_id "{wanted}". '
            "List them with: evalpipe sql \"select item_id, request_id from items where subset != 'sealed'\""
        )
    task_set, item = found[-1]
    mine = pl.col("item_id") == item.item_id
    if decision:
        panel = pl.Series([judge["version"] for judge in decision["grounds"]["judges"]], dtype=pl.String)
        mine &= (pl.col("set_version") == task_set.version) & pl.col("judge_version").is_in(panel.implode())
    return {
        "kind": "score",
        "systems": [_answer(history, Trial(task_set, system, callable=False), item, mine) for system in systems],
        "item": {
            name: getattr(item, name) for name in ("item_id", "request_id", "subset", "stratum", "weight", "input")
        },
        "task_sets": [one.version for one, _ in found],
        "log": _places(history.workspace, [item]).get(item.request_id or ""),
    }


def _answer(history: History, trial: Trial, item: Item, mine: pl.Expr) -> dict[str, Any]:
    (_, output), *later = ((draw.repeat, outputs.load(draw).get(item.item_id)) for draw in outputs.stored_draws(trial))
    keys = ["set_version", "judge_version", "dimension", "repeat"]
    rows = trial.task_set.read("scores", trial.system.system_id, mine & (pl.col("repeat") < FIRST_TRY))
    standing = rows.sort(pl.col("score").is_null(), maintain_order=True).unique(keys, keep="first").sort(keys)
    return _shown(trial.system) | {
        "output": output and {"text": output.text, "error": output.error},
        "later_repeats": [{"repeat": repeat, "text": one.text, "error": one.error} for repeat, one in later if one],
        "scores": [
            row | {"judge": history.judges.get(row["judge_version"])}
            for row in standing.select(*keys, "label", "score", "reason").to_dicts()
        ],
    }


def _places(workspace: Workspace, items: Sequence[Item]) -> dict[str, dict[str, Any]]:
    """By request id, where it lay when it was ingested."""
    ids = [item.request_id for item in items if item.request_id]
    rows = workspace.store.read("traffic", where=pl.col("request_id").is_in(ids))
    return {request: {"file": file, "line": line} for request, file, line in rows["request_id", "file", "line"].rows()}
