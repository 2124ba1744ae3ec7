"""Holds a judge's labels against those that people settled on, to find the failures that it misses.

An output on which the raters split, with no gold label, is left out. So one rater's slip is not blamed on the judge.
"""

from collections.abc import Mapping, Sequence

import numpy as np

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Labelled
from evalpipe.judging.example import Example, settled_label
from evalpipe.stats.misclassification import JudgeErrors, judge_errors
from evalpipe.stats.segments import Floats


def error_rates(
    examples: Sequence[Example], labelled: Mapping[int, Labelled], dimension: Dimension
) -> JudgeErrors | None:
    """`labelled` has the judgments by each example's index. The same labels always give the same figures."""
    settled = {index: label for index in labelled if (label := settled_label(examples[index].labels))}
    return judge_errors(
        np.array([dimension.score(label) for label in settled.values()]),
        np.array([labelled[index].score for index in settled]),
        _weights([examples[index].chance for index in settled]),
        np.random.default_rng(0),
    )


def _weights(chances: Sequence[float | None]) -> Floats:
    """Undo the sheets' preference for likely failures. Outputs that were on no sheet are taken to be a random sample.

    Each of the two samples counts by its size.

    >>> _weights([0.6, 0.2, None]).tolist()
    [0.5, 1.5, 1.0]
    """
    weights = np.ones(len(chances))
    if on_sheets := {place: 1 / chance for place, chance in enumerate(chances) if chance}:
        weights[list(on_sheets)] = np.array(list(on_sheets.values())) / np.mean(list(on_sheets.values()))
    return weights.round(6)
