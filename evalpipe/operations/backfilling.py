"""A new judge on what is stored."""

from typing import Any

from evalpipe.calls.tally import Tally
from evalpipe.config.project import Project
from evalpipe.operations.spending import estimated, with_calls
from evalpipe.steps.backfill import Backfill, judge_named


def backfill(
    project: Project, judge_name: str, *, dry_run: bool = False, max_cost: float | None = None
) -> dict[str, Any]:
    work = Backfill(project, judge_named(project, judge_name))
    if dry_run:
        return estimated(work.estimate())
    if unfinished := [sheet.trial for sheet in work.unfinished()]:
        from evalpipe.pipeline import runs

        return with_calls(runs.backfill(unfinished, work.judge, tally := Tally.within(max_cost)), tally)
    return with_calls(work.summary(), None)
