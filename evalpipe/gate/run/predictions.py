"""Stored outputs as predictions, held to the stored outcomes."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

import numpy as np

from evalpipe.checks.kinds.prediction import Prediction, prediction_in
from evalpipe.checks.subject import Undecidable, parsed, steps_of, values_at
from evalpipe.config.predictions import Predictions
from evalpipe.config.project import LOGGED
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.prediction_figures import (
    PredictionCell,
    Probabilities,
    confirmation,
    prediction_cells,
    probabilities_of,
)
from evalpipe.gate.prediction_results import (
    ComparedPredictions,
    Confirmation,
    OverallFigures,
    PredictionTerms,
    Threshold,
)
from evalpipe.gate.truth import Predicted, Truth
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import outcomes
from evalpipe.wording import PER, amount, counted


@dataclass(frozen=True)
class ScoredPredictions(PredictionTerms):
    """What `score` says of one system's predictions, beside its cells."""

    threshold: Threshold
    probabilities: Probabilities | None


@dataclass(frozen=True)
class Predictor:
    """One trial's predictions."""

    trial: Trial
    truth: Truth
    known_until: datetime | None

    @cached_property
    def outputs(self) -> dict[str, Output]:
        return outputs.load(self.trial)

    @cached_property
    def predicted(self) -> Predicted:
        stored = (self.outputs.get(item.item_id) for item in self.truth.items)
        return self.truth.predicted([_read(output, self.truth.settings) if output else None for output in stored])

    @property
    def is_complete(self) -> bool:
        return self.trial.system.kind == LOGGED or len(self.outputs) == len(self.truth.items)

    @property
    def threshold(self) -> Threshold:
        threshold, how = self.predicted.threshold, self.predicted.how
        return Threshold(threshold if how != "classes" and threshold < math.inf else None, how)

    @property
    def terms(self) -> PredictionTerms:
        settings, until = self.truth.settings, self.known_until
        return PredictionTerms(
            settings.costs.model_dump(), settings.wait_days, until.isoformat() if until else None, self.truth.counts()
        )

    @property
    def overall(self) -> OverallFigures:
        cell = prediction_cells(self.truth, self.predicted)[0]
        return OverallFigures(cell.cost, cell.precision, cell.recall, self.threshold)

    def against(self, baseline: "Predictor") -> dict[str, Pairs]:
        """A request that failed in production has no prediction, and never will: it is left out, not missing."""
        served = baseline.outputs if baseline.trial.system.kind == LOGGED else {}
        pairable = np.array([item.item_id not in served or served[item.item_id].answered for item in self.truth.items])
        return self.truth.pairs(baseline.predicted, self.predicted, pairable)


def predictors(trials: Sequence[Trial], left_out: Collection[str] = ()) -> list[Predictor]:
    """Empty in a project without predictions."""
    task_set, settings = trials[0].task_set, trials[0].workspace.config.predictions
    if settings is None:
        return []
    known = outcomes.of_items(task_set, settings)
    by_item = [None if item.item_id in left_out else known.by_item.get(item.item_id) for item in task_set.items]
    truth = Truth(task_set.items, task_set.slices, by_item, settings, task_set.for_more_of_a_class)
    return [Predictor(trial, truth, known.known_until) for trial in trials]


def scored(trial: Trial) -> tuple[list[PredictionCell], ScoredPredictions] | None:
    """What predictions add to `score`: its cells, and the figures beside them. None in a project without any."""
    if trial.workspace.config.predictions is None:
        return None
    [predictor] = predictors([trial])
    probabilities = probabilities_of(predictor.truth, predictor.predicted)
    figures = ScoredPredictions(**vars(predictor.terms), threshold=predictor.threshold, probabilities=probabilities)
    return prediction_cells(predictor.truth, predictor.predicted), figures


def compared(baseline: Predictor, candidate: Predictor) -> tuple[ComparedPredictions, list[str]]:
    """What predictions add to a verdict, and to its notes."""
    notes, tested = [], None
    if lacking := int((baseline.truth.known & ~baseline.predicted.present).sum()):
        notes.append(
            f"The baseline has no class or probability for {counted(lacking, 'item')}. "
            f"`evalpipe score {baseline.trial.system.name}` shows why."
        )
    if candidate.trial.task_set.sealed_ids and candidate.predicted.how == "chosen":
        tested = confirmation(candidate.truth, candidate.predicted)
        notes.append(_on_confirmation(tested))
    figures = ComparedPredictions(
        **vars(candidate.terms), confirmation=tested, baseline=baseline.overall, candidate=candidate.overall
    )
    return figures, notes


def _on_confirmation(tested: Confirmation | None) -> str:
    if tested is None:
        return "The threshold is not confirmed: the sealed items hold too few outcomes of one class."
    gap = "" if tested.confirmed else " The gap is beyond noise, the sign of tuning to the open items."
    return (
        f"The threshold is {'' if tested.confirmed else 'not '}confirmed: on the sealed items it costs "
        f"{amount(tested.sealed.value)} {PER} ({' to '.join(map(amount, tested.sealed.interval))}), and on the open "
        f"ones {amount(tested.open.value)}.{gap}"
    )


def _read(output: Output, settings: Predictions) -> Prediction | None:
    if not output.answered or output.text is None:
        return None
    try:
        [value] = values_at(parsed(output.text), steps_of(settings.field)) if settings.field else [output.text]
        return prediction_in(value, settings.classes.positive, settings.classes.negative)
    except (LookupError, Undecidable):
        return None
