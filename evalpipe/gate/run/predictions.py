"""Stored outputs as predictions, held to the stored outcomes."""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass
from datetime import datetime
from functools import cached_property
from typing import Any

import numpy as np

from evalpipe.checks.kinds.prediction import Prediction, prediction_in
from evalpipe.checks.subject import Undecidable, parsed, steps_of, values_at
from evalpipe.config.predictions import Predictions
from evalpipe.config.project import LOGGED
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.prediction_figures import confirmation, prediction_cells, probabilities_of
from evalpipe.gate.truth import Predicted, Truth
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import outcomes
from evalpipe.wording import PER, amount, counted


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
        own = (self.outputs.get(item.item_id) for item in self.truth.items)
        return self.truth.predicted([_read(output, self.truth.settings) if output else None for output in own])

    @property
    def is_complete(self) -> bool:
        return self.trial.system.kind == LOGGED or len(self.outputs) == len(self.truth.items)

    @property
    def threshold(self) -> dict[str, Any]:
        own = self.predicted
        return {"value": own.threshold if own.how != "classes" and own.threshold < math.inf else None, "how": own.how}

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
    found = outcomes.of_items(task_set, settings)
    own = [None if item.item_id in left_out else found.by_item.get(item.item_id) for item in task_set.items]
    truth = Truth(task_set.items, task_set.slices, own, settings, task_set.for_more_of_a_class)
    return [Predictor(trial, truth, found.known_until) for trial in trials]


def summary(trial: Trial) -> dict[str, Any]:
    """What they add to `score --json`."""
    if trial.workspace.config.predictions is None:
        return {"predictions": None}
    [own] = predictors([trial])
    probabilities = probabilities_of(own.truth, own.predicted)
    return {
        "cells": [asdict(cell) for cell in prediction_cells(own.truth, own.predicted)],
        "predictions": _terms(own)
        | {"threshold": own.threshold, "probabilities": probabilities and asdict(probabilities)},
    }


def compared(baseline: Predictor, candidate: Predictor) -> tuple[dict[str, Any], list[str]]:
    """What they add to `gate --json`, and to its notes. It is aggregates only, as a release holds sealed items."""
    found, notes = _terms(candidate) | {"confirmation": None}, []
    for role, own in (("baseline", baseline), ("candidate", candidate)):
        overall = asdict(prediction_cells(own.truth, own.predicted)[0])
        found[role] = {name: overall[name] for name in ("cost", "precision", "recall")} | {"threshold": own.threshold}
    if lacking := int((baseline.truth.known & ~baseline.predicted.present).sum()):
        notes.append(
            f"The baseline has no class or probability for {counted(lacking, 'item')}. "
            f"`evalpipe score {baseline.trial.system.name}` shows why."
        )
    if candidate.trial.task_set.sealed_ids and candidate.predicted.how == "chosen":
        tested = confirmation(candidate.truth, candidate.predicted)
        found["confirmation"] = tested and asdict(tested)
        notes.append(_on_confirmation(found["confirmation"]))
    return found, notes


def _on_confirmation(tested: Mapping[str, Any] | None) -> str:
    if tested is None:
        return "The threshold is not confirmed: the sealed items hold too few outcomes of one class."
    sealed, opened = tested["sealed"], tested["open"]
    gap = "" if tested["confirmed"] else " The gap is beyond noise, the sign of tuning to the open items."
    return (
        f"The threshold is {'' if tested['confirmed'] else 'not '}confirmed: on the sealed items it costs "
        f"{amount(sealed['value'])} {PER} ({' to '.join(map(amount, sealed['interval']))}), and on the open ones "
        f"{amount(opened['value'])}.{gap}"
    )


def _terms(own: Predictor) -> dict[str, Any]:
    settings, until = own.truth.settings, own.known_until
    return {
        "costs": settings.costs.model_dump(),
        "wait_days": settings.wait_days,
        "known_until": until and until.isoformat(),
        "outcomes": own.truth.counts(),
    }


def _read(output: Output, settings: Predictions) -> Prediction | None:
    if not output.answered or output.text is None:
        return None
    try:
        [value] = values_at(parsed(output.text), steps_of(settings.field)) if settings.field else [output.text]
        return prediction_in(value, settings.classes.positive, settings.classes.negative)
    except (LookupError, Undecidable):
        return None
