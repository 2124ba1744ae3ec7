"""What the store holds on a question, as evidence: from a judge, from outcomes, or from checks and budgets alone."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalpipe.config.project import LOGGED
from evalpipe.gate.applicability import escaped
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import blocked_before_judging
from evalpipe.steps import predictions, scores, staging
from evalpipe.steps.pairs import can_retry, on_repeats, pairs_of, unpaired, ways_out
from evalpipe.steps.panel import Panel
from evalpipe.steps.questions import Question
from evalpipe.steps.second_draw import SecondDraw

_OTHERS = ("baseline", "floor")


@dataclass(frozen=True)
class Findings:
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


def is_blocked(question: Question) -> bool:
    """Whether checks or budgets have decided, so that nothing need be compared."""
    return blocked_before_judging(question.screened, question.project.config.gate)


def of(question: Question) -> Findings:
    if not question.compares or is_blocked(question):
        return Findings(question.screened)
    return _judged(question, question.panel) if question.panel else _predicted(question)


def second_draw(question: Question, panel: Panel) -> SecondDraw:
    return _first_draw(question, panel)[0]


def _first_draw(question: Question, panel: Panel) -> tuple[SecondDraw, list[scores.Sheet], list[str]]:
    """What a second draw would start from, the sheets as the panel has settled them, and its notes."""
    own = scores.sheets_of(question.draws, panel.first)
    stage = staging.standing(question, panel, own) if question.in_rounds else None
    sheets, on_judges = panel.settle(staging.narrowed(own, stage.due) if stage else own)
    systems = scores.by_system(sheets)
    pairs = stage.pairs if stage else [pairs_of(other, systems[1], question.left_out) for other in systems[::2]]
    return SecondDraw(question, panel, own, pairs), sheets, on_judges


def _judged(question: Question, panel: Panel) -> Findings:
    second, sheets, on_judges = _first_draw(question, panel)
    systems, again, screened = scores.by_system(sheets), second.outcome(), question.screened
    baseline, candidate, others = systems[0][0], systems[1][0], list(zip(_OTHERS, systems[::2], strict=False))
    evidence = replace(
        screened,
        pairs=again.pairs[0],
        unqualified=panel.unqualified(),
        doubts=list(escaped(Groups(screened.items, screened.slices), baseline.applicable, candidate.applicable)),
        ways_out=[way for role, other in others for way in ways_out(other[0], role)],
        can_retry=can_retry(sheets),
    )
    return Findings(
        evidence,
        again.pairs[1] if again.pairs[1:] else {},
        is_complete=all(map(_is_complete, sheets)) and again.is_complete and not panel.undecided(),
        other_outputs=sum(len(sheet.outputs) for other in [*systems[::2], again.sheets] for sheet in other),
        judgments=sum(len(sheet.cases) for sheet in [*sheets, *again.sheets]),
        on_pairs=[
            *(note for role, other in others for note in unpaired(other[0], candidate, role)),
            *(note for role, other in others for note in on_repeats(other, question.repeats, role)),
            *again.notes,
        ],
        on_method=on_judges,
    )


def _predicted(question: Question) -> Findings:
    predictors = predictions.predictors(question.trials, question.left_out)
    baseline, candidate = predictors[:2]
    described, notes = predictions.compared(baseline, candidate)
    return Findings(
        candidate.truth.weighed(question.screened, candidate.against(baseline)),
        candidate.against(predictors[2]) if predictors[2:] else {},
        is_complete=all(one.is_complete for one in predictors),
        other_outputs=sum(len(other.outputs) for other in predictors[::2]),
        predictions=described,
        on_method=notes,
    )


def _is_complete(sheet: scores.Sheet) -> bool:
    trial = sheet.trial
    never_will = trial.system.kind == LOGGED or (trial.repeat > 1 and not trial.can_repeat)
    return (never_will or len(sheet.outputs) == len(trial.task_set.items)) and not sheet.unscored
