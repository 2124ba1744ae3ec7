"""The commands as functions, for notebooks and scripts. They print nothing, and a fault is an EvalpipeError.

`project` is the folder with evalpipe.yaml, which each call reads afresh.
"""

from pathlib import Path

import polars as pl

from evalpipe.api.evaluating import CaseDecision, CaseScores, evaluate
from evalpipe.api.results import (
    Agreement,
    Backfilled,
    Checked,
    Choice,
    Comparison,
    Decision,
    Estimate,
    History,
    Ingested,
    Monitored,
    Power,
    Qualification,
    Retirement,
    Scores,
    ShadowDecision,
    TaskSet,
    Topics,
    Tuning,
)
from evalpipe.calls.spending_limit import LimitReached
from evalpipe.checks.options import open_valid_workspace
from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import power as power_step
from evalpipe.judging.run import retire as retire_step
from evalpipe.maintenance.run import catalogue as catalogue_step
from evalpipe.maintenance.run import history as history_step
from evalpipe.pipeline.commands import backfilling, choosing, comparing, judges, task_set
from evalpipe.pipeline.commands import evaluate as evaluate_command
from evalpipe.pipeline.commands import monitor as monitoring
from evalpipe.pipeline.commands import shadow as shadowing
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import topic_list

__all__ = [
    "Agreement",
    "Backfilled",
    "CaseDecision",
    "CaseScores",
    "Checked",
    "Choice",
    "Comparison",
    "Decision",
    "Estimate",
    "EvalpipeError",
    "History",
    "Ingested",
    "LimitReached",
    "Monitored",
    "Power",
    "Qualification",
    "Retirement",
    "Scores",
    "ShadowDecision",
    "TaskSet",
    "Topics",
    "Tuning",
    "agreement",
    "backfill",
    "catalogue",
    "check",
    "choose",
    "compare",
    "estimate",
    "evaluate",
    "freeze",
    "gate",
    "history",
    "ingest",
    "monitor",
    "power",
    "qualify",
    "retire",
    "rotate",
    "score",
    "shadow",
    "sql",
    "topics",
    "tune",
]


def ingest(*, project: str | Path = ".") -> Ingested:
    """Read new logs."""
    return Ingested(task_set.ingest(_loaded(project)))


def freeze(*, project: str | Path = ".") -> TaskSet:
    """Draw the first task set, or give the newest if there is one."""
    return TaskSet(task_set.freeze(_loaded(project)))


def rotate(*, project: str | Path = ".") -> TaskSet:
    """Draw the next version of the task set. Every call draws another."""
    return TaskSet(task_set.rotate(_loaded(project)))


def topics(
    *,
    rename: tuple[str, str] | None = None,
    merge: tuple[str, str] | None = None,
    refit: bool = False,
    project: str | Path = ".",
) -> Topics:
    """The topics, with their shares and examples. `rename` is (old, new) and `merge` (from, into).

    An edit holds from the next version of the task set.
    """
    return Topics(topic_list.run(_loaded(project), rename, merge, refit=refit))


def check(system: str, *, fresh: bool = False, max_cost: float | None = None, project: str | Path = ".") -> Checked:
    """Run one system and its checks, with no judge. `fresh` asks it again on every item."""
    return Checked(evaluate_command.check(_loaded(project), system, fresh=fresh, max_cost=max_cost))


def score(
    system: str,
    *,
    judge: str | None = None,
    limit: int | None = None,
    fresh: bool = False,
    max_cost: float | None = None,
    project: str | Path = ".",
) -> Scores:
    """Run, check and judge one system on the open items, or on `limit` of them. `fresh` asks it again."""
    return Scores(evaluate_command.score(_loaded(project), system, judge, limit=limit, fresh=fresh, max_cost=max_cost))


def power(
    system: str | None = None,
    *,
    delta: float | None = None,
    delta_group: float | None = None,
    baseline: str | None = None,
    judge: str | None = None,
    project: str | Path = ".",
) -> Power:
    """What it will cost to show a tolerance, and whether the logs hold enough. No call is made."""
    return Power(power_step.run(_loaded(project), system, baseline, judge, delta, delta_group))


def gate(
    candidate: str,
    *,
    baseline: str | None = None,
    judge: str | None = None,
    release: str | None = None,
    delta: float | None = None,
    delta_group: float | None = None,
    staged: bool = False,
    fresh: bool = False,
    max_cost: float | None = None,
    project: str | Path = ".",
) -> Decision:
    """The verdict on a candidate. `release` is a tag, and opens the sealed subset. `staged` saves judge calls.

    `fresh` asks the candidate again on every item, and a named baseline too if it is a URL.
    `delta` and `delta_group` stand in for those of evalpipe.yaml.
    """
    workspace = _loaded(project).with_deltas(delta, delta_group)
    return Decision(
        evaluate_command.gate(
            workspace, candidate, baseline, judge, release, staged=staged, fresh=fresh, max_cost=max_cost
        )
    )


