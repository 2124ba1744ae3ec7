"""Why a comparison's scores may not mean what they seem to, whether or not the judge has to be qualified."""

from collections.abc import Iterator

import numpy as np

from evalpipe.gate.decision import Reason
from evalpipe.judging.reversed_anchors import doubt_from_score
from evalpipe.judging.run import served_models
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch
from evalpipe.judging.served_model import on_change


def changed_models(panel: Panel) -> Iterator[Reason]:
    """One for each judge whose replies now name another model than its own."""
    for judge in panel.judges:
        served = served_models.reloaded(panel.workspace, judge.served)
        if served.changed_to:
            yield Reason("unqualified_judge", None, None, on_change(judge.name, served.model, served.changed_to))


def reversed_anchors(baseline: ScoringBatch) -> Iterator[Reason]:
    """The scores are weighted by traffic, which leaves out the adversarial items that were chosen for failing."""
    weights = np.array([item.weight or 0.0 for item in baseline.trial.task_set.items])
    for name, scores in baseline.scores().items():
        if weights[scores.judged].any():
            mean = float(np.average(scores.values[scores.judged], weights=weights[scores.judged]))
            if doubt := doubt_from_score(name, baseline.trial.workspace.config.rubric[name], mean):
                yield Reason("missing", name, None, doubt)
