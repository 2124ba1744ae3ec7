"""Orders the items that each cell reads, so that its first pairs are a random sample of its traffic.

Think of all the logged requests as shuffled, each with a moment at which it comes up. A stratum's items take its
requests' moments in turn: the core first, then the reserve. A cell reads its strata's items by those moments, and its
sample is random until one of them has run out. All cells go by the same moments, so they share their judgments.
"""

from collections import defaultdict, deque
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import compress

import numpy as np

from evalpipe.conversations.steps import tools_called
from evalpipe.gate.decision import Scope
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Groups, firsts_of, sessions_of
from evalpipe.stats.segments import Flags, Floats, Integers
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import OTHER

_ENDLESS_TRAFFIC = 10**9


@dataclass(frozen=True, slots=True)
class Queue:
    order: Integers
    """The places of its items in `Queues.items`."""
    random: int
    """So many of the first are a random sample. The others serve only a test of the whole queue."""


class Queues:
    def __init__(
        self,
        core: Sequence[Item],
        slices: Mapping[str, Sequence[str]],
        reserve: Sequence[Item] = (),
        requests: Mapping[str, int] | None = None,
        follow_up_ids: Collection[str] = (),
        seed: int = 0,
        with_a_seal: Collection[str] = (),
    ) -> None:
        """`reserve` is in its order within each stratum, and `requests` counts each stratum's traffic.

        `with_a_seal` names the strata that have sealed items, whether those are in the core or not.
        """
        core = sorted(core, key=lambda item: item.item_id)
        strata = {item.stratum for item in core if not item.is_beside_traffic}
        self.items = [*core, *(item for item in reserve if item.stratum in strata)]
        self.is_core = np.arange(len(self.items)) < len(core)
        self._sessions = sessions_of(self.items)
        self.repeated: dict[str, int] = {}
        """By item id, a number that much-repeated core items of like weight share with their copies in the reserve."""
        self.by_stratum: dict[str, Queue] = {}
        self._places = {item.item_id: place for place, item in enumerate(self.items)}
        self._groups, self._slices = Groups(core, slices), slices
        self.sealable_inputs = self._sealable_inputs(core, with_a_seal)
        """For each item, the place of the first with its input, if the seal could have taken that input instead."""
        self._moments, self._runs_out = np.full(len(self.items), np.inf), dict[str, float]()

        members = defaultdict[str, list[int]](list)
        for place, item in enumerate(self.items):
            if not item.is_beside_traffic and item.item_id not in follow_up_ids:
                members[item.stratum].append(place)
        for number, (stratum, places) in enumerate(sorted(members.items())):
            generator, in_core = np.random.default_rng([seed, number]), int(self.is_core[places].sum())
            queue = self.by_stratum[stratum] = self._queue_of(places[:in_core], places[in_core:], generator)
            share = self._groups.traffic[places[:in_core]].sum()
            moments = _moments(queue.random + 1, requests[stratum] if requests else share * _ENDLESS_TRAFFIC, generator)
            self._moments[queue.order[: queue.random]], self._runs_out[stratum] = moments[:-1], moments[-1]

    def places_of(self, items: Iterable[Item]) -> Integers:
        return self.places_of_ids(item.item_id for item in items)

    def places_of_ids(self, item_ids: Iterable[str]) -> Integers:
        return np.array([self._places[item_id] for item_id in item_ids], dtype=np.int64)

    def one_per_session(self, places: Integers) -> Integers:
        """Keep the first of each session's items, in order. Those are independent of each other."""
        return _first_of_each(self._sessions, places)

    def one_per_draw(self, places: Integers) -> Integers:
        """Keep the first of each input too, where the seal has kept other such inputs out of the reserve.

        Further requests with an open input tell nothing more about the sealed ones.
        """
        return _first_of_each(self.sealable_inputs, self.one_per_session(places))

    def up_to_a_gap(self, available: Flags) -> Flags:
        """End each stratum's reserve at its first item that is not available. What lies beyond is no random sample."""
        flags = available.copy()
        for queue in self.by_stratum.values():
            reserve = queue.order[~self.is_core[queue.order]]
            flags[reserve] = np.logical_and.accumulate(available[reserve])
        return flags

    @cached_property
    def by_cell(self) -> dict[tuple[Scope, str | None], Queue]:
        """The queues of the overall cell, and of each group that the core has enough items to gate."""
        queues = {}
        for row, group in enumerate(self._groups.groups):
            if group.weight is not None and self._groups.can_gate[row]:
                strata = self._strata_in(row)
                places = np.concatenate([self.by_stratum[stratum].order for stratum in strata])
                moments = self._moments[places]
                is_random = moments < min(self._runs_out[stratum] for stratum in strata)
                order = np.lexsort((moments, ~is_random & ~self.is_core[places], ~is_random))
                queues[group.scope, group.name] = Queue(places[order], int(is_random.sum()))
        return queues

    @cached_property
    def of_small_groups(self) -> dict[str, Integers]:
        """The items of each group that is too small to gate, and of each value that was pooled into `other`."""
        small = defaultdict[str, list[int]](list)
        names: dict[str, list[str]] = {stratum: [] for stratum in self.by_stratum}
        for row, group in enumerate(self._groups.groups):
            if group.name and not self._groups.can_gate[row]:
                for stratum in self._strata_in(row):
                    names[stratum].append(group.name)
        pooled = {
            stratum: [name.removesuffix(f"={OTHER}") for name in slices if name.endswith(f"={OTHER}")]
            for stratum, slices in self._slices.items()
        }
        for place in np.lexsort((self._moments, ~self.is_core)).tolist():
            if not (item := self.items[place]).is_beside_traffic:
                values = ((name, item.logged_values.get(name, OTHER)) for name in pooled.get(item.stratum, ()))
                for name in [*names[item.stratum], *(f"{name}={value}" for name, value in values if value != OTHER)]:
                    small[name].append(place)
        return {name: np.array(places) for name, places in small.items()}

    @cached_property
    def of_tools(self) -> Integers:
        """The first few steps that call each tool. One that is rare, or never called first, may have no stratum."""
        steps = defaultdict[str, list[int]](list)
        for place, item in enumerate(self.items):
            for name in tools_called(item.reference):
                steps[name].append(place)
        return np.array(sorted({place for places in steps.values() for place in places[:MIN_GROUP_PAIRS]}), np.int64)

    def _sealable_inputs(self, core: Sequence[Item], with_a_seal: Collection[str]) -> Integers:
        """An input with twice the traffic of its stratum's average item is always open."""
        strata, weights = self._groups.stratum, self._groups.traffic
        means = (np.bincount(strata, weights) / np.bincount(strata))[strata]
        heavy = {item.input_digest for item in compress(core, weights >= 2 * means)}
        return firsts_of(
            [
                item.input_digest if item.stratum in with_a_seal and item.input_digest not in heavy else None
                for item in self.items
            ]
        )

    def _strata_in(self, row: int) -> list[str]:
        cells = self._groups.cells
        return sorted({self.items[place].stratum for place in cells.items[cells.rows(row)].tolist()})

    def _queue_of(self, core: list[int], reserve: list[int], generator: np.random.Generator) -> Queue:
        """The core is a sample of inputs, and not of requests. So it is dealt out by weight.

        Its items are sorted into piles of like weight, and each place goes to a pile by that pile's share of traffic. A
        much-repeated input comes up again and again, each time as another request from the end of the reserve. Once
        any pile is used up, the reserve goes on alone.
        """
        weights = self._groups.traffic[core]
        doublings = np.round(np.log2(weights / np.median(weights))).astype(int).tolist()
        piles = {doubling: deque[int]() for doubling in sorted(set(doublings))}
        for index in np.argsort(generator.exponential(size=len(core)) / weights).tolist():
            piles[doublings[index]].append(core[index])
        heavy = {place: doubling for place, doubling in zip(core, doublings, strict=True) if doubling > 0}
        copies = self._copies(heavy, reserve)
        with_copies = set(copies.values())
        self.repeated |= {
            self.items[place].item_id: doubling
            for place, doubling in (heavy | copies).items()
            if doubling in with_copies
        }
        for place in reversed(reserve[-2 * len(core) :]):
            if place in copies:
                piles[copies[place]].append(place)

        order = []
        for doubling in generator.choice(doublings, sum(map(len, piles.values())), p=weights / weights.sum()).tolist():
            order.append(piles[doubling].popleft())
            if not piles[doubling]:
                break
        dealt = set(order)
        untouched = next((index for index, place in enumerate(reserve) if place in dealt), len(reserve))
        others = [place for place in [*core, *reserve[untouched:]] if place not in dealt]
        return Queue(np.array([*order, *reserve[:untouched], *others]), len(order) + untouched)

    def _copies(self, heavy: Mapping[int, int], reserve: Sequence[int]) -> dict[int, int]:
        """Return the pile of each reserve item that shares a heavy item's input, or else its session."""
        by_input = {self.items[place].input_digest: pile for place, pile in heavy.items()} | {None: 0}
        by_session = {self.items[place].session_digest: pile for place, pile in heavy.items()} | {None: 0}
        items = ((place, self.items[place]) for place in (reserve if heavy else ()))
        return {
            place: pile
            for place, item in items
            if (pile := by_input.get(item.input_digest) or by_session.get(item.session_digest))
        }


def _first_of_each(keys: Integers, places: Integers) -> Integers:
    return places[np.sort(np.unique(keys[places], return_index=True)[1])]


def _moments(count: int, requests: float, generator: np.random.Generator) -> Floats:
    """Return the first moments of so many requests, each of which comes up at random. Further ones never come."""
    waiting = requests - np.arange(count)
    return np.where(waiting > 0, generator.exponential(size=count) / np.maximum(waiting, 1), np.inf).cumsum()
