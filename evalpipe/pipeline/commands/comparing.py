"""The work of `compare`: answer from the store, or launch a run for what is missing."""

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.pairwise.results import CompareResult
from evalpipe.pairwise.run import comparisons, requests, results
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.fresh import as_asked, started
from evalpipe.tasksets.run import task_sets


def compare(
    workspace: Workspace,
    a: str,
    b: str,
    judge_name: str | None,
    *,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> Paid[CompareResult] | CostEstimate:
    task_set = task_sets.load(workspace)
    comparison = requests.comparison_of(as_asked(task_set, a), as_asked(task_set, b), judge_name)
    if dry_run:
        return CostEstimate.of(comparisons.estimate(comparison))
    stored, call_usage = comparisons.Matchups.stored(comparison), None
    if not comparisons.is_complete(stored):
        from evalpipe.pipeline import runs

        with started(*comparison.trials):
            runs.compare(comparison, call_usage := CallUsage.within(max_cost))
        stored = comparisons.Matchups.stored(comparison)
    result = results.summary(stored)
    reused = (result.outputs or 0) + (result.judgments or 0)
    return Paid(result, Spending.of(call_usage) if call_usage else Spending.nothing(reused))
