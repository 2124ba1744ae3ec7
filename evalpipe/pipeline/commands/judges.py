"""From people's labels to a qualified judge."""

from collections.abc import Sequence
from typing import Any

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.judging.run import agreement as measuring
from evalpipe.judging.run import qualification
from evalpipe.labels.run import label_files
from evalpipe.pipeline.commands.spending import estimated, with_calls
from evalpipe.traffic.files import shown


def agreement(project: Project, dimensions: Sequence[str]) -> dict[str, Any]:
    if label_files.unread(project):
        from evalpipe.pipeline import runs

        runs.agreement(project)
    measuring.require_labels(project)
    return measuring.of_project(project, dimensions)


def revert_labels(project: Project, file: str) -> dict[str, Any]:
    """Make the store hold what a label file holds, though it is older than a copy that was read before."""
    present = label_files.present(project)
    if (name := shown(project, project.path(file))) not in present:
        raise EvalpipeError(f'"{file}" is not one of the project\'s label files. {suggest(name, present)}')
    label_files.run(project, reverted=[name])
    return {"file": name}


def qualify(
    project: Project, judge_name: str | None, *, dry_run: bool = False, max_cost: float | None = None
) -> dict[str, Any]:
    standing, call_usage = qualification.standing_of(project, judge_name), None
    measuring.require_labels(project)
    if dry_run:
        return estimated({"judge": qualification.estimate(standing, standing.unmeasured())})
    if standing.unmeasured() or label_files.unread(project):
        from evalpipe.pipeline import runs

        runs.qualify(project, standing.judge, call_usage := CallUsage.within(max_cost))
    return with_calls(measuring.with_judge(standing), call_usage)
