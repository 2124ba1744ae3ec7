"""What the store holds on a question, as evidence: from a judge, from outcomes, or from checks and budgets alone."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from evalpipe.config.project import LOGGED
from evalpipe.gate.applicability import escaped
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rule import blocked_before_judging
from evalpipe.steps import outputs, predictions, scores, staging
from evalpipe.steps.pairs import can_retry, pairs_of, unpaired, ways_out
from evalpipe.steps.panel import Panel
from evalpipe.steps.questions import Question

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


def _judged(question: Question, panel: Panel) -> Findings:
    sheets = [scores.sheet_of(trial, panel.first, outputs.load(trial)) for trial in question.trials]
    stage = staging.standing(question, panel, sheets) if question.in_rounds else None
    sheets, on_judges = panel.settle(staging.narrowed(sheets, stage.due) if stage else sheets)
    baseline, candidate = sheets[:2]
    pairs = stage.pairs if stage else [pairs_of(other, candidate, question.left_out) for other in sheets[::2]]
    screened = question.screened
    evidence = replace(
        screened,
        pairs=pairs[0],
        unqualified=panel.unqualified(),
        doubts=list(escaped(Groups(screened.items, screened.slices), baseline.applicable, candidate.applicable)),
        ways_out=[way for role, other in _others(sheets) for way in ways_out(other, role)],
        can_retry=can_retry(sheets),
    )
    return Findings(
        evidence,
        pairs[1] if pairs[1:] else {},
        is_complete=all(map(_is_complete, sheets)) and not panel.undecided(),
        other_outputs=sum(len(other.outputs) for other in sheets[::2]),
        judgments=sum(len(sheet.cases) for sheet in sheets),
        on_pairs=[note for role, other in _others(sheets) for note in unpaired(other, candidate, role)],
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


def _others(sheets: Sequence[scores.Sheet]) -> Iterator[tuple[str, scores.Sheet]]:
    return zip(_OTHERS, sheets[::2], strict=False)


def _is_complete(sheet: scores.Sheet) -> bool:
    has_outputs = sheet.trial.system.kind == LOGGED or len(sheet.outputs) == len(sheet.trial.task_set.items)
    return has_outputs and not sheet.unscored
