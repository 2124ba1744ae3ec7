"""Finds where sequences of rows overlap, and tells that from rows that are alike by chance.

Two sequences overlap where one's first or last rows stand in the other, in the same order. Such a run counts if

- it goes on until a sequence ends, and is over twice as long as any run that repeats within one sequence; or
- it holds 20 rows that occur only once in either sequence. This allows for a row that one export lacks.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

Digests = NDArray[np.uint64]
Positions = NDArray[np.int64]

_SHORTEST_RUN = 3
_TELLING_ROWS = 20
_BASE = 0x9E3779B97F4A7C15


def first_sightings(digests: Digests, lengths: Sequence[int], settled: int) -> Positions:
    """Return for each row the position of the first row that is the same event, which may be its own.

    `digests` has the sequences one after another. The first `settled` of them are known not to overlap each other.

    >>> first_sightings(np.array([1, 2, 3, 4, 2, 3, 4, 5], np.uint64), [4, 4], 0).tolist()
    [0, 1, 2, 3, 1, 2, 3, 7]
    """
    rows = _Rows(digests, lengths)
    first = np.arange(len(digests))
    for run in rows.overlaps(settled):
        later = first[run.later : run.later + run.length]
        np.minimum(later, np.arange(run.earlier, run.earlier + run.length), out=later)
    while not np.array_equal(first, first[first]):
        first = first[first]
    return first


@dataclass(frozen=True, slots=True)
class _Run:
    earlier: int
    later: int
    length: int
    reaches_an_end: bool


class _Rows:
    def __init__(self, digests: Digests, lengths: Sequence[int]) -> None:
        self._digests = digests
        self._ends = np.cumsum(lengths)
        self._starts = self._ends - lengths
        self._sequence = np.repeat(np.arange(len(lengths)), lengths)
        self._recurs: dict[int, bool] = {}

    def overlaps(self, settled: int) -> Iterator[_Run]:
        """Yield the shared runs that are beyond chance."""
        for run in self._runs(settled):
            earlier, later = (self._is_single[start : start + run.length] for start in (run.earlier, run.later))
            if (earlier & later).sum() >= _TELLING_ROWS or (run.reaches_an_end and not self._repeats(run.length)):
                yield run

    def _runs(self, settled: int) -> Iterator[_Run]:
        near_edges = np.flatnonzero(np.isin(self._digests, self._digests[np.append(self._starts, self._ends - 1)]))
        by_digest = near_edges[np.argsort(self._digests[near_edges], kind="stable")]
        ordered = self._digests[by_digest]
        for sequence, (start, end) in enumerate(zip(self._starts.tolist(), self._ends.tolist(), strict=True)):
            for edge, forwards in ((start, True), (end - 1, False)):
                digest = self._digests[edge]
                alike = by_digest[ordered.searchsorted(digest) : ordered.searchsorted(digest, "right")]
                others = self._sequence[alike]
                alike = alike[(others != sequence) & (np.maximum(others, sequence) >= settled)]
                if len(alike):
                    yield from self._runs_from(edge, alike, end - start, forwards=forwards)

    def _runs_from(self, edge: int, alike: Positions, size: int, *, forwards: bool) -> Iterator[_Run]:
        """Follow a sequence from its first or last row, beside each of the rows that are `alike`, until they differ.

        Of the runs with each other sequence, the longest is given.
        """
        others = self._sequence[alike]
        room = np.minimum(size, self._ends[others] - alike if forwards else alike - self._starts[others] + 1)
        low, high = np.ones_like(room), room
        while (low < high).any():
            middle = (low + high + 1) // 2
            back = 0 if forwards else middle - 1
            same = self._run_digests(edge - back, middle) == self._run_digests(alike - back, middle)
            low, high = np.where(same, middle, low), np.where(same, high, middle - 1)
        longest_first = np.argsort(-low, kind="stable")
        for at in longest_first[np.unique(others[longest_first], return_index=True)[1]]:
            if (length := int(low[at])) >= _SHORTEST_RUN:
                earlier, later = sorted(row if forwards else row - length + 1 for row in (edge, int(alike[at])))
                yield _Run(earlier, later, length, length == room[at])

    def _repeats(self, length: int) -> bool:
        """Return whether a run half as long as this occurs twice within one sequence."""
        half = (length + 1) // 2
        if half not in self._recurs:
            starts = np.flatnonzero(np.arange(len(self._digests)) + half <= self._ends[self._sequence])
            runs = np.sort(self._run_digests(starts, half) + self._sequence[starts].astype(np.uint64))
            self._recurs[half] = bool((runs[1:] == runs[:-1]).any())
        return self._recurs[half]

    def _run_digests(self, starts: Positions | int, lengths: Positions | int) -> Digests:
        sums, inverse_powers = self._rolling_hash
        digests: Digests = (sums[starts + lengths] - sums[starts]) * inverse_powers[starts]
        return digests

    @cached_property
    def _rolling_hash(self) -> tuple[Digests, Digests]:
        """The prefix sums of a polynomial hash modulo 2**64, and the factors that move a run to position 0."""
        powers, inverse_powers = (
            np.full(len(self._digests), base, np.uint64).cumprod() for base in (_BASE, pow(_BASE, -1, 1 << 64))
        )
        return np.append(np.uint64(0), (self._digests * powers).cumsum()), inverse_powers

    @cached_property
    def _is_single(self) -> NDArray[np.bool_]:
        """Whether each row is the only one of its kind in its sequence."""
        keys = self._digests + self._sequence.astype(np.uint64)
        _, kind, counts = np.unique(keys, return_inverse=True, return_counts=True)
        return np.equal(counts, 1)[kind]
