"""What the store holds on a question, as evidence: from a judge, from outcomes, or from checks and budgets alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import LOGGED
from evalpipe.gate.confirmation import LEFT_FOR_CELLS
from evalpipe.gate.decision import Cell, Decision, Role
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.floor import decide_with_floor
from evalpipe.gate.rule import blocked_before_judging, decide
from evalpipe.gate.run import judge_doubts, predictions, staging, unmatched_conditions
from evalpipe.gate.run.falls import FallSearch
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.pairs import can_retry, on_repeats, pairs_of, unpaired, ways_out
from evalpipe.gate.run.second_draw import SecondDraw
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial

_OTHERS: tuple[Role, Role] = ("baseline", "floor")


@dataclass(frozen=True)
class Observations:
    evidence: Evidence
    floor_pairs: Mapping[str, Pairs] = field(default_factory=dict)
    is_complete: bool = True
    """Whether nothing is lacking beyond the candidate's outputs, which the evidence tells of."""
    other_outputs: int = 0
    """The baseline's and the floor's."""
    judgments: int = 0
    predictions: dict[str, Any] | None = None
    on_pairs: Sequence[str] = ()
    on_method: Sequence[str] = ()
    """Notes: on the items that have no pair, and on the judges or the predictions."""


def is_blocked(request: GateRequest) -> bool:
    """Whether checks or budgets have decided, so that nothing need be compared."""
    return blocked_before_judging(request.screened, request.workspace.config.gate)


def of(request: GateRequest) -> Observations:
    if is_blocked(request):
        return Observations(request.screened, is_complete=not _has_passing_fault(request.candidate_draws))
    if request.panel:
        found = _judged(request, request.panel)
    else:
        found = _predicted(request) if request.compares else Observations(request.screened)
    idle = unmatched_conditions.of_checks(request.workspace, request.screened) if request.is_on_task_set else ()
    # A change of the judge's model leaves alone a comparison that the earlier model had finished.
    changed = judge_doubts.changed_models(request.panel) if request.panel and not found.is_complete else ()
    drawn = [*request.candidate_draws, *(request.draws if request.compares else ())]
    return replace(
        found,
        evidence=replace(found.evidence, doubts=[*changed, *found.evidence.doubts, *idle]),
        is_complete=found.is_complete and not _has_passing_fault(drawn),
    )


def _has_passing_fault(draws: Sequence[Trial]) -> bool:
    """A verdict that rests on one is not given again, since the next run asks for that output."""
    return any(outputs.reruns(draw, outputs.load(draw)) for draw in draws if draw.can_repeat)


def second_draw(request: GateRequest, panel: Panel) -> SecondDraw:
    return _first_draw(request, panel)[0]


def retry_falls(request: GateRequest, panel: Panel, call_usage: CallUsage) -> None:
    """Make the tries that confirm or clear the falls on adversarial items and critical dimensions."""
    if _a_fall_can_block(request):
        _judged(request, panel, call_usage)


def _a_fall_can_block(request: GateRequest) -> bool:
    has_adversarial = any(item.subset == "adversarial" for item in request.candidate.task_set.items)
    return has_adversarial or any(dimension.critical for dimension in request.workspace.config.rubric.values())


def decision_on(request: GateRequest, found: Observations) -> tuple[Decision, list[Cell] | None]:
    """The decision, and the cells of the comparison with the floor if one was made."""
    policy = request.workspace.config.gate
    if not found.floor_pairs:
        return decide(found.evidence, policy), None
    return decide_with_floor(found.evidence, request.trials[2].system.name, found.floor_pairs, policy)


def _first_draw(request: GateRequest, panel: Panel) -> tuple[SecondDraw, list[scores.ScoringBatch], list[str]]:
    """What a second draw would start from, the sheets as the panel has settled them, and its notes."""
    own = scores.batches_of(request.draws, panel.first)
    stage = staging.standing(request, panel, own) if request.in_rounds else None
    sheets, on_judges = panel.settle(staging.narrowed(own, stage.due) if stage else own)
    systems = scores.by_system(sheets)
    pairs = stage.pairs if stage else [pairs_of(other, systems[1], request.left_out) for other in systems[::2]]
    return SecondDraw(request, panel, own, pairs), sheets, on_judges


def _judged(request: GateRequest, panel: Panel, call_usage: CallUsage | None = None) -> Observations:
    second, sheets, on_judges = _first_draw(request, panel)
    systems, again, screened = scores.by_system(sheets), second.outcome(), request.screened
    baseline, candidate, others = systems[0][0], systems[1][0], list(zip(_OTHERS, systems[::2], strict=False))
    idle = unmatched_conditions.of_dimensions(baseline, candidate) if request.is_on_task_set else ()
    evidence = replace(
        screened,
        pairs=again.pairs[0],
        unqualified=panel.unqualified(),
        doubts=[*judge_doubts.reversed_anchors(baseline), *idle],
        ways_out=[way for role, other in others for way in ways_out(other[0], role)],
        can_retry=can_retry(sheets),
        alarm_share=screened.alarm_share * (LEFT_FOR_CELLS if _a_fall_can_block(request) else 1),
    )
    found = Observations(
        evidence,
        again.pairs[1] if again.pairs[1:] else {},
        is_complete=all(map(_is_complete, sheets)) and again.is_complete and not panel.undecided(),
        other_outputs=sum(len(sheet.outputs) for other in [*systems[::2], again.sheets] for sheet in other),
        judgments=sum(len(sheet.cases) for sheet in [*sheets, *again.sheets]),
        on_pairs=[
            *(note for role, other in others for note in unpaired(other[0], candidate, role)),
            *(note for role, other in others for note in on_repeats(other, request.repeats, role)),
            *again.notes,
        ],
        on_method=on_judges,
    )
    return _with_falls(request, found, FallSearch(request, panel, systems[1], dict(others)), call_usage)


def _with_falls(
    request: GateRequest, found: Observations, search: FallSearch, call_usage: CallUsage | None
) -> Observations:
    """No fall is tried again where its verdict is a block already."""
    suspects = search.suspects
    if suspects:
        so_far, _ = decision_on(request, found)
        blocked = {name for name, verdict in so_far.would_decide.items() if verdict == "block"}
        suspects = [suspect for suspect in suspects if so_far.verdict != "block" and suspect.dimension not in blocked]
    retrials = search.retry(suspects, call_usage)
    return replace(
        found,
        evidence=replace(found.evidence, falls=search.counted(retrials)),
        is_complete=found.is_complete and all(retrial.status != "unfinished" for retrial in retrials.values()),
    )


def _predicted(request: GateRequest) -> Observations:
    predictors = predictions.predictors(request.trials, request.left_out)
    baseline, candidate = predictors[:2]
    described, notes = predictions.compared(baseline, candidate)
    return Observations(
        candidate.truth.weighed(request.screened, candidate.against(baseline)),
        candidate.against(predictors[2]) if predictors[2:] else {},
        is_complete=all(one.is_complete for one in predictors),
        other_outputs=sum(len(other.outputs) for other in predictors[::2]),
        predictions=described,
        on_method=notes,
    )


def _is_complete(sheet: scores.ScoringBatch) -> bool:
    trial = sheet.trial
    never_will = trial.system.kind == LOGGED or (trial.repeat > 1 and not trial.can_repeat)
    return (never_will or len(sheet.outputs) == len(trial.task_set.items)) and not sheet.unscored
