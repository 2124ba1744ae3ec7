"""Defines the sets of items that get a cell, and each item's weight in them. The items' order has no effect."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalpipe.gate.decision import Scope
from evalpipe.gate.evidence import Stops
from evalpipe.stats.segments import Flags, Floats, Integers, Segments, share
from evalpipe.tasksets.item import Item

# An item that weighs this many times its stratum's usual one cannot stand for others, nor they for it.
_HEAVY = 2


@dataclass(frozen=True, slots=True)
class Group:
    scope: Scope
    name: str | None = None
    weight: float | None = None


@dataclass(frozen=True, slots=True)
class Coverage:
    """How much of each cell has evidence, and how that evidence is weighted."""

    weights: Floats
    """Each row's weight. The weights sum to 1 in each cell that has evidence, and are 0 where there is none."""
    present: Floats
    total: Floats
    """For each cell, `present` counts the items with evidence, and `total` those that should have it."""
    missing_weight: Floats
    """The share of each cell's weight that has no evidence."""
    skipped: Floats
    """The items that each cell stopped short of, which `total` leaves out."""


class Groups:
    """Overall comes first, then strata and slices from the heaviest down, then the sealed and adversarial subsets."""

    def __init__(
        self, items: Sequence[Item], slices: Mapping[str, Sequence[str]], stakes: Floats | None = None
    ) -> None:
        """Within a cell, an item's weight is multiplied by its stake."""
        self._order = sorted(range(len(items)), key=lambda index: items[index].item_id)
        ordered = [items[index] for index in self._order]
        self.traffic = np.array(traffic_weights(ordered))
        """Each item's share of traffic, in the order of their ids."""
        members = _members(ordered, slices, self.traffic)
        self.groups = list(members)
        self.cells = Segments.of(list(members.values()))

        # The adversarial items are a stratum of their own, in which each weighs the same.
        names = [None if item.subset == "adversarial" else item.stratum for item in ordered]
        numbers = {name: number for number, name in enumerate(dict.fromkeys(names))}
        self.stratum = np.array([numbers[name] for name in names], dtype=np.int64)
        self._weight = np.where([name is None for name in names], 1.0, self.traffic)[:, None]
        if stakes is not None:
            self._weight = self._weight * self.table([stakes])
        self._part = self.cells.spread(np.arange(len(members))) * len(numbers) + self.stratum[self.cells.items]

    def table(self, columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Put arrays that are aligned with the items side by side, in the order of the items' ids."""
        return np.column_stack(list(columns))[self._order]

    def columns(self, table: NDArray[Any]) -> list[NDArray[Any]]:
        """Split a table into arrays that are aligned with the items again."""
        return list(table[np.argsort(self._order)].T)

    @cached_property
    def usual(self) -> Floats:
        """The median weight in each item's stratum, in the order of the items' ids."""
        medians = [np.median(self._weight[self.stratum == number, 0]) for number in range(self.stratum.max() + 1)]
        return np.array(medians)[self.stratum]

    @property
    def heavy(self) -> Flags:
        return self._weight[:, 0] > _HEAVY * self.usual

    def stopped(self, skipped: Flags) -> list[Stops]:
        """Return the cells that stopped in each dimension, given the rows that were skipped."""
        stops: list[dict[tuple[Scope, str | None], Flags]] = [{} for _ in skipped.T]
        order = np.array(self._order)
        for row, column in np.argwhere(self.cells.sum(skipped)).tolist():
            rows, group = self.cells.rows(row), self.groups[row]
            flags = stops[column][group.scope, group.name] = np.zeros(len(order), dtype=np.bool_)
            flags[order[self.cells.items[rows]]] = skipped[rows, column]
        return list(stops)

    def skipped(self, stopped: Sequence[Stops]) -> Flags | None:
        """Return the rows that the stopped cells skipped, or None if no cell has stopped."""
        if not any(stopped):
            return None
        skipped, order = np.zeros((len(self.cells.items), len(stopped)), dtype=np.bool_), np.array(self._order)
        for (row, group), (column, stops) in product(enumerate(self.groups), enumerate(stopped)):
            if (flags := stops.get((group.scope, group.name))) is not None:
                rows = self.cells.rows(row)
                skipped[rows, column] = flags[order[self.cells.items[rows]]]
        return skipped

    def mean_stakes(self, applicable: Flags) -> Floats:
        """Return each cell's mean stake, over the traffic of its applicable items."""
        staked, plain = ((weights * applicable)[self.cells.items] for weights in (self._weight, self.traffic[:, None]))
        return share(self.cells.sum(staked), self.cells.sum(plain))

    def coverage(self, present: Flags, applicable: Flags, skipped: Flags | None = None) -> Coverage:
        """The items with evidence carry their whole stratum's weight, so a gap in one stratum does not shrink it.

        `skipped` is by row. The weight of those items goes to the others of their stratum that are not heavy.
        """
        cells, rows, whole = self.cells, self.cells.items, self._weight * applicable
        due, asked = whole[rows], applicable[rows] if skipped is None else applicable[rows] & ~skipped
        if skipped is not None:
            ordinary = due * ~self.heavy[rows, None]
            kept = ordinary * asked
            due = due - ordinary + _totals_by(self._part, ordinary) * share(kept, _totals_by(self._part, kept))
        held = due * present[rows]
        weights = _totals_by(self.stratum, whole)[rows] * share(held, _totals_by(self._part, held))
        return Coverage(
            weights=share(weights, cells.spread(cells.sum(weights))),
            present=cells.sum(present[rows] & asked),
            total=cells.sum(asked),
            missing_weight=share(cells.sum(due - held), cells.sum(due)),
            skipped=cells.sum(applicable[rows] & ~asked),
        )


def traffic_weights(items: Sequence[Item]) -> list[float]:
    """Return each item's share of traffic: by release weight if any is sealed, and 0 for an adversarial item."""
    release = any(item.subset == "sealed" for item in items)
    weights = []
    for item in items:
        weight = item.release_weight if release else item.weight
        if item.subset == "adversarial":
            weight = 0.0
        elif weight is None or not 0 < weight < np.inf:
            raise ValueError(f"item {item.item_id} has the weight {weight}, and needs a positive one")
        weights.append(weight)
    total = sum(weights) or 1
    return [weight / total for weight in weights]


def _members(items: Sequence[Item], slices: Mapping[str, Sequence[str]], traffic: Floats) -> dict[Group, list[int]]:
    strata, sliced, subsets = (defaultdict[str, list[int]](list) for _ in range(3))
    for index, item in enumerate(items):
        subsets[item.subset].append(index)
        if item.subset != "adversarial":
            strata[item.stratum].append(index)
    for stratum, indices in strata.items():
        for name in set(slices.get(stratum, ())) - strata.keys():
            sliced[name] += indices

    weighted = sorted(subsets["rotating"] + subsets["sealed"])
    members = {Group("overall", weight=1.0): weighted}
    scopes: dict[Scope, dict[str, list[int]]] = {"stratum": strata, "slice": sliced}
    for scope, named in scopes.items():
        # A group that holds every item is the overall cell again.
        weights = {
            name: float(traffic[in_group].sum()) for name, in_group in named.items() if len(in_group) < len(weighted)
        }
        for name in sorted(weights, key=lambda name: (-round(weights[name], 9), name)):
            members[Group(scope, name, weights[name])] = named[name]
    members[Group("sealed")] = subsets["sealed"]
    members[Group("adversarial")] = subsets["adversarial"]
    return {group: indices for group, indices in members.items() if indices}


def _totals_by(keys: Integers, values: Floats) -> Floats:
    """Return, on each row, the column totals of all the rows that have its key."""
    return np.column_stack([np.bincount(keys, column)[keys] for column in values.T])
