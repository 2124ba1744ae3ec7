"""A new judge on what is stored."""

from dataclasses import replace

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.releases.backfill_result import BackfillResult
from evalpipe.releases.run.backfill import Backfill, judge_named
from evalpipe.store.workspace import Workspace


def backfill(
    workspace: Workspace, judge_name: str, *, batch: bool = False, dry_run: bool = False, max_cost: float | None = None
) -> Paid[BackfillResult] | CostEstimate:
    work, call_usage = (
        Backfill(workspace, judge_named(workspace, judge_name)),
        replace(CallUsage.within(max_cost), batch=batch),
    )
    if batch:
        work.require_batches()
    if dry_run:
        return CostEstimate.of(work.estimate(batch=batch))
    if not (unfinished := list(work.unfinished())):
        result = work.summary()
        return Paid(result, Spending.nothing(result.outputs + result.judgments))
    from evalpipe.pipeline import runs
    from evalpipe.pipeline.liveness import alive

    trials = list(
        {
            (scoring.trial.system.system_id, scoring.trial.task_set.version): scoring.trial for scoring in unfinished
        }.values()
    )
    if not batch:
        work.require_none_in_batches(unfinished)
        return Paid(runs.backfill(trials, work.judge, call_usage), Spending.of(call_usage))
    # The wait counts as a run, so that nothing is erased which it would then write to the journal.
    with alive(workspace):
        work.ask_in_batches(unfinished, call_usage)
    storing = CallUsage(limit=call_usage.limit, batch=True, given_up=call_usage.given_up)
    result = runs.backfill(trials, work.judge, storing)
    return Paid(
        result, Spending.of(replace(call_usage, reused=storing.reused - call_usage.judge, missing=storing.missing))
    )
