"""A new judge on what is stored."""

from dataclasses import replace
from typing import Any

from evalpipe.calls.spending import CostEstimate
from evalpipe.calls.usage import CallUsage
from evalpipe.pipeline.commands.spending import with_calls
from evalpipe.releases.run.backfill import Backfill, judge_named
from evalpipe.store.workspace import Workspace


def backfill(
    workspace: Workspace, judge_name: str, *, batch: bool = False, dry_run: bool = False, max_cost: float | None = None
) -> dict[str, Any] | CostEstimate:
    work, call_usage = (
        Backfill(workspace, judge_named(workspace, judge_name)),
        replace(CallUsage.within(max_cost), batch=batch),
    )
    if batch:
        work.require_batches()
    if dry_run:
        return CostEstimate.of(work.estimate(batch=batch))
    if not (sheets := list(work.unfinished())):
        return with_calls(work.summary(), None)
    from evalpipe.pipeline import runs
    from evalpipe.pipeline.liveness import alive

    trials = list({(one.trial.system.system_id, one.trial.task_set.version): one.trial for one in sheets}.values())
    if not batch:
        work.require_none_in_batches(sheets)
        return with_calls(runs.backfill(trials, work.judge, call_usage), call_usage)
    # The wait counts as a run, so that nothing is erased which it would then write to the journal.
    with alive(workspace):
        work.ask_in_batches(sheets, call_usage)
    storing = CallUsage(limit=call_usage.limit, batch=True, given_up=call_usage.given_up)
    result = runs.backfill(trials, work.judge, storing)
    return with_calls(result, replace(call_usage, reused=storing.reused - call_usage.judge, missing=storing.missing))
