"""The attempts under one name, from the open store alone. No system is resolved, and no call is made."""

from dataclasses import dataclass
from datetime import datetime
from difflib import unified_diff
from typing import Any

import polars as pl

from evalpipe.calls.usage import total_cost
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.gate.run.better_attempts import stored_scores
from evalpipe.gate.scoring import score_cells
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
    judge = resolve_judge(workspace, judge_name)
    scores = stored_scores(task_set, judge, [row["system_id"] for row in rows]) if judge else None
    attempts, paid_for = [], set[str]()
    for before, row in zip([None, *rows], rows, strict=False):
        system = stored_system(row)
        own = _scores(task_set, scores.filter(system_id=system.system_id)) if scores is not None else {}
        overall = [cell for cell in score_cells(task_set.items, task_set.slices, own) if cell.scope == "overall"]
        judge_cost = _judge_cost(workspace, system.system_id, paid_for)
        answered = workspace.store.read("outputs", system.system_id, where=pl.col("error").is_null())
        attempt = Attempt(
            system_id=system.system_id,
            first_run_at=row["first_run_at"],
            commit=row["git_commit"],
            dirty=row["git_dirty"],
            tuple=system.elements,
            changed=_changes(workspace, before, row) if before else None,
            items=len(outputs.load(Trial(task_set, system, callable=False))),
            scores={cell.dimension: cell.score for cell in overall if cell.score is not None},
            scored_items={name: int(column.judged.sum()) for name, column in own.items()},
            cost_usd=total_cost(judge_cost, *answered["cost_usd"]),
            judge_cost_usd=judge_cost,
        )
        attempts.append(attempt)
    return AttemptHistory(name, task_set.version, len(task_set.items), attempts)


def _scores(task_set: TaskSet, stored: pl.DataFrame) -> dict[str, Scores]:
    by_subject = {(name, item_id): score for name, item_id, score in stored["dimension", "item_id", "score"].rows()}
    return {
        name: Scores.of([by_subject.get((name, item.item_id)) for item in task_set.items])
        for name in task_set.workspace.config.rubric
        if name in stored["dimension"]
    }


def _judge_cost(workspace: Workspace, system_id: str, paid_for: set[str]) -> float:
    """A judgment that several attempts share counts for the first of them."""
    rows = workspace.store.read("scores", system_id, where=pl.col("cost_usd").is_not_null())
    costs = {key: cost for key, cost in rows["judgment_key", "cost_usd"].rows() if key not in paid_for}
    paid_for.update(costs)
    return float(sum(costs.values()))


def _changes(workspace: Workspace, before: dict[str, Any], after: dict[str, Any]) -> Changes:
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
