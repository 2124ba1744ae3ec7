"""`choose`: a run that measures each candidate, and then the gate's own run for as few of them as the choice needs."""

from collections.abc import Sequence

from evalpipe.calls.spending import CostEstimate, Paid, Spending
from evalpipe.calls.usage import CallUsage
from evalpipe.gate.choice import Candidate, Choice, choice_of, gated_in_order
from evalpipe.gate.run import scoring
from evalpipe.gate.run.assessment import is_blocked
from evalpipe.gate.run.choosing import ChoiceRequest, measured, with_verdict
from evalpipe.gate.run.plan import Plan
from evalpipe.judging.judge import Judge
from evalpipe.pipeline.commands import evaluate
from evalpipe.store.store import each_file_read_once
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import attempts
from evalpipe.systems.run.fresh import started
from evalpipe.systems.run.trials import Trial


@each_file_read_once()
def choose(
    workspace: Workspace,
    names: Sequence[str],
    by: str,
    baseline: str | None,
    judge_name: str | None,
    *,
    dry_run: bool = False,
    max_cost: float | None = None,
) -> Paid[Choice] | CostEstimate:
    request, usage = ChoiceRequest.of(workspace, names, by, baseline, judge_name), CallUsage.within(max_cost)
    if dry_run:
        return request.estimate()

    def gated(candidate: Candidate) -> Candidate:
        return with_verdict(candidate, evaluate.verdict(Plan(request.gate_request(candidate.name)), usage))

    with started(request.baseline, *request.candidates.values()):
        candidates = []
        for name, trial in request.candidates.items():
            _measure(trial, None, usage)
            if trial.callable:
                attempts.record(trial.task_set, trial.system)
            # The verdict on one that fails a check or a budget costs nothing more.
            if is_blocked(request.gate_request(name)):
                candidates.append(gated(request.candidate(name)))
            else:
                if request.ranking_judge:
                    _measure(trial, request.ranking_judge, usage)
                candidates.append(request.candidate(name))
        ordered, version = gated_in_order(candidates, by, gated), request.baseline.task_set.version
    return Paid(choice_of(ordered, by, measured(request.baseline), version, request.notes), Spending.of(usage))


def _measure(trial: Trial, judge: Judge | None, usage: CallUsage) -> None:
    """Run and check it on the core, and with a judge score it there too."""
    if scoring.is_scored(trial, judge):
        return
    from evalpipe.pipeline import runs

    if judge:
        runs.score(trial, judge, usage)
    else:
        runs.check(trial, usage)
