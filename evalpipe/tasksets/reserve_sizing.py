"""Decides how many requests each stratum's reserve gets, so that every cell's stream can reach its full length."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from evalpipe.config.rules import Policy
from evalpipe.stats.betting import full_length
from evalpipe.tasksets.allocation import apportion
from evalpipe.tasksets.records import StratumRecord

FEWEST_CORE_ITEMS = 10
"""A stratum or a slice with fewer open and sealed items gets no proof of its own."""
FEWEST_IN_RESERVE = 30
MOST_UNDER_AUTO = 50_000


@dataclass(frozen=True)
class ReserveSizes:
    counts: list[int]
    """The number of requests to draw from each stratum."""
    notes: list[str]


def queue_lengths(strata: Sequence[StratumRecord], policy: Policy) -> list[int]:
    """Return the reserve that each stratum needs, however few requests the logs hold.

    A cell's stream picks its strata at random, so each gets four standard deviations more than its mean share.

    >>> en, tr = StratumRecord("en", ["en"], 9800, 0.98, 190, 80), StratumRecord("tr", ["tr"], 200, 0.02, 20, 10)
    >>> queue_lengths([en, tr], Policy())
    [3726, 594]
    """
    requests, items = Counter[str](), Counter[str]()
    for row in strata:
        for group in {row.stratum, *row.slices}:
            requests[group] += row.requests
            items[group] += row.open_items + row.sealed_items
    overall = full_length(policy.tolerance(overall=True)) / sum(row.requests for row in strata)
    in_group = full_length(policy.tolerance(overall=False))
    lengths = []
    for row in strata:
        groups = (group for group in (row.stratum, *row.slices) if items[group] >= FEWEST_CORE_ITEMS)
        mean = row.requests * max([overall, *(in_group / requests[group] for group in groups)])
        lengths.append(max(FEWEST_IN_RESERVE, math.ceil(round(mean + 4 * math.sqrt(mean) + 4, 6))))
    return lengths


def longest_reserve(strata: Sequence[StratumRecord], policy: Policy, drawn_under: Policy | None) -> list[int]:
    """Return about how much of the reserve that `policy` needs the same logs can give.

    Requests that share a sealed input or session are barred, and a set does not record how many they are. But a reserve
    that is shorter than its rule asked for has taken all that there was.

    >>> en = StratumRecord("en", ["en"], 9800, 0.98, 190, 80, 3726)
    >>> tr = StratumRecord("tr", ["tr"], 200, 0.02, 20, 10, 90)
    >>> longest_reserve([en, tr], Policy(delta=0.05), Policy()), longest_reserve([en, tr], Policy(delta=0.05), None)
    ([8199, 90], [8199, 170])
    """
    room = [max(row.requests - row.open_items - row.sealed_items, 0) for row in strata]
    if drawn_under and sum(row.reserve_size for row in strata) < MOST_UNDER_AUTO:
        # The tolerances may have been tightened since the draw.
        asked = map(min, queue_lengths(strata, drawn_under), queue_lengths(strata, Policy()))
        room = [
            row.reserve_size if row.reserve_size < wanted else most
            for row, wanted, most in zip(strata, asked, room, strict=True)
        ]
    return list(map(min, queue_lengths(strata, policy), room))


def reserve_sizes(
    strata: Sequence[StratumRecord], room: Sequence[int], policy: Policy, setting: int | Literal["auto"]
) -> ReserveSizes:
    """Size the reserve under `task_set.reserve`. `room` has the number of requests that each stratum can give.

    >>> en, tr = StratumRecord("en", ["en"], 9800, 0.98, 190, 80), StratumRecord("tr", ["tr"], 200, 0.02, 20, 10)
    >>> [reserve_sizes([en, tr], [9530, 170], Policy(), setting).counts for setting in ("auto", 1000, 5000)]
    [[3726, 170], [956, 44], [4830, 170]]
    """
    counts = list(map(min, queue_lengths(strata, policy), room))
    if setting == "auto" and sum(counts) <= MOST_UNDER_AUTO:
        return ReserveSizes(counts, [])
    scaled = apportion(MOST_UNDER_AUTO if setting == "auto" else setting, counts, [0] * len(counts), room)
    note = (
        f"The reserve stops at {MOST_UNDER_AUTO:,} requests, and the gate's tolerances could take {sum(counts):,}. "
        "To draw them all, set task_set.reserve to that number."
    )
    return ReserveSizes(scaled, [note] if setting == "auto" else [])
