"""Decides how many items each stratum gets: its minimum first, and the rest in proportion to its traffic."""

import heapq
import math
from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.config.tables import TaskSetSettings
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.tasksets.strata import OTHER, Slice, Stratum, factor, is_in, pooled, smallest_first

# Pooled traffic keeps at least this much of its proportional share of items. Otherwise the minimums would take the
# whole set, and most of the overall score would rest on a handful of items.
_POOLED_SHARE = 0.5


@dataclass(frozen=True, slots=True)
class Quota:
    stratum: Stratum
    open: int
    sealed: int
    least: int
    """The stratum needs this many open items to meet its own minimum, or its part of its slices' minimums."""


@dataclass(frozen=True, slots=True)
class Allocation:
    quotas: tuple[Quota, ...]
    notes: tuple[str, ...]


def allocate(logged: Sequence[Stratum], settings: TaskSetSettings) -> Allocation:
    _require_known_groups(logged, settings)
    strata, floors, notes = _minimums(pooled(logged, ()), settings)
    size = min(settings.size, sum(stratum.distinct for stratum in strata))
    shares = [stratum.requests * factor(stratum, settings.oversample) for stratum in strata]
    room = [stratum.distinct for stratum in strata]
    # Each stratum leaves its share of inputs to be sealed, unless its minimum needs them.
    open_room = [
        max(floor, math.ceil(n * (1 - settings.sealed_fraction))) for floor, n in zip(floors, room, strict=True)
    ]
    opened = apportion(_open_size(size, settings), shares, floors, open_room)
    left = [n - taken for n, taken in zip(room, opened, strict=True)]
    sealed = apportion(size - sum(opened), opened, [0] * len(strata), left)
    return Allocation(tuple(map(Quota, strata, opened, sealed, floors)), tuple(notes))


def _open_size(size: int, settings: TaskSetSettings) -> int:
    return max(1, size - round(size * settings.sealed_fraction))


def _minimums(strata: list[Stratum], settings: TaskSetSettings) -> tuple[list[Stratum], list[int], list[str]]:
    """Return the strata to draw from, each one's least number of open items, and notes for the user."""
    budget, least = _open_size(settings.size, settings), max(1, settings.min_per_group)
    by_stratum = _stratum_floors(strata, least)
    if sum(by_stratum) <= budget:
        return strata, by_stratum, []
    if len(strata) == 1:
        return strata, [budget], [f"min_per_group ({least}) does not fit; {_fitting(by_stratum, settings)} would."]
    unfit = f"The set is too small to give each of the {len(strata):,} strata {least} open items (min_per_group)"
    by_slice = _slice_floors(strata, least) if len(strata) <= budget else by_stratum
    if sum(by_slice) <= budget:
        return (
            strata,
            by_slice,
            [f"{unfit}, so each value of an attribute gets that many; {_fitting(by_stratum, settings)} would fit."],
        )

    order = smallest_first(strata, settings.oversample)

    def floors_with(count: int) -> list[int] | None:
        merged = pooled(strata, set(order[:count]))
        if len(merged) > budget:
            return None
        total = sum(stratum.requests for stratum in merged)
        kept = [
            int(_POOLED_SHARE * budget * stratum.requests / total) * (OTHER in stratum.values) for stratum in merged
        ]
        floors = _slice_floors(merged, least, kept)
        return floors if sum(floors) <= budget else None

    count = bisect_left(range(len(order)), True, key=lambda count: floors_with(count) is not None)
    small = _pooled_values(strata, order[:count])
    note = f"{unfit}, so {small} pooled as {OTHER}; {_fitting(by_stratum, settings)} would fit them all."
    return pooled(strata, set(order[:count])), floors_with(count) or [budget], [note]


def _stratum_floors(strata: Sequence[Stratum], least: int) -> list[int]:
    return [min(least, stratum.distinct) for stratum in strata]


def _slice_floors(strata: Sequence[Stratum], least: int, start: Sequence[int] = ()) -> list[int]:
    """Give every slice its minimum with few items.

    Each stratum gets at least one, so that its traffic is represented.
    """
    floors = [
        min(max(1, first), stratum.distinct) for stratum, first in zip(strata, start or [1] * len(strata), strict=True)
    ]
    held: Counter[Slice] = Counter()
    for stratum, floor in zip(strata, floors, strict=True):
        held.update(dict.fromkeys(enumerate(stratum.values), floor))

    def merit(index: int) -> tuple[int, float, int]:
        short = sum(held[place] < least for place in enumerate(strata[index].values))
        return -short, -strata[index].requests / (floors[index] + 0.5), index

    queue = sorted(map(merit, range(len(strata))))
    while queue:
        stale = heapq.heappop(queue)
        index = stale[2]
        if not merit(index)[0] or floors[index] >= strata[index].distinct:
            continue
        if merit(index) == stale:
            floors[index] += 1
            held.update(enumerate(strata[index].values))
        heapq.heappush(queue, merit(index))
    return floors


def apportion(total: int, shares: Sequence[float], floors: Sequence[int], room: Sequence[int]) -> list[int]:
    """Share out the total by Sainte-Laguë's method, starting from the floors and never exceeding the room.

    >>> apportion(10, shares=[70, 25, 5], floors=[0, 0, 2], room=[5, 9, 9])
    [5, 3, 2]
    """
    counts = list(floors)
    queue = sorted((-share / (counts[index] + 0.5), index) for index, share in enumerate(shares))
    left = total - sum(counts)
    while left > 0 and queue:
        _, index = heapq.heappop(queue)
        if counts[index] < room[index]:
            counts[index] += 1
            left -= 1
            heapq.heappush(queue, (-shares[index] / (counts[index] + 0.5), index))
    return counts


def _fitting(floors: Sequence[int], settings: TaskSetSettings) -> str:
    enough = math.ceil(sum(floors) / (1 - settings.sealed_fraction)) + 1
    return f"size {bisect_left(range(enough), sum(floors), key=lambda size: _open_size(size, settings))}"


def _pooled_values(strata: Sequence[Stratum], small: Sequence[Slice]) -> str:
    counts = Counter(strata[0].attributes[place] for place, _ in small)
    return either((f"the {count} smallest of {name}" for name, count in counts.items()), "and") + " are"


def _require_known_groups(strata: Sequence[Stratum], settings: TaskSetSettings) -> None:
    for group in settings.oversample:
        if not any(is_in(stratum, group) for stratum in strata):
            known = dict.fromkeys(name for stratum in strata for name in stratum.slices)
            hint = suggest(group, known) if known else "List its attribute in task_set.strata."
            raise EvalpipeError(f'task_set.oversample: no stratum or slice of the traffic is "{group}". {hint}')
