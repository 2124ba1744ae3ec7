"""Holds scores as masked arrays. A missing score is masked, so it can never be compared as a number."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

Masked = np.ma.MaskedArray[tuple[int], np.dtype[np.float64]]


@dataclass(frozen=True, slots=True)
class Scores:
    """One system's scores on one dimension, aligned with the items and masked where there is none."""

    values: Masked
    applicable: NDArray[np.bool_]
    """False where the dimension's `when` leaves the item out, which is not the same as missing."""

    def __post_init__(self) -> None:
        require_scores(self.values, self.applicable)

    @classmethod
    def of(cls, values: Sequence[float | None], applicable: Sequence[bool] | None = None) -> Self:
        """Build scores from a list with None for no score. By default the dimension applies to every item."""
        return cls(as_masked(values), as_flags(applicable, len(values)))

    @property
    def judged(self) -> NDArray[np.bool_]:
        return self.applicable & ~np.ma.getmaskarray(self.values)

    @property
    def at_worst(self) -> NDArray[np.bool_]:
        return np.asarray(self.judged & (self.values.filled(1) == 0))


def mean_where(repeats: Sequence[Masked], counts: Sequence[NDArray[np.bool_]]) -> Masked:
    """Return each item's mean over the repeats that count for it. It is masked if one of those is, or none counts.

    >>> repeats = [as_masked([1, 1, 1]), as_masked([0, None, None])]
    >>> mean_where(repeats, [as_flags(None, 3), as_flags([1, 1, 0], 3)]).tolist()
    [0.5, None, 1.0]
    """
    values, number = np.ma.stack(repeats), np.sum(counts, axis=0)
    missing = (np.ma.getmaskarray(values) & counts).any(axis=0) | (number == 0)
    # Summed in order of size, the same labels give the very same mean, and so a change of exactly zero.
    total = np.sort(values.filled(0) * counts, axis=0).sum(axis=0)
    return np.ma.MaskedArray(total / np.maximum(number, 1), mask=missing)


def as_masked(values: Sequence[float | None]) -> Masked:
    filled = [0.0 if value is None else value for value in values]
    return np.ma.MaskedArray(filled, mask=[value is None for value in values], dtype=np.float64)


def as_flags(applicable: Sequence[bool] | None, count: int) -> NDArray[np.bool_]:
    return np.ones(count, dtype=np.bool_) if applicable is None else np.array(applicable, dtype=np.bool_)


def require_scores(values: Masked, applicable: NDArray[np.bool_]) -> None:
    if values.shape != applicable.shape or applicable.dtype != np.bool_:
        raise ValueError("`applicable` must hold one boolean for each score")
    present = values.compressed()
    # Written so that NaN fails it.
    if not np.all((present >= 0) & (present <= 1)):
        raise ValueError("a score must lie in 0..1, and a missing one must be masked")
