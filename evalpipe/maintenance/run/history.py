"""The attempts under one name, from the open store alone. No system is resolved, and no call is made."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from difflib import unified_diff
from typing import Any

import numpy as np
import polars as pl

from evalpipe.calls.usage import total_cost
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.run.better_attempts import stored_scores
from evalpipe.gate.scoring import score_cells
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.stats.scores import Scores
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.attempts import without_start
from evalpipe.systems.run import outputs, prompts
from evalpipe.systems.run.trials import Trial, differing
from evalpipe.systems.system import NONE, stored_system
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet


@dataclass(frozen=True)
class Changes:
    """What sets an attempt apart from the one that is listed before it."""

    elements: list[str]
    files: list[str]
    prompt_diff: str | None
    """A unified diff. It is None if the prompt is the same, or if the store withholds either text."""


@dataclass(frozen=True)
class Attempt:
    system_id: str
    first_run_at: datetime
    commit: str | None
    dirty: bool | None
    tuple: dict[str, str]
    changed: Changes | None
    items: int
    """How many of today's open items it has been run on."""
    scores: dict[str, float]
    """By dimension, its overall score on those of today's open items that today's judge has scored it on."""
    scored_items: dict[str, int]
    cost_usd: float | None
    """What all its open outputs and their judgments cost. It is None if the cost of an output is not known."""
    judge_cost_usd: float
    """The judge's part, as far as it is known."""


@dataclass(frozen=True)
class AttemptHistory:
    system: str
    task_set: str
    items: int
    attempts: list[Attempt]


def run(workspace: Workspace, name: str, judge_name: str | None = None) -> AttemptHistory:
    task_set, every = task_sets.load(workspace), workspace.store.read("systems")
    rows = records("systems", every.filter(name=name).sort("first_run_at"))
    if not rows and name not in workspace.config.systems:
        known = dict.fromkeys([*workspace.config.systems, *every["name"]])
        raise EvalpipeError(f'No system "{name}" is configured, or has ever been run. {suggest(name, known)}')
    scores = item_scores(task_set, resolve_judge(workspace, judge_name), [row["system_id"] for row in rows])
    overall = overall_scores(task_set, scores)
    attempts, paid_for = [], set[str]()
    for before, row in zip([None, *rows], rows, strict=False):
        system = stored_system(row)
        own, cells = scores[system.system_id], overall[system.system_id]
        judge_cost = _judge_cost(workspace, system.system_id, paid_for)
        answered = workspace.store.read("outputs", system.system_id, where=pl.col("error").is_null())
        attempt = Attempt(
            system_id=system.system_id,
            first_run_at=row["first_run_at"],
            commit=row["git_commit"],
            dirty=row["git_dirty"],
            tuple=system.elements,
            changed=changes_between(workspace, before, row) if before else None,
            items=len(outputs.load(Trial(task_set, system, callable=False))),
            scores={name: cell.score for name, cell in cells.items() if cell.score is not None},
            scored_items={name: int(column.judged.sum()) for name, column in own.items()},
            cost_usd=total_cost(judge_cost, *answered["cost_usd"]),
            judge_cost_usd=judge_cost,
        )
        attempts.append(attempt)
    return AttemptHistory(name, task_set.version, len(task_set.items), attempts)


def item_scores(task_set: TaskSet, judge: Judge | None, system_ids: Sequence[str]) -> dict[str, dict[str, Scores]]:
    """Return each system's scores by dimension, aligned with the items. A dimension that it has none on is left out."""
    by_system: dict[str, dict[str, Scores]] = {system_id: {} for system_id in system_ids}
    if judge is None:
        return by_system
    stored, dimensions = stored_scores(task_set, judge, system_ids), list(judge.dimension_versions)
    shape = len(by_system), len(dimensions), len(task_set.items)
    values, applicable = np.full(shape, np.nan), np.ones(shape, np.bool_)
    places = tuple(stored[name].to_physical().to_numpy() for name in ("system_id", "dimension", "item_id"))
    values[places], applicable[places] = stored["score"].to_numpy(), stored["score"].is_not_null().to_numpy()
    for own, columns, flags in zip(by_system.values(), np.ma.masked_invalid(values), applicable, strict=True):
        named = zip(dimensions, columns, flags, strict=True)
        own |= {name: Scores(column, applies) for name, column, applies in named if column.count()}
    return by_system


def overall_scores(task_set: TaskSet, scores: Mapping[str, Mapping[str, Scores]]) -> dict[str, dict[str, ScoreCell]]:
    """Return each system's overall cell by dimension, where it has a score. `scores` is what `item_scores` gives."""
    subjects = [(system_id, name) for system_id, own in scores.items() for name in own]
    columns = {f"{system_id} {name}": scores[system_id][name] for system_id, name in subjects}
    overall: dict[str, dict[str, ScoreCell]] = {system_id: {} for system_id in scores}
    cells = score_cells(task_set.items, task_set.slices, columns, overall_only=True)
    for (system_id, name), cell in zip(subjects, cells, strict=True):
        if cell.scope == "overall" and cell.score is not None:
            overall[system_id][name] = replace(cell, dimension=name)
    return overall


def _judge_cost(workspace: Workspace, system_id: str, paid_for: set[str]) -> float:
    """A judgment that several attempts share counts for the first of them."""
    rows = workspace.store.read("scores", system_id, where=pl.col("cost_usd").is_not_null())
    costs = {key: cost for key, cost in rows["judgment_key", "cost_usd"].rows() if key not in paid_for}
    paid_for.update(costs)
    return float(sum(costs.values()))


def changes_between(workspace: Workspace, before: dict[str, Any], after: dict[str, Any]) -> Changes:
    elements = differing(*(without_start(stored_system(row).elements) for row in (before, after)))
    old, new = before["files"], after["files"]
    files = [] if old is None or new is None else sorted({path for path, _ in old.items() ^ new.items()})
    if "prompt" not in elements:
        return Changes(elements, files, None)
    first, second = (
        "" if row["prompt"] == NONE else prompts.text_of(workspace, row["prompt"]) for row in (before, after)
    )
    if first is None or second is None:
        return Changes(elements, files, None)
    lines = list(unified_diff(first.splitlines(), second.splitlines(), lineterm="", n=1))
    return Changes(elements, files, "\n".join(lines[2:]))
