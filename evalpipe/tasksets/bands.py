"""Groups a stratum's inputs into bands by how often they are repeated.

Kept items and replacements together are no priority sample, and left alone they would drift towards one-off inputs.
So replacements go to the bands that are short of items, and each band's items carry that band's requests.
"""

from collections import Counter, deque
from collections.abc import Collection, Container, Mapping, Sequence
from dataclasses import dataclass
from random import Random
from typing import TypeVar

Input = TypeVar("Input")


@dataclass(frozen=True, slots=True)
class Band:
    requests: int
    room: int
    """The band can give at most this many items."""


@dataclass(frozen=True, slots=True)
class Side:
    """One side of the seal in a stratum."""

    kept: Sequence[int]
    """The band of each item that is kept."""
    wanted: int
    barred: Container[int] = ()
    """The places in the ranking of the inputs that this side cannot take."""


def carried(bands: Mapping[int, Band], held: Collection[int]) -> Counter[int]:
    """Count the requests that each band with items stands for: its own, and those of the nearest bands with none.

    >>> carried({0: Band(50, 50), 1: Band(10, 4), 2: Band(20, 3), 4: Band(70, 1)}, held={0, 1, 4})
    Counter({4: 70, 0: 50, 1: 30})
    """
    requests: Counter[int] = Counter()
    for number, band in bands.items():
        # Towards the one-offs first, so that no much-repeated input weighs more than it is asked.
        nearest = min(
            held, key=lambda other: (not min(0, number) <= other <= max(0, number), abs(other - number), other)
        )
        requests[nearest] += band.requests
    return requests


def in_order_of_need(
    ranked: Sequence[tuple[int, Input]],
    bands: Mapping[int, Band],
    sides: Sequence[Side],
    rng: Random,
) -> list[Input]:
    """Order the inputs, each given with its band, so that drawing from the top fills the bands that are short.

    `sides` has the open side and then the sealed one.
    """
    queues: dict[int, deque[int]] = {}
    for place, (band, _) in enumerate(ranked):
        queues.setdefault(band, deque()).append(place)
    counts: Counter[int] = Counter()
    first: dict[int, None] = {}
    for side in sides:
        counts.update(side.kept)
        due = _due(bands, counts.total() + side.wanted)
        queues = {band: deque(place for place in queue if place not in side.barred) for band, queue in queues.items()}
        for _ in range(side.wanted):
            short = {band: due[band] - counts[band] for band in sorted(queues) if queues[band]}
            if not short:
                break
            lacking = [band for band in short if short[band] >= 1]
            band = max(lacking or short, key=lambda band: due[band] / (counts[band] + 0.5))
            if not lacking and max(short.values()) > 0:
                # By lot, or a small band would never get the odd item.
                [band] = rng.choices(list(short), [max(0, lack) for lack in short.values()])
            counts[band] += 1
            first[queues[band].popleft()] = None
    return [ranked[place][1] for place in first | dict.fromkeys(range(len(ranked)))]


def _due(bands: Mapping[int, Band], items: float) -> dict[int, float]:
    """Share the items among the bands in proportion to their requests, as far as each has room."""
    due, requests = {}, sum(band.requests for band in bands.values())
    for number, band in sorted(bands.items(), key=lambda entry: (entry[1].room / entry[1].requests, entry[0])):
        due[number] = min(band.room, items * band.requests / requests)
        items, requests = items - due[number], requests - band.requests
    return due
