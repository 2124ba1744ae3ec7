"""Defines the sets of items that get a cell, and each item's weight in them. The items' order has no effect."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from evalpipe.gate.decision import Scope
from evalpipe.stats.segments import Flags, Floats, Integers, Segments, share
from evalpipe.tasksets.item import Item

MIN_GROUP_PAIRS = 10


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


class Groups:
    """Overall comes first, then strata and slices from the heaviest down, then the sealed and adversarial subsets."""

    def __init__(
        self,
        items: Sequence[Item],
        slices: Mapping[str, Sequence[str]],
        stakes: Floats | None = None,
        repeated: Mapping[str, int] | None = None,
        *,
        overall_only: bool = False,
    ) -> None:
        """Within a cell, an item's weight is multiplied by its stake. `repeated` is that of the queues."""
        self._order = sorted(range(len(items)), key=lambda index: items[index].item_id)
        ordered = [items[index] for index in self._order]
        # The adversarial items are a stratum of their own, in which each weighs the same. So are the cases.
        names = [(item.subset,) if item.is_beside_traffic else item.stratum for item in ordered]
        self.stratum = _numbered(names)
        # The reserve has no request with a sealed input. So it cannot stand in for one that is repeated.
        apart = [item.subset == "sealed" and item.band > 0 for item in ordered]
        piles = [(repeated or {}).get(item.item_id) for item in ordered]
        self._alike = _numbered(list(zip(names, piles, apart, strict=True)))
        is_core = np.array([item.subset != "reserve" for item in ordered], dtype=np.bool_)
        self.traffic = _shared_with_reserve(ordered, is_core, self._alike)
        """Each item's share of traffic, in the order of their ids."""
        members = _members(ordered, slices, self.traffic)
        members = dict(list(members.items())[:1]) if overall_only else members
        self.groups = list(members)
        self.cells = Segments.of(list(members.values()), sessions_of(ordered))
        self.can_gate = np.array(
            [group.scope == "overall" or is_core[inside].sum() >= MIN_GROUP_PAIRS for group, inside in members.items()],
            dtype=np.bool_,
        )
        """Whether the core has enough of a group's items to gate it."""
        self._weight = np.where([item.is_beside_traffic for item in ordered], 1.0, self.traffic)[:, None]
        if stakes is not None:
            self._weight = self._weight * self.table([stakes])
        self._part = self.cells.spread(np.arange(len(members))) * len(ordered) + self.stratum[self.cells.items]

    def table(self, columns: Iterable[NDArray[Any]]) -> NDArray[Any]:
        """Put arrays that are aligned with the items side by side, in the order of the items' ids."""
        return np.column_stack(list(columns))[self._order]

    def columns(self, table: NDArray[Any]) -> list[NDArray[Any]]:
        """Split a table into arrays that are aligned with the items again."""
        return list(table[np.argsort(self._order)].T)

    def mean_stakes(self, applicable: Flags) -> Floats:
        """Return each cell's mean stake, over the traffic of its applicable items."""
        staked, plain = ((weights * applicable)[self.cells.items] for weights in (self._weight, self.traffic[:, None]))
        return share(self.cells.sum(staked), self.cells.sum(plain))

    def coverage(self, present: Flags, applicable: Flags, asked: Flags | None = None) -> Coverage:
        """The items with evidence carry their whole stratum's weight, so a gap in one stratum does not shrink it.

        The weight of an item that was not `asked` for goes to those that were, and that stand for the same traffic.
        """
        asked = applicable if asked is None else asked
        cells, rows, whole = self.cells, self.cells.items, self._weight * applicable
        due = (whole * asked * share(_totals_by(self._alike, whole), _totals_by(self._alike, whole * asked)))[rows]
        held = due * present[rows]
        weights = _totals_by(self.stratum, whole)[rows] * share(held, _totals_by(self._part, held))
        return Coverage(
            weights=share(weights, cells.spread(cells.sum(weights))),
            present=cells.sum(present[rows]),
            total=cells.sum(asked[rows]),
            missing_weight=share(cells.sum(due - held), cells.sum(due)),
        )


def sessions_of(items: Sequence[Item]) -> Integers:
    return firsts_of([item.session_digest for item in items])


def firsts_of(keys: Sequence[int | None]) -> Integers:
    """Return, for each key, the place at which it first occurs. None is like no other.

    >>> firsts_of([7, None, 7, None]).tolist()
    [0, 1, 0, 3]
    """
    firsts: dict[int, int] = {}
    places = [place if key is None else firsts.setdefault(key, place) for place, key in enumerate(keys)]
    return np.array(places, dtype=np.int64)


def traffic_weights(items: Sequence[Item]) -> list[float]:
    """Return each item's share of traffic: by release weight if any is sealed, and 0 for one that stands for none."""
    release = any(item.subset == "sealed" for item in items)
    weights = []
    for item in items:
        weight = item.release_weight if release else item.weight
        if item.is_beside_traffic:
            weight = 0.0
        elif weight is None or not 0 < weight < np.inf:
            raise ValueError(f"item {item.item_id} has the weight {weight}, and needs a positive one")
        weights.append(weight)
    total = sum(weights) or 1
    return [weight / total for weight in weights]


def _shared_with_reserve(items: Sequence[Item], is_core: Flags, alike: Integers) -> Floats:
    """Return each item's share of traffic. A reserve item shares that of the core items with its number in `alike`."""
    weights = np.zeros(len(items))
    weights[is_core] = traffic_weights([item for item in items if item.subset != "reserve"])
    if is_core.all():
        return weights

    def total(values: NDArray[Any]) -> Floats:
        return _totals_by(alike, values[:, None])[:, 0]

    raw = np.where(is_core, weights, share(total(weights), total(is_core)))
    return raw * share(total(weights), total(raw))


def _numbered(keys: Sequence[object]) -> Integers:
    numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
    return np.array([numbers[key] for key in keys], dtype=np.int64)


def _members(items: Sequence[Item], slices: Mapping[str, Sequence[str]], traffic: Floats) -> dict[Group, list[int]]:
    """A stratum that has another among its slices is a part of that one which was drawn apart, and gets no cell."""
    strata, sliced, subsets = (defaultdict[str, list[int]](list) for _ in range(3))
    for index, item in enumerate(items):
        subsets[item.subset].append(index)
        if not item.is_beside_traffic:
            strata[item.stratum].append(index)
    for stratum, indices in strata.items():
        for name in set(slices.get(stratum, ())) - strata.keys():
            sliced[name] += indices
    for part in list(strata):
        for whole in (set(slices.get(part, ())) - {part}) & strata.keys():
            strata[whole] += strata.pop(part)

    weighted = sorted(subsets["rotating"] + subsets["sealed"] + subsets["reserve"])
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
    members[Group("cases")] = subsets["case"]
    return {group: indices for group, indices in members.items() if indices}


def _totals_by(keys: Integers, values: Floats) -> Floats:
    """Return, on each row, the column totals of all the rows that have its key."""
    return np.column_stack([np.bincount(keys, column)[keys] for column in values.T])
