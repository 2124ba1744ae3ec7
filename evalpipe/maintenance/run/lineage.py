"""Traces a decision or a score back to the file and line of the log. Only the open store is read."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import polars as pl

from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.result import GateResult
from evalpipe.maintenance import lineage_results as traced
from evalpipe.releases.run.history import History
from evalpipe.results import from_json
from evalpipe.store.store import Record
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import FIRST_TRY, Trial, differing
from evalpipe.systems.system import System, SystemDescription, resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.traffic.run.ids import RequestIds

_DECISION = ("decision_id", "decided_at", "verdict", "tag", "set_version", "candidate", "baseline", "judge")


def trace(workspace: Workspace, subject: str | None, other: str | None, item: str | None) -> traced.Lineage:
    """Trace a system, a decision or a release, or one item's scores under it. Given two systems, compare them."""
    history = History(workspace)
    if subject is not None and other is not None:
        if item is not None:
            raise EvalpipeError("--item traces one system's or one decision's scores. Name only one.")
        first, second = _find_system(history, subject), _find_system(history, other)
        differs = differing(first.elements, second.elements)
        return traced.SystemDifference(systems=[_described(first), _described(second)], differs=differs)
    decision = _find_decision(history, subject)
    if decision is None:
        system = _find_system(history, subject or "")
        return _of_item(history, [system], item) if item else _of_system(history, system)
    if item is None:
        return _of_decision(history, decision)
    ids = [decision["candidate_id"], decision["baseline_id"]]
    return _of_item(
        history, [history.systems[system_id] for system_id in ids if system_id in history.systems], item, decision
    )


def _find_decision(history: History, subject: str | None) -> Record | None:
    """Find the newest decision with this id or tag.

    A system's name wins over a tag that is spelt the same. That release can still be found by its decision_id.
    """
    if subject is None and not history.decisions:
        raise EvalpipeError("There is no decision to trace yet. Run `evalpipe gate CANDIDATE`, or name a system.")
    if subject in history.workspace.config.systems:
        return None
    return next(
        (row for row in reversed(history.decisions) if subject is None or subject in (row["decision_id"], row["tag"])),
        None,
    )


def _find_system(history: History, name: str) -> System:
    workspace = history.workspace
    if name in workspace.config.systems or name == LOGGED:
        return resolve_system(workspace, name)
    if matches := [system for system in history.systems.values() if name in (system.system_id, system.name)]:
        return matches[-1]
    workspace.config.refuse_list(name)
    known = [*workspace.config.systems, LOGGED, *(row["tag"] for row in history.decisions if row["tag"])]
    raise EvalpipeError(
        f'"{name}" is no system in {CONFIG_FILE}, system_id, decision_id or release tag. {suggest(name, known)}'
    )


def _described(system: System) -> SystemDescription:
    return SystemDescription(system.name, system.system_id, {**system.elements})


def _decision_row(row: Record, policy: dict[str, Any] | None = None) -> traced.DecisionRow:
    shown = {"proven": row["decision"].get("proven", False), "claim": row["decision"].get("claim")}
    return traced.DecisionRow(**{name: row[name] for name in _DECISION}, **shown, policy=policy)


def _of_decision(history: History, row: Record) -> traced.DecisionLineage:
    result = from_json(GateResult, row["decision"])
    return traced.DecisionLineage(
        decision=_decision_row(row, row["policy"]),
        reasons=result.reasons,
        candidate=result.candidate,
        baseline=result.baseline,
        judge=result.judge,
        outputs=result.outputs,
        judgments=result.judgments,
        differs=differing(result.candidate.tuple, result.baseline.tuple),
        task_sets=[_of_task_set(history, row["set_version"])],
    )


def _of_system(history: History, system: System) -> traced.SystemLineage:
    system_id = system.system_id
    versions = [trial.task_set.version for trial in history.trials if trial.system.system_id == system_id]
    return traced.SystemLineage(
        system=_described(system),
        other_versions=[
            traced.OtherVersion(other.system_id, differing(other.elements, system.elements))
            for other in history.systems.values()
            if other.name == system.name and other.system_id != system_id
        ],
        scores=[
            traced.ScoreCount(version, history.judges.get(judge_version), judge_version, count)
            for (scored_id, version, judge_version), count in sorted(history.scored.items())
            if scored_id == system_id
        ],
        decisions=[
            _decision_row(row) for row in history.decisions if system_id in (row["candidate_id"], row["baseline_id"])
        ],
        task_sets=[_of_task_set(history, version) for version in versions],
    )


