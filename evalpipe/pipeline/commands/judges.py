"""From people's labels to a qualified judge."""

from collections.abc import Sequence
from typing import Any

from evalpipe.calls.spending import CostEstimate
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.judging.run import agreement as measuring
from evalpipe.judging.run import qualification
from evalpipe.labels.run import label_files
from evalpipe.pipeline.commands.spending import with_calls
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import shown


def agreement(workspace: Workspace, dimensions: Sequence[str]) -> dict[str, Any]:
    if label_files.unread(workspace):
        from evalpipe.pipeline import runs

        runs.agreement(workspace)
    measuring.require_labels(workspace)
    return measuring.of_project(workspace, dimensions)


def revert_labels(workspace: Workspace, file: str) -> dict[str, Any]:
    """Make the store hold what a label file holds, though it is older than a copy that was read before."""
    present = label_files.present(workspace)
    if (name := shown(workspace, workspace.path(file))) not in present:
        raise EvalpipeError(f'"{file}" is not one of the project\'s label files. {suggest(name, present)}')
    label_files.run(workspace, reverted=[name])
    return {"file": name}


def qualify(
    workspace: Workspace, judge_name: str | None, *, dry_run: bool = False, max_cost: float | None = None
) -> dict[str, Any] | CostEstimate:
    standing, call_usage = qualification.standing_of(workspace, judge_name), None
    measuring.require_labels(workspace)
    if dry_run:
        return CostEstimate.of({"judge": qualification.estimate(standing, standing.unmeasured())})
    if standing.unmeasured() or label_files.unread(workspace):
        from evalpipe.pipeline import runs

        runs.qualify(workspace, standing.judge, call_usage := CallUsage.within(max_cost))
    return with_calls(measuring.with_judge(standing), call_usage)
