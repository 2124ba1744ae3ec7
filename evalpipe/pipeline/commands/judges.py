"""The work of `agreement`, `qualify` and `tune`: answer from the store, or launch a run for what is missing."""

from collections.abc import Sequence

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.judging.results import AgreementResult, QualifyResult
from evalpipe.judging.run import agreement as measuring
from evalpipe.judging.run import qualification, tuning
from evalpipe.judging.tuning import TuneResult
from evalpipe.labels.run import label_files
from evalpipe.store.workspace import Workspace


def agreement(workspace: Workspace, dimensions: Sequence[str]) -> AgreementResult:
    if label_files.unread(workspace):
        from evalpipe.pipeline import runs

        runs.agreement(workspace)
    measuring.require_labels(workspace)
    return measuring.of_project(workspace, dimensions)


def qualify(
    workspace: Workspace, judge_name: str | None, *, dry_run: bool = False, max_cost: float | None = None
) -> Paid[QualifyResult] | CostEstimate:
    measured, call_usage = qualification.qualification_of(workspace, judge_name), None
    measuring.require_labels(workspace)
    if dry_run:
        return CostEstimate.of({"judge": qualification.estimate(measured, measured.unmeasured())})
    if measured.unmeasured() or label_files.unread(workspace):
        from evalpipe.pipeline import runs

        runs.qualify(workspace, measured.judge, call_usage := CallUsage.within(max_cost))
    result = measuring.with_judge(measured)
    return Paid(result, Spending.of(call_usage) if call_usage else Spending.nothing(result.judgments))


def tune(
    workspace: Workspace, judge_name: str | None, *, dry_run: bool = False, max_cost: float | None = None
) -> Paid[TuneResult] | CostEstimate:
    current, call_usage = qualification.qualification_of(workspace, judge_name), CallUsage.within(max_cost)
    measuring.require_labels(workspace)
    tuning.require_tunable(current)
    if dry_run:
        return CostEstimate.of({"judge": tuning.estimate(current)})
    from evalpipe.pipeline import runs

    return Paid(runs.tune(workspace, current.judge, call_usage), Spending.of(call_usage))
