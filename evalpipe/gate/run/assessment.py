"""From what the store holds to evidence, and from that to the rule's decision.

The rule is applied once the rounds have ended, and again only if the tries of a fall have added to the evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import LOGGED
from evalpipe.gate import unlogged_calls
from evalpipe.gate.confirmation import LEFT_FOR_CELLS
from evalpipe.gate.decision import Cell, Decision, Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.floor import decide_with_floor, next_round_with_floor
from evalpipe.gate.prediction_results import ComparedPredictions
from evalpipe.gate.rule import blocked_before_judging, decide
from evalpipe.gate.run import judge_doubts, predictions, unmatched_conditions
from evalpipe.gate.run.falls import FallSearch
from evalpipe.gate.run.findings import Finding, of_falls
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.pairs import can_retry, on_repeats, unpaired, ways_out
from evalpipe.gate.run.rounds import Judged, Rounds, Subjects
from evalpipe.gate.unseen_traffic import unseen_strata
from evalpipe.judging.run.scores import ScoringBatch
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial


@dataclass(frozen=True)
class Assessment:
    """The evidence on a request, and what the rule makes of it."""

    request: GateRequest
    evidence: Evidence
    floor_pairs: Mapping[str, Pairs] = field(default_factory=dict)
    is_complete: bool = True
    """Whether nothing is lacking beyond the candidate's outputs, which the evidence tells of."""
    other_outputs: int = 0
    """How many outputs of the baseline and the floor were used."""
    judgments: int = 0
    predictions: ComparedPredictions | None = None
    notes_on_pairs: Sequence[str] = ()
    notes_on_method: Sequence[str] = ()
    findings: Sequence[Finding] = ()

    @property
    def decision(self) -> Decision:
        return self._decided[0]

    @property
    def floor_cells(self) -> list[Cell] | None:
        """None if no comparison with a floor was made."""
        return self._decided[1]

    @property
    def is_settled(self) -> bool:
        """Whether running again could add nothing, so that the verdict may be given again from the store."""
        return self.is_complete and bool(self.evidence.has_outputs.all())

    @cached_property
    def next_round(self) -> Subjects:
        """The pairs that each comparison needs next."""
        floor, policy = self.request.floor, self.request.workspace.config.gate
        return next_round_with_floor(self.evidence, floor.system.name if floor else "", self.floor_pairs, policy)

    @cached_property
    def _decided(self) -> tuple[Decision, list[Cell] | None]:
        policy, floor = self.request.workspace.config.gate, self.request.floor
        if floor and self.floor_pairs:
            return decide_with_floor(self.evidence, floor.system.name, self.floor_pairs, policy)
        return decide(self.evidence, policy), None


def is_blocked(request: GateRequest) -> bool:
    """Whether checks or budgets have decided, so that nothing need be compared."""
    return blocked_before_judging(request.screened, request.workspace.config.gate)


def assess(request: GateRequest, usage: CallUsage | None = None) -> Assessment:
    """With `usage`, make the rounds and the tries that are due. Without it nothing is called."""
    if is_blocked(request):
        return Assessment(request, request.screened, is_complete=not _has_passing_fault(request.checked_repeats))
    if request.panel:
        return _by_judges(Rounds(request, request.panel), usage)
    return _with_doubts(_by_predictions(request) if request.compares else Assessment(request, request.screened))


def _by_judges(rounds: Rounds, usage: CallUsage | None) -> Assessment:
    if usage:
        rounds.resume(usage)
    while not is_blocked(rounds.request):
        assessment = _compared(rounds, judged := rounds.judged())
        if not (usage and assessment.next_round and rounds.make(assessment.next_round, usage)):
            seen = judged.observations
            falls = FallSearch(rounds.request, rounds.panel, seen.candidate, seen.others, judged.pairs)
            return _after_tries(_with_doubts(_explained(assessment, rounds, judged, falls)), falls, usage)
    return assess(rounds.request)


def _compared(rounds: Rounds, judged: Judged) -> Assessment:
    """All that the next round depends on."""
    request = rounds.request
    a_fall_can_block = any(item.is_guarded for item in request.screened.items) or any(
        dimension.critical for dimension in request.workspace.config.rubric.values()
    )
    evidence = replace(
        request.screened,
        pairs=judged.pairs["baseline"],
        checked=rounds.panel.first.checked,
        queues=rounds.reserve.queues,
        unqualified=rounds.reserve.unqualified,
        alarm_share=request.screened.alarm_share * (LEFT_FOR_CELLS if a_fall_can_block else 1),
    )
    return Assessment(request, evidence, judged.pairs.get("floor", {}))