def _of_task_set(history: History, version: str) -> traced.TaskSetOrigin:
    task_set = history.task_sets[version]
    files = Counter(line.file for line in _log_lines(history.workspace, task_set.items).values())
    return traced.TaskSetOrigin(
        set_version=version,
        set_digest=task_set.about.set_digest,
        frozen_at=task_set.about.frozen_at,
        requests=task_set.about.requests,
        open_items=len(task_set.items),
        sealed_items=task_set.sealed_count,
        logs=[traced.SourceLog(file, count) for file, count in sorted(files.items())],
        example_item=task_set.items[0].item_id if task_set.items else None,
    )


def _of_item(
    history: History, systems: Sequence[System], wanted: str, decision: Record | None = None
) -> traced.ScoreLineage:
    sets = [history.task_sets[decision["set_version"]]] if decision else list(history.task_sets.values())
    stored = RequestIds(history.workspace).stored(wanted)
    matches = [
        (held_by, item)
        for held_by in sets
        for item in (*held_by.items, *held_by.reserve)
        if stored in (item.item_id, item.request_id)
    ]
    if not matches:
        # A sealed item gets the same message, since another would reveal which requests are sealed.
        raise EvalpipeError(
            f'No open item has the item_id or request_id "{wanted}". '
            "List them with: evalpipe sql \"select item_id, request_id from items where subset != 'sealed'\""
        )
    task_set, item = matches[-1]
    task_set = task_set.with_reserve([item] if item.subset == "reserve" else [])
    where = pl.col("item_id") == item.item_id
    if decision:
        panel = pl.Series([judge["version"] for judge in decision["grounds"]["judges"]], dtype=pl.String)
        where &= (pl.col("set_version") == task_set.version) & pl.col("judge_version").is_in(panel.implode())
    return traced.ScoreLineage(
        systems=[_on_item(history, Trial(task_set, system, callable=False), item, where) for system in systems],
        item=traced.TracedItem(item.item_id, item.request_id, item.subset, item.stratum, item.weight, item.input),
        task_sets=[held_by.version for held_by, _ in matches],
        log=_log_lines(history.workspace, [item]).get(item.request_id or ""),
    )


def _on_item(history: History, trial: Trial, item: Item, where: pl.Expr) -> traced.SystemOnItem:
    (_, first), *later = ((draw.repeat, outputs.load(draw).get(item.item_id)) for draw in outputs.stored_draws(trial))
    keys = ["set_version", "judge_version", "dimension", "repeat"]
    rows = trial.task_set.read("scores", trial.system.system_id, where & (pl.col("repeat") < FIRST_TRY))
    # A judgment that was missing may have been made later. The first one that has a score counts.
    scores = rows.sort(pl.col("score").is_null(), maintain_order=True).unique(keys, keep="first").sort(keys)
    return traced.SystemOnItem(
        system=_described(trial.system),
        output=traced.OutputText(first.text, first.error, None, first.tool_calls) if first else None,
        later_repeats=[
            traced.OutputText(output.text, output.error, repeat, output.tool_calls)
            for repeat, output in later
            if output
        ],
        scores=[
            traced.ItemScore(**row, judge=history.judges.get(row["judge_version"]))
            for row in scores.select(*keys, "label", "score", "reason").to_dicts()
        ],
    )


def _log_lines(workspace: Workspace, items: Sequence[Item]) -> dict[str, traced.LogLine]:
    """Return, by request id, where each item's request lay when it was ingested."""
    ids = [item.request_id for item in items if item.request_id]
    rows = workspace.store.read("traffic", where=pl.col("request_id").is_in(ids))
    return {request: traced.LogLine(file, line) for request, file, line in rows["request_id", "file", "line"].rows()}
