"""Tests whether two samples of inputs differ in their words, and in how large a share of requests.

Half of the sessions choose the words that tell the samples apart. The other half, which had no say in that, measure how
much more often those words mark a later request than an earlier one. The difference is a floor under the share of
requests that has changed (the total variation distance), and no choice of words can inflate it.
"""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtr, stdtrit

from evalpipe.monitoring.results import Shift
from evalpipe.stats.segments import Flags, Floats, share
from evalpipe.tasksets.contamination import words

Numbers = NDArray[np.intp]

FEWEST_SESSIONS = 20
"""Each sample needs this many sessions in each half."""
FEWEST_TO_NAME = 5
"""A word is named only if so many sessions used it, in so many different inputs. It then tells of nobody's request."""
_MOST_NAMED = 8
_TO_CHOOSE, _TO_NAME = 2.5, 3.5


@dataclass(frozen=True, slots=True)
class SampledInput:
    """One sampled request. Its text must have been pseudonymised, as words of it are named."""

    text: str
    session: int | None = None
    """Requests of one session count as one piece of evidence. Without a session, repeats of one input do."""
    stratum: str = "all"
    """Inputs are compared within strata, so that a change in the mix alone is no shift."""
    weight: float = 1.0
    """The number of requests that it stands for."""


def shift(before: Sequence[SampledInput], after: Sequence[SampledInput]) -> Shift | None:
    """Measure the shift, or return None if a sample has too few sessions. The answer is deterministic."""
    rows = _Rows(before, after)
    choosing, measuring = rows.compared(rows.chooses), rows.compared(~rows.chooses)
    if any(rows.sessions(side) < FEWEST_SESSIONS for half in (choosing, measuring) for side in (half > 0, half < 0)):
        return None
    errors, odds = rows.contrast(rows.chooses)
    scores = _sums(rows.row, np.where(np.abs(errors) >= _TO_CHOOSE, odds, 0)[rows.word], len(rows.later))
    marked = scores > _best_cut(scores, choosing)
    moved = float(measuring @ marked)

    expected = share(_sums(rows.stratum, np.abs(measuring) * marked), _sums(rows.stratum, np.abs(measuring)))
    squares = np.bincount(rows.session, measuring * (marked - expected[rows.stratum])) ** 2
    # One unseen request, so that words which marked nothing still leave some doubt.
    squares = np.append(squares, np.abs(measuring[measuring != 0]).mean() ** 2)
    # When a few sessions make up most of the variance, it is itself uncertain. This is Satterthwaite's freedom, with
    # a squared deviation's variance taken as two thirds of its own square, as it is for a normal one.
    error, freedom = np.sqrt(squares.sum()), 3 * squares.sum() ** 2 / (squares**2).sum() - 2
    margin = float(stdtrit(freedom, 0.975) * error)
    low, middle, high = (round(float(np.clip(moved + step, 0, 1)), 4) for step in (-margin, 0, margin))
    return Shift(middle, (low, high), float(stdtr(freedom, -moved / error)), *rows.named())


def _best_cut(scores: Floats, weights: Floats) -> float:
    """Return the score above which later requests most outweigh earlier ones."""
    levels, place = np.unique(scores[weights != 0], return_inverse=True)
    best = int(np.argmin(np.cumsum(np.bincount(place, weights[weights != 0]))))
    return float(levels[best : best + 2].mean())


class _Rows:
    """Holds both samples, with each request's distinct words as pairs of `row` and `word`."""

    def __init__(self, before: Sequence[SampledInput], after: Sequence[SampledInput]) -> None:
        both = [*before, *after]
        split = [words(request.text) for request in both]
        texts = [" ".join(tokens) for tokens in split]
        sessions = [
            text if request.session is None else f"#{request.session}"
            for request, text in zip(both, texts, strict=True)
        ]
        self.later = np.arange(len(both)) >= len(before)
        self.weight = np.array([request.weight for request in both])
        self.stratum, self.text = _numbered([request.stratum for request in both]), _numbered(texts)
        self.session = _numbered(sessions)
        self.chooses = np.array([zlib.crc32(name.encode()) % 251 % 2 == 0 for name in sessions], np.bool_)
        # A token with a digit is a date, an amount or an id, and those move on without the traffic changing.
        with_digits = {word for word in set[str]().union(*split) if any(map(str.isdigit, word))}
        kept = [[word for word in dict.fromkeys(tokens) if word not in with_digits] for tokens in split]
        every = [word for tokens in kept for word in tokens]
        self.vocabulary, self.word = list(dict.fromkeys(every)), _numbered(every)
        self.row = np.repeat(np.arange(len(both)), np.array([len(tokens) for tokens in kept], np.intp))

    def sessions(self, among: Flags) -> int:
        return len(np.unique(self.session[among]))

    def compared(self, among: Flags, by: Floats | float = 1.0) -> Floats:
        """Return weights that sum to 1 over later rows and to -1 over earlier ones, both in the later mix."""
        weight, cell = self.weight * among * by, 2 * self.stratum + self.later
        totals = _sums(cell, weight, 2 * (self.stratum.max(initial=0) + 1))
        mix = totals[1::2] * (totals[::2] > 0)
        return np.where(self.later, 1, -1) * share(weight * mix[self.stratum], totals[cell] * mix.sum())

    def contrast(self, among: Flags) -> tuple[Floats, Floats]:
        """Return each word's rise in standard errors and in log odds. A session counts once on each side."""
        visit = 2 * self.session + self.later
        weights = self.compared(among, 1 / np.bincount(visit)[visit])
        then, now = (np.bincount(self.word, np.maximum(sign * weights, 0)[self.row]) for sign in (-1, 1))
        concentration, mean = (np.bincount(visit, weights) ** 2).sum(), np.clip((then + now) / 2, 0, 1)
        unseen = concentration / 4
        errors = (now - then) / np.sqrt((mean * (1 - mean) + unseen) * concentration)
        return errors, np.log((now + unseen) * (1 - then + unseen) / ((then + unseen) * (1 - now + unseen)))

    def named(self) -> tuple[tuple[str, ...], tuple[str, ...]]:
        """Return the words that rose most, and those that fell most."""
        errors, _ = self.contrast(np.ones_like(self.later))
        shown = self._spread(self.session) & self._spread(self.text) & (np.abs(errors) >= _TO_NAME)
        ranked = [number for number in np.argsort(-np.abs(errors), kind="stable") if shown[number]]
        risen, fallen = ([self.vocabulary[word] for word in ranked if sign * errors[word] > 0] for sign in (1, -1))
        return tuple(risen[:_MOST_NAMED]), tuple(fallen[:_MOST_NAMED])

    def _spread(self, owner: Numbers) -> Flags:
        # Asked for counts too, NumPy sorts the numbers, which is many times quicker than its hashing.
        pairs, _ = np.unique(self.word * len(owner) + owner[self.row], return_counts=True)
        return np.bincount(pairs // len(owner)) >= FEWEST_TO_NAME


def _sums(groups: Numbers, values: Floats, length: int = 0) -> Floats:
    return np.bincount(groups, values, length).astype(np.float64)


def _numbered(names: Sequence[str]) -> Numbers:
    numbers: dict[str, int] = {}
    return np.array([numbers.setdefault(name, len(numbers)) for name in names], np.intp)
