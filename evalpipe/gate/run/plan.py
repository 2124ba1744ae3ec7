"""What is still missing before a request can be decided. It serves a dry run, a stored verdict and a run alike."""

from dataclasses import dataclass, replace
from functools import cached_property

from evalpipe.calls.spending import CostEstimate, ForeseenCalls, GateEstimate
from evalpipe.calls.usage import Estimate
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import release_verdicts
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge
from evalpipe.labels.run import label_files
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run import outcomes
from evalpipe.tasksets.run.task_sets import WithStandIns


@dataclass(frozen=True)
class Plan:
    """The statistics are imported only where they are needed, so that a stored verdict is given at once."""

    request: GateRequest

    @cached_property
    def stored_result(self) -> GateResult | None:
        """The verdict that was reached on this very request with no evidence missing, or that its tag has."""
        request = self.request
        if standing := release_verdicts.standing_result(request):
            return standing
        settled = next((stored.result for stored in request.stored_decisions() if stored.is_settled), None)
        if settled and request.contradicting(settled.verdict):
            return None
        # A run must tie the labels in a new file to the wording that they were given for.
        return None if label_files.unread(request.workspace) or outcomes.unread(request.workspace) else settled

    def calls(self) -> dict[str, Estimate]:
        """The calls that the store lacks before the rounds, by the role that makes them."""
        request = self.request
        judged = request.judged_repeats if request.compares else []
        calls = self._estimate(judged, [trial for trial in request.checked_repeats if trial not in judged])
        return calls | {"judge": calls["judge"] + self._estimate_qualifying(judged)}

    def cost(self) -> GateEstimate:
        request = self.request
        calls = {"system": Estimate(), "judge": Estimate()} if self.stored_result else self.calls()
        if self.stored_result or not request.panel:
            certain = ForeseenCalls.of(calls)
            return GateEstimate.with_rounds(CostEstimate.of(calls), certain, certain, staged=request.staged)
        from evalpipe.gate.run.forecast import Forecast

        return Forecast.of(request, request.panel).cost(calls)

    def decided_without_a_run(self) -> GateResult | None:
        """Decide and record at once if nothing is missing, as after a change of the policy. A release needs a run."""
        request, workspace = self.request, self.request.workspace
        if request.tag or request.staged or label_files.unread(workspace) or outcomes.unread(workspace):
            return None
        needed = [*request.checked_repeats, *(request.judged_repeats if request.compares else ())]
        if any(outputs.lacking(trial, outputs.load(trial)) for trial in needed):
            return None
        from evalpipe.gate.run import decisions, scoring
        from evalpipe.gate.run.assessment import assess

        # Checks that have not been run yet belong to a run, which reports them to Dagster.
        if not scoring.is_scored(request.candidate, request.judge):
            return None
        scoring.validate(request.candidate)
        if not (assessment := assess(request)).is_settled:
            return None
        return decisions.decide(request, assessment)

    def _estimate(self, judged: list[Trial], only_checked: list[Trial]) -> dict[str, Estimate]:
        """A release's sealed items are reckoned from the open ones, so that the seal stays shut."""
        from evalpipe.gate.run import scoring

        request, calls = self.request, {"system": Estimate(), "judge": Estimate()}
        task_set = request.candidate.task_set
        # A staged gate leaves all of its judging to the rounds.
        judges: list[Judge | None] = [*request.panel.judges] if request.panel and not request.staged else [None]
        for items in [task_set, *([WithStandIns(request.workspace, task_set.about)] if request.tag else [])]:
            for trials, their_judges in ((judged, judges), (only_checked, [None])):
                on_items = [replace(trial, task_set=items) for trial in trials]
                by_judge = [scoring.estimate(on_items, judge) for judge in their_judges if trials]
                calls["system"] += by_judge[0]["system"] if by_judge else Estimate()
                calls["judge"] += sum((estimate["judge"] for estimate in by_judge), Estimate())
        return calls

    def _estimate_qualifying(self, judged: list[Trial]) -> Estimate:
        from evalpipe.judging.run import qualification, scores

        total = Estimate()
        for undecided, dimensions in self.request.panel.undecided() if self.request.panel else ():
            keys = {key for batch in scores.batches_of(judged, undecided.judge) for key, _ in batch.cases}
            total += qualification.estimate(undecided, dimensions, keys)
        return total
