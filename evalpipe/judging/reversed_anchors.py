"""Detects anchors that are written best first, which would turn every drop into a rise.

The sign of it is that most outputs get the labels that are listed first, since few features mostly fail.
"""

from collections.abc import Sequence
from statistics import fmean

from evalpipe.config.rules import Dimension

_LOWEST_MEAN_OF_SCORES = 0.5
_LOWEST_MEAN_OF_LABELS = 1 / 3
"""This is lower than for scores, because up to half of a sheet is drawn from likely failures."""


def doubt_from_labels(dimension: Dimension, labels: Sequence[str]) -> str | None:
    """Return why people's labels put the anchors' order in doubt, or None if they do not."""
    if not labels or dimension.is_known_worst_first:
        return None
    mean = fmean(map(dimension.score, labels))
    return _doubt(dimension, f"People's labels score {mean:.2f}") if mean < _LOWEST_MEAN_OF_LABELS else None


def doubt_from_score(name: str, dimension: Dimension, baseline: float) -> str | None:
    """Return why the baseline's mean score puts the anchors' order in doubt, or None if it does not."""
    if dimension.is_known_worst_first or baseline >= _LOWEST_MEAN_OF_SCORES:
        return None
    return _doubt(dimension, f"The baseline scores {baseline:.2f} on {name}")


def _doubt(dimension: Dimension, finding: str) -> str:
    first, *_, last = dimension.anchors
    return (
        f'{finding}, where "{first}" counts as 0 and "{last}" as 1. If the anchors are written best first, '
        f'every drop passes for a rise: list them worst first. If "{first}" really is the worst, add '
        f'`worst: "{first}"` to the dimension.'
    )
