"""Decides which items the next version keeps, and how many it draws. The first version is a rotation of nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, replace

from evalpipe.config.tables import TaskSetSettings
from evalpipe.identity import digest
from evalpipe.tasksets.allocation import Quota, apportion
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Candidate
from evalpipe.tasksets.sampling import Pick
from evalpipe.tasksets.strata import Stratum, Values

Repeats = Mapping[tuple[Values, int], int]
"""The number of requests in the window, by logged values and variant."""
Variants = Mapping[str, int]
"""The variant that each item stands for, by the item's id."""


@dataclass(frozen=True, slots=True)
class Held:
    """An item of the last version, placed in today's strata."""

    item: Item
    variant: int
    stratum: int
    requests: int

    @property
    def pick(self) -> Pick:
        is_sealed = self.item.subset == "sealed"
        return Pick(None, self.variant, self.stratum, is_sealed, [max(1, self.requests)], band=self.item.band)


@dataclass(frozen=True)
class Rotation:
    kept: list[Held]
    due: list[Held]
    """These items are to be retired, the oldest first."""
    wanted: list[Quota]
    """These quotas are left to draw."""
    unsealed: Set[int]
    """Sealed, these inputs would be missing from every open score, as they have come to dominate a stratum."""

    def eligible(
        self, ranked: Sequence[Sequence[Candidate]], ever: Sequence[Item], variants: Variants
    ) -> list[list[Candidate]]:
        """Drop the variants that the set holds or has retired.

        A retired one comes back only if the traffic would be misread without it: an open one that is repeated in the
        window, or a sealed one that has come to dominate its stratum.
        """
        once = {variants[item.item_id] for item in ever}
        once_sealed = {item.input_digest for item in ever if item.subset == "sealed"} - set(self.unsealed)
        held = {(last.stratum, last.variant) for last in (*self.kept, *self.due)}
        return [
            [
                candidate
                for candidate in candidates
                if (index, candidate.variant) not in held
                and (candidate.variant not in once or candidate.requests > 1)
                and candidate.input_digest not in once_sealed
            ]
            for index, candidates in enumerate(ranked)
        ]

    def reprieved(self, picks: Sequence[Pick]) -> list[Held]:
        """Return the items that stay because the window holds nothing to replace them, the youngest first."""
        short = Counter({(index, False): quota.open for index, quota in enumerate(self.wanted)})
        short.update({(index, True): quota.sealed for index, quota in enumerate(self.wanted)})
        short.subtract((pick.stratum, pick.sealed) for pick in picks)
        staying = []
        for held in reversed(self.due):
            if short[place := (held.stratum, held.item.subset == "sealed")] > 0:
                short[place] -= 1
                staying.append(held)
        return staying


def values_of(item: Item, settings: TaskSetSettings) -> Values | None:
    """Return the item's values for the strata, or None if it was frozen without one of their attributes."""
    if set(settings.strata) <= item.logged_values.keys():
        return tuple(item.logged_values[name] for name in settings.strata)
    return None


def with_held(
    strata: Sequence[Stratum], items: Sequence[Item], variants: Variants, repeats: Repeats, settings: TaskSetSettings
) -> list[Stratum]:
    """Give each stratum room for those of its items whose variants have left the window."""
    places = ((values_of(item, settings), variants[item.item_id]) for item in items)
    gone = Counter(values for values, variant in places if (values, variant) not in repeats)
    return [replace(stratum, distinct=stratum.distinct + gone[stratum.values]) for stratum in strata]


def rotate(
    items: Sequence[Item],
    variants: Variants,
    quotas: Sequence[Quota],
    repeats: Repeats,
    unsealed: Set[int],
    settings: TaskSetSettings,
) -> Rotation:
    """Choose the items to keep. One with no stratum in today's traffic goes, and counts towards `rotate_fraction`."""
    stratum_of = {member: index for index, quota in enumerate(quotas) for member in quota.stratum.members}
    requests: Counter[tuple[int, int]] = Counter()
    for (member, variant), count in repeats.items():
        requests[stratum_of[member], variant] += count

    kept, due, wanted = [], [], []
    for subset in ("rotating", "sealed"):
        in_subset = [item for item in items if item.subset == subset]
        placed = [
            Held(item, variants[item.item_id], index, requests[index, variants[item.item_id]])
            for item in in_subset
            if (values := values_of(item, settings)) is not None and (index := stratum_of.get(values)) is not None
        ]
        if subset == "sealed":
            placed = [held for held in placed if held.item.input_digest not in unsealed]
        staying = len(in_subset) - round(len(in_subset) * settings.rotate_fraction)
        side = _Side(placed, quotas, sealed=subset == "sealed", seed=settings.seed)
        side.retire_down_to(staying)
        side.make_room_for_minimums()
        kept += side.kept
        due += side.due
        wanted.append(side.wanted())
    return Rotation(
        kept,
        due,
        [replace(quota, open=opened, sealed=sealed) for quota, opened, sealed in zip(quotas, *wanted, strict=True)],
        unsealed,
    )


def dominates(requests: int, quota: Quota) -> bool:
    """Tell whether an input stands for twice the traffic of its stratum's average item. No other can replace it."""
    return requests > 1 and requests * quota.open >= 2 * quota.stratum.requests


class _Side:
    """The items on one side of the seal, by stratum, with the next to retire last."""

    def __init__(self, items: Sequence[Held], quotas: Sequence[Quota], *, sealed: bool, seed: int) -> None:
        self.due: list[Held] = []
        self._quotas = quotas
        self._ideal = [quota.sealed if sealed else quota.open for quota in quotas]
        self._least = [0 if sealed else quota.least for quota in quotas]
        self._held: list[list[Held]] = [[] for _ in quotas]
        for held in sorted(
            items, key=lambda held: (not self._stays(held), -_entry_version(held), digest(seed, held.item.item_id))
        ):
            self._held[held.stratum].append(held)

    @property
    def kept(self) -> list[Held]:
        return [held for stratum in self._held for held in stratum]

    def retire_down_to(self, count: int) -> None:
        """The oldest go first, and among those of one age, those of the strata that are the most over their quota."""
        for _ in range(len(self.kept) - count):
            if strata := self._retiring(range(len(self._held))):
                self._retire(
                    min(strata, key=lambda index: (_entry_version(self._held[index][-1]), -self._fullness(index)))
                )

    def make_room_for_minimums(self) -> None:
        while sum(self._floors()) > sum(self._ideal):
            strata = self._retiring([index for index, held in enumerate(self._held) if len(held) > self._least[index]])
            if not strata:
                return
            self._retire(max(strata, key=self._fullness))

    def wanted(self) -> list[int]:
        floors = self._floors()
        counts = apportion(sum(self._ideal), self._ideal, floors, list(map(max, floors, self._ideal)))
        return [count - len(held) for count, held in zip(counts, self._held, strict=True)]

    def _stays(self, held: Held) -> bool:
        return dominates(held.requests, self._quotas[held.stratum])

    def _retiring(self, strata: Sequence[int]) -> list[int]:
        return [index for index in strata if self._held[index] and not self._stays(self._held[index][-1])]

    def _retire(self, stratum: int) -> None:
        self.due.append(self._held[stratum].pop())

    def _fullness(self, stratum: int) -> float:
        return (len(self._held[stratum]) - 0.5) / (self._ideal[stratum] + 1e-9)

    def _floors(self) -> list[int]:
        return [max(least, len(held)) for least, held in zip(self._least, self._held, strict=True)]


def _entry_version(held: Held) -> int:
    """Return the number of the version in which the item entered the set."""
    return int(held.item.since_version[1:])
