"""From a system to a verdict. A gate that is answered from the store imports neither Dagster nor the statistics."""

from pathlib import Path
from typing import TYPE_CHECKING

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.summary import CheckResult
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import better_attempts, unchanged
from evalpipe.gate.run.gate_requests import ask
from evalpipe.gate.run.plan import Plan
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.report.own_files import HTML_REPORT
from evalpipe.store.store import each_file_read_once, listed_once
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import attempts
from evalpipe.systems.run.fresh import as_asked, is_new_start, started
from evalpipe.systems.run.trials import Trial, baseline_of
from evalpipe.tasksets.run import task_sets

if TYPE_CHECKING:
    from evalpipe.gate.run.scoring import ScoreResult


@each_file_read_once()
def check(
    workspace: Workspace, system: str, *, fresh: bool = False, dry_run: bool = False, max_cost: float | None = None
) -> Paid[CheckResult] | CostEstimate:
    from evalpipe.checks.run import check_results
    from evalpipe.gate.run import scoring

    trial, call_usage = _trial(workspace, system, fresh), None
    if dry_run:
        return CostEstimate.of(scoring.estimate(trial.draws, None))
    if not scoring.is_scored(trial, None):
        from evalpipe.pipeline import runs

        with started(trial, fresh=fresh):
            runs.check(trial, call_usage := CallUsage.within(max_cost))
    _note_attempt(trial, system)
    result = check_results.summary(trial)
    return Paid(result, Spending.of(call_usage) if call_usage else Spending.nothing(result.outputs))


@each_file_read_once()
def score(
    workspace: Workspace,
    system: str,
    judge_name: str | None,
    *,
    limit: int | None = None,
    fresh: bool = False,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> "Paid[ScoreResult] | CostEstimate":
    from evalpipe.gate.run import quick_look, scoring

    trial, call_usage = _trial(workspace, system, fresh), None
    judge = resolve_judge(workspace, judge_name)
    trial, partial = quick_look.limited(trial, limit)
    if dry_run:
        return CostEstimate.of(scoring.estimate(trial.draws, judge))
    if partial:
        from evalpipe.maintenance.run import catalogue

        # No run is launched, since Dagster would show the system's partition as materialised.
        with started(trial, fresh=fresh):
            quick_look.run(trial, judge, usage := CallUsage.within(max_cost))
        look = scoring.summary(trial, judge, partial)
        catalogue.keep_current(workspace)
        return Paid(look, Spending.of(usage))
    if not scoring.is_scored(trial, judge):
        from evalpipe.pipeline import runs

        with started(trial, fresh=fresh):
            runs.score(trial, judge, call_usage := CallUsage.within(max_cost))
    _note_attempt(trial, system)
    result = scoring.summary(trial, judge)
    return Paid(result, Spending.of(call_usage) if call_usage else Spending.nothing(result.outputs + result.judgments))


@each_file_read_once()
def gate(
    workspace: Workspace,
    candidate: str,
    baseline: str | None,
    judge_name: str | None,
    release: str | None,
    *,
    staged: bool = False,
    fresh: bool = False,
    html: Path | None = None,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> Paid[GateResult] | CostEstimate:
    if html:
        HTML_REPORT.require_replaceable(html)
    if answer := unchanged.result(workspace, candidate, baseline, must_run=fresh or release is not None):
        return _held(_trial(workspace, candidate, fresh=False), baseline, judge_name, answer, dry_run, max_cost)
    with listed_once():
        request = ask(workspace, candidate, baseline, judge_name, release, staged=staged, fresh=fresh)
        plan = Plan(request)
        _ = plan.stored_result
    if dry_run:
        return plan.cost()
    if release and is_new_start(request.candidate, fresh=fresh):
        from evalpipe.gate.run import seal

        # A start whose release would be refused must not become the current one.
        seal.require_own_tag(request.candidate, release)
    with started(request.candidate, request.baseline, fresh=fresh):
        result = verdict(plan, usage := CallUsage.within(max_cost))
    with listed_once():
        result = better_attempts.with_notes(request, result)
        _note_attempt(request.baseline, baseline or workspace.config.gate.baseline)
        _note_attempt(request.candidate, candidate)
    if html:
        from evalpipe.report.run import report

        report.write(workspace, report.giving(request, result), html)
    return Paid(result, Spending.of(usage))


def _held(
    trial: Trial, baseline: str | None, judge_name: str | None, same: GateResult, dry_run: bool, max_cost: float | None
) -> Paid[GateResult] | CostEstimate:
    """Finish a gate whose baseline is a commit with the same system."""
    from evalpipe.gate.run.held import Holding

    nothing = {"system": Estimate(), "judge": Estimate()}
    committed = baseline_of(trial.task_set, baseline, candidate=trial.system).committed
    if not (committed and same.verdict == "promote" and (holding := Holding.of(trial, committed.commit))):
        return CostEstimate.of(nothing) if dry_run else Paid(same, Spending.nothing(0))
    judge = resolve_judge(trial.workspace, judge_name)
    if dry_run:
        return CostEstimate.of(nothing | holding.estimate(judge))
    result = holding.result(same, judge, usage := CallUsage.within(max_cost))
    return Paid(result, Spending.of(usage))


def verdict(plan: Plan, usage: CallUsage) -> GateResult:
    """Give the verdict from the store if it can be, and otherwise launch a run."""
    result = plan.stored_result
    if result is None and (result := plan.decided_without_a_run()):
        from evalpipe.maintenance.run import catalogue

        catalogue.keep_current(plan.request.workspace)
    if result is None:
        from evalpipe.pipeline import runs

        return runs.gate(plan.request, usage)
    usage.reused += result.outputs + result.judgments
    return result


def _trial(workspace: Workspace, system: str, fresh: bool) -> Trial:
    return as_asked(task_sets.load(workspace), system, fresh=fresh)


def _note_attempt(trial: Trial, given: str | None) -> None:
    """A system that was given by its name, or by the id that the name has now, is the name's last attempt."""
    if trial.callable and not trial.committed and given in (trial.system.name, trial.system.system_id):
        attempts.record(trial.task_set, trial.system)