def estimate(
    candidate: str,
    *,
    baseline: str | None = None,
    judge: str | None = None,
    release: str | None = None,
    delta: float | None = None,
    delta_group: float | None = None,
    staged: bool = False,
    fresh: bool = False,
    project: str | Path = ".",
) -> Estimate:
    """The calls that `gate` is sure to make, its likely calls and the most that it can make, with their cost."""
    workspace = _loaded(project).with_deltas(delta, delta_group)
    return Estimate(
        evaluate_command.gate(workspace, candidate, baseline, judge, release, staged=staged, fresh=fresh, dry_run=True)
    )


def choose(
    *candidates: str,
    by: str = "cost",
    baseline: str | None = None,
    judge: str | None = None,
    delta: float | None = None,
    delta_group: float | None = None,
    max_cost: float | None = None,
    project: str | Path = ".",
) -> Choice:
    """The cheapest candidate that is shown to be no worse than the baseline. `by` may be "latency" or a dimension."""
    if not all(isinstance(name, str) for name in candidates):
        raise EvalpipeError('Give each candidate as an argument of its own, as in choose("a", "b") or choose(*names).')
    workspace = _loaded(project).with_deltas(delta, delta_group)
    return Choice(choosing.choose(workspace, candidates, by, baseline, judge, max_cost=max_cost))


def shadow(
    candidate: str,
    *,
    baseline: str | None = None,
    judge: str | None = None,
    max_cost: float | None = None,
    project: str | Path = ".",
) -> ShadowDecision:
    """The verdict on a candidate from the requests since the freeze. Nothing is served."""
    return ShadowDecision(shadowing.shadow(_loaded(project), candidate, baseline, judge, max_cost=max_cost))


def agreement(*dimensions: str, project: str | Path = ".") -> Agreement:
    """How far the raters agree, on these dimensions or on all."""
    return Agreement(judges.agreement(_loaded(project), dimensions))


def qualify(judge: str | None = None, *, max_cost: float | None = None, project: str | Path = ".") -> Qualification:
    """Hold a judge against the raters, and probe it for bias."""
    return Qualification(judges.qualify(_loaded(project), judge, max_cost=max_cost))


def tune(judge: str | None = None, *, max_cost: float | None = None, project: str | Path = ".") -> Tuning:
    """Write a better prompt for a model judge from one part of the labels, and test it on the other."""
    return Tuning(judges.tune(_loaded(project), judge, max_cost=max_cost))


def compare(
    a: str, b: str, *, judge: str | None = None, max_cost: float | None = None, project: str | Path = "."
) -> Comparison:
    """Judge two systems' outputs side by side. Win rates are those of `a`."""
    return Comparison(comparing.compare(_loaded(project), a, b, judge, max_cost=max_cost))


def backfill(
    judge: str, *, batch: bool = False, max_cost: float | None = None, project: str | Path = "."
) -> Backfilled:
    """Score the stored outputs with a new judge, and give the past verdicts as it would decide them."""
    return Backfilled(backfilling.backfill(_loaded(project), judge, batch=batch, max_cost=max_cost))


def retire(dimension: str, *, reason: str, undo: bool = False, project: str | Path = ".") -> Retirement:
    """Take a dimension out of the gate, or with `undo` put it back."""
    return Retirement(retire_step.run(_loaded(project), dimension, reason, undo=undo))


def monitor(*, project: str | Path = ".") -> Monitored:
    """Read new logs, and measure what is being served."""
    return Monitored(monitoring.monitor(_loaded(project)))


def history(system: str, *, judge: str | None = None, project: str | Path = ".") -> History:
    """Each attempt under this name, oldest first, with what changed, its scores and its cost. No call is made."""
    return History(history_step.run(_loaded(project), system, judge))


def sql(query: str, *, project: str | Path = ".") -> pl.DataFrame:
    """A DuckDB select over the tables."""
    return catalogue_step.query_frame(_loaded(project), query)


def catalogue(*, project: str | Path = ".") -> Path:
    """The analysts' DuckDB file, brought up to date with the store."""
    return catalogue_step.refresh(_loaded(project))


def _loaded(project: str | Path) -> Workspace:
    return open_valid_workspace(Path(project).expanduser())
