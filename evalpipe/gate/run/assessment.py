"""From what the store holds to evidence, and from that to the rule's decision.

The rule is applied once, and again only if a second draw or the tries of a fall have added to the evidence.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import LOGGED
from evalpipe.gate.confirmation import LEFT_FOR_CELLS
from evalpipe.gate.decision import Cell, Decision, Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.floor import decide_with_floor
from evalpipe.gate.prediction_results import ComparedPredictions
from evalpipe.gate.rule import blocked_before_judging, decide
from evalpipe.gate.run import judge_doubts, predictions, scoring, staging, unmatched_conditions
from evalpipe.gate.run.falls import FallSearch
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons, Observations
from evalpipe.gate.run.pairs import can_retry, on_repeats, unpaired, ways_out
from evalpipe.gate.run.second_draw import SecondDraw
from evalpipe.judging.run.panel import Panel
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
    def _decided(self) -> tuple[Decision, list[Cell] | None]:
        policy, floor = self.request.workspace.config.gate, self.request.floor
        if floor and self.floor_pairs:
            return decide_with_floor(self.evidence, floor.system.name, self.floor_pairs, policy)
        return decide(self.evidence, policy), None


def is_blocked(request: GateRequest) -> bool:
    """Whether checks or budgets have decided, so that nothing need be compared."""
    return blocked_before_judging(request.screened, request.workspace.config.gate)


def assess(request: GateRequest, usage: CallUsage | None = None) -> Assessment:
    """With `usage`, make the second draw and the tries that are due. Without it nothing is called."""
    if is_blocked(request):
        return Assessment(request, request.screened, is_complete=not _has_passing_fault(request.checked_repeats))
    if request.panel:
        return _by_judges(request, request.panel, usage)
    return _with_doubts(_by_predictions(request) if request.compares else Assessment(request, request.screened))


def _by_judges(request: GateRequest, panel: Panel, usage: CallUsage | None) -> Assessment:
    observations = Observations.read(request, panel.first)
    stage = staging.current_round(request, panel, observations) if request.staged else None
    batches, notes_on_judges = panel.settle((observations.only(stage.due) if stage else observations).batches)
    counted = observations.with_batches(batches)
    pairs = stage.pairs if stage else counted.paired(request.left_out)
    falls = FallSearch(request, panel, counted.candidate, counted.others)
    first_draw = _compared(request, panel, counted, pairs, notes_on_judges)
    first_draw = replace(first_draw, evidence=replace(first_draw.evidence, falls=falls.counted({})))
    assessment = _with_doubts(first_draw)

    if _has_regression(assessment) and (second_draw := SecondDraw(request, panel, observations, pairs)).due:
        if usage:
            second_draw.make(usage)
            if second_draw.needs_every_pair:
                for judge in panel.judges:
                    scoring.judge_trials(request.judged_repeats, judge, usage)
                _by_judges(replace(request, staged=False), panel, usage)
                return _by_judges(request, panel, None)
        assessment = _with_doubts(_after_second_draw(first_draw, second_draw))
    return _after_tries(assessment, falls, usage)


def _compared(
    request: GateRequest, panel: Panel, observations: Observations, pairs: Comparisons, notes_on_judges: Sequence[str]
) -> Assessment:
    candidate, others = observations.candidate[0], observations.others
    baseline, config = others["baseline"][0], request.workspace.config
    unmatched = () if request.live_traffic else unmatched_conditions.of_dimensions(baseline, candidate)
    a_fall_can_block = any(item.subset == "adversarial" for item in request.screened.items) or any(
        dimension.critical for dimension in config.rubric.values()
    )
    evidence = replace(
        request.screened,
        pairs=pairs["baseline"],
        unqualified=panel.unqualified(),
        doubts=[*judge_doubts.reversed_anchors(baseline), *unmatched, *request.screened.doubts],
        ways_out=[way for role, batches in others.items() for way in ways_out(batches[0], role)],
        can_retry=can_retry(observations.batches),
        alarm_share=request.screened.alarm_share * (LEFT_FOR_CELLS if a_fall_can_block else 1),
    )
    return Assessment(
        request,
        evidence,
        pairs.get("floor", {}),
        is_complete=all(map(_is_complete, observations.batches)) and not panel.undecided(),
        other_outputs=sum(len(batch.outputs) for batches in others.values() for batch in batches),
        judgments=sum(len(batch.cases) for batch in observations.batches),
        notes_on_pairs=[
            *(note for role, batches in others.items() for note in unpaired(batches[0], candidate, role)),
            *(note for role, batches in others.items() for note in on_repeats(batches, request.repeats, role)),
        ],
        notes_on_method=notes_on_judges,
    )


def _has_regression(assessment: Assessment) -> bool:
    return any(cell.status == "regression" for cell in [*assessment.decision.cells, *(assessment.floor_cells or ())])


def _after_second_draw(first_draw: Assessment, second_draw: SecondDraw) -> Assessment:
    redrawn = second_draw.outcome()
    return replace(
        first_draw,
        evidence=replace(first_draw.evidence, pairs=redrawn.pairs["baseline"]),
        floor_pairs=redrawn.pairs.get("floor", {}),
        is_complete=first_draw.is_complete and redrawn.is_complete,
        other_outputs=first_draw.other_outputs + sum(len(batch.outputs) for batch in redrawn.batches),
        judgments=first_draw.judgments + sum(len(batch.cases) for batch in redrawn.batches),
        notes_on_pairs=[*first_draw.notes_on_pairs, *redrawn.notes],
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
    if request.live_traffic:
        evidence = request.live_traffic.after_judging(replace(assessment.evidence, doubts=doubts))
    else:
        doubts += unmatched_conditions.of_checks(request.workspace, request.screened)
        evidence = replace(assessment.evidence, doubts=doubts)
    asked = [*request.checked_repeats, *(request.judged_repeats if request.compares else ())]
    return replace(assessment, evidence=evidence, is_complete=assessment.is_complete and not _has_passing_fault(asked))


def _has_passing_fault(trials: Sequence[Trial]) -> bool:
    """A verdict that rests on such a fault is not given again, since the next run asks for that output."""
    return any(outputs.reruns(trial, outputs.load(trial)) for trial in trials if trial.can_repeat)


def _is_complete(batch: ScoringBatch) -> bool:
    trial = batch.trial
    never_will = trial.system.kind == LOGGED or (trial.repeat > 1 and not trial.can_repeat)
    return (never_will or len(batch.outputs) == len(trial.task_set.items)) and not batch.unscored
