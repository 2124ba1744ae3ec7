"""Two systems side by side."""

from typing import Any

from evalpipe.calls.spending import CostEstimate
from evalpipe.calls.usage import CallUsage
from evalpipe.pairwise.run import comparisons, requests, results
from evalpipe.pipeline.commands.spending import with_calls
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets


def compare(
    workspace: Workspace,
    a: str,
    b: str,
    judge_name: str | None,
    *,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> dict[str, Any] | CostEstimate:
    task_set = task_sets.load(workspace)
    contest = requests.contest_of(trial_of(task_set, a), trial_of(task_set, b), judge_name)
    if dry_run:
        return CostEstimate.of(comparisons.estimate(contest))
    found, call_usage = comparisons.Comparison.stored(contest), None
    if not comparisons.is_complete(found):
        from evalpipe.pipeline import runs

        runs.compare(contest, call_usage := CallUsage.within(max_cost))
        found = comparisons.Comparison.stored(contest)
    return with_calls(results.summary(found), call_usage)
