"""From people's labels to a qualified judge."""

from collections.abc import Sequence
from typing import Any

from evalpipe.calls.tally import Tally
from evalpipe.config.project import Project
from evalpipe.operations.spending import estimated, with_calls
from evalpipe.steps import agreement as measuring
from evalpipe.steps import label_files, qualification


def agreement(project: Project, dimensions: Sequence[str]) -> dict[str, Any]:
    if label_files.unread(project):
        from evalpipe.pipeline import runs

        runs.agreement(project)
    measuring.require_labels(project)
    return measuring.of_project(project, dimensions)


def qualify(
    project: Project, judge_name: str | None, *, dry_run: bool = False, max_cost: float | None = None
) -> dict[str, Any]:
    standing, tally = qualification.standing_of(project, judge_name), None
    measuring.require_labels(project)
    if dry_run:
        return estimated({"judge": qualification.estimate(standing, standing.unmeasured())})
    if standing.unmeasured() or label_files.unread(project):
        from evalpipe.pipeline import runs

        runs.qualify(project, standing.judge, tally := Tally.within(max_cost))
    return with_calls(measuring.with_judge(standing), tally)