def _explained(assessment: Assessment, rounds: Rounds, judged: Judged, falls: FallSearch) -> Assessment:
    """Add what is missing and why. The core tells that, since a system may lack the reserve with nothing missing."""
    request, core, asked = rounds.request, rounds.core, judged.observations
    candidate, baseline = core.candidate[0], core.others["baseline"][0]
    unmatched = () if request.live_traffic else unmatched_conditions.of_dimensions(baseline, candidate)
    evidence = replace(
        assessment.evidence,
        doubts=[*judge_doubts.reversed_anchors(baseline), *unmatched, *request.screened.doubts],
        ways_out=[way for role, batches in core.others.items() for way in ways_out(batches[0], role)],
        can_retry=can_retry(asked.batches),
        for_more_pairs=rounds.reserve.for_more_pairs,
        falls=falls.counted({}),
    )
    is_lacking = any(
        batch.unscored or (batch.trial.can_repeat and outputs.lacking(batch.trial, batch.outputs))
        for batch in asked.batches
    )
    return replace(
        assessment,
        evidence=evidence,
        is_complete=all(map(_has_every_output, core.batches))
        and not (is_lacking or assessment.next_round or rounds.panel.undecided()),
        other_outputs=sum(len(batch.outputs) for batches in asked.others.values() for batch in batches),
        judgments=sum(len(batch.cases) for batch in asked.batches),
        notes_on_pairs=[
            *(note for role, batches in core.others.items() for note in unpaired(batches[0], candidate, role)),
            *(note for role, batches in core.others.items() for note in on_repeats(batches, request.repeats, role)),
        ],
        notes_on_method=judged.notes_on_judges,
        findings=list(of_falls(asked.candidate, evidence.pairs)),
    )


def _after_tries(assessment: Assessment, falls: FallSearch, usage: CallUsage | None) -> Assessment:
    """Try again the falls that could block, but none where the verdict is a block already."""
    decision = assessment.decision
    suspects = [suspect for suspect in falls.suspects if decision.would_decide.get(suspect.dimension) != "block"]
    if decision.verdict == "block" or not suspects:
        return assessment
    retrials = falls.retry(suspects, usage)
    return replace(
        assessment,
        evidence=replace(assessment.evidence, falls=falls.counted(retrials)),
        is_complete=assessment.is_complete and all(retrial.status != "unfinished" for retrial in retrials.values()),
    )


def _by_predictions(request: GateRequest) -> Assessment:
    candidate, *predictors = predictions.predictors(request.trials, request.left_out)
    others = dict(zip(request.others, predictors, strict=True))
    compared, notes = predictions.compared(others["baseline"], candidate)
    return Assessment(
        request,
        candidate.truth.weighed(request.screened, candidate.against(others["baseline"])),
        candidate.against(others["floor"]) if request.floor else {},
        is_complete=all(predictor.is_complete for predictor in [candidate, *predictors]),
        other_outputs=sum(len(predictor.outputs) for predictor in predictors),
        predictions=compared,
        notes_on_method=notes,
    )


def _with_doubts(assessment: Assessment) -> Assessment:
    """Add the doubts that hold however the systems were compared."""
    request = assessment.request
    doubts: list[Reason] = list(assessment.evidence.doubts)
    # A change of the judge's model leaves alone a comparison that the earlier model had finished.
    if request.panel and not assessment.is_complete:
        doubts = [*judge_doubts.changed_models(request.panel), *doubts]
    screened = request.screened
    given = {item.item_id: output for item, output in zip(screened.items, screened.outputs, strict=True) if output}
    if any(output.unlogged_calls for output in given.values()):
        doubts += unlogged_calls.doubts(given, outputs.load(request.baseline))
    if request.live_traffic:
        evidence = request.live_traffic.after_judging(replace(assessment.evidence, doubts=doubts))
    else:
        doubts += unmatched_conditions.of_checks(request.workspace, request.screened)
        doubts += request.replaced_models()
        doubts += unseen_strata(request.candidate.task_set.strata, request.screened.items)
        evidence = replace(assessment.evidence, doubts=doubts)
    asked = [*request.checked_repeats, *(request.judged_repeats if request.compares else ())]
    return replace(assessment, evidence=evidence, is_complete=assessment.is_complete and not _has_passing_fault(asked))


def _has_passing_fault(trials: Sequence[Trial]) -> bool:
    """A verdict that rests on such a fault is not given again, since the next run asks for that output."""
    return any(outputs.reruns(trial, outputs.load(trial)) for trial in trials if trial.can_repeat)


def _has_every_output(batch: ScoringBatch) -> bool:
    trial = batch.trial
    never_will = trial.system.kind == LOGGED or (trial.repeat > 1 and not trial.can_repeat)
    return never_will or len(batch.outputs) == len(trial.task_set.items)
