"""Which items the next version keeps, and how many it draws. The first version is a rotation of nothing."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalpipe.config.tables import TaskSetSettings
from evalpipe.identity import digest
from evalpipe.tasksets.allocation import Quota, apportion
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Candidate
from evalpipe.tasksets.sampling import Pick
from evalpipe.tasksets.strata import Stratum, Values

Repeats = Mapping[tuple[Values, int], int]
"""The window's requests with an input, by logged values and input digest."""


@dataclass(frozen=True, slots=True)
class Held:
    """An item of the last version, placed in today's strata."""

    item: Item
    stratum: int
    requests: int

    @property
    def pick(self) -> Pick:
        return Pick(None, self.stratum, self.item.subset == "sealed", [max(1, self.requests)], band=self.item.band)


@dataclass(frozen=True)
class Rotation:
    kept: list[Held]
    due: list[Held]
    """To be retired, the oldest first."""
    wanted: list[Quota]
    """What is left to draw."""

    def eligible(
        self, ranked: Sequence[Sequence[Candidate]], quotas: Sequence[Quota], ever: Sequence[Item]
    ) -> list[list[Candidate]]:
        """Without the inputs that the set holds. A retired one comes back only if traffic would be misread without it.

        That is an open one that is repeated in the window, or a sealed one that has come to dominate.
        """
        once = {item.input_digest for item in ever}
        once_sealed = {item.input_digest for item in ever if item.subset == "sealed"}
        held = {(one.stratum, one.item.input_digest) for one in (*self.kept, *self.due)}
        return [
            [
                one
                for one in candidates
                if (index, one.input_digest) not in held
                and (one.input_digest not in once or one.requests > 1)
                and (one.input_digest not in once_sealed or dominates(one.requests, quotas[index]))
            ]
            for index, candidates in enumerate(ranked)
        ]

    def reprieved(self, picks: Sequence[Pick]) -> list[Held]:
        """The items that stay because the window holds nothing to replace them, the youngest first."""
        short = Counter({(index, False): quota.open for index, quota in enumerate(self.wanted)})
        short.update({(index, True): quota.sealed for index, quota in enumerate(self.wanted)})
        short.subtract((pick.stratum, pick.sealed) for pick in picks)
        staying = []
        for one in reversed(self.due):
            if short[place := (one.stratum, one.item.subset == "sealed")] > 0:
                short[place] -= 1
                staying.append(one)
        return staying


def values_of(item: Item, settings: TaskSetSettings) -> Values | None:
    """None if the set is now stratified by something that the item was not frozen with."""
    if set(settings.strata) <= item.logged_values.keys():
        return tuple(item.logged_values[name] for name in settings.strata)
    return None


def with_held(
    strata: Sequence[Stratum], items: Sequence[Item], repeats: Repeats, settings: TaskSetSettings
) -> list[Stratum]:
    """The strata, each with room for its items whose inputs have left the window."""
    places = ((values_of(item, settings), item.input_digest) for item in items)
    gone = Counter(values for values, input_digest in places if (values, input_digest) not in repeats)
    return [replace(stratum, distinct=stratum.distinct + gone[stratum.values]) for stratum in strata]


def rotate(items: Sequence[Item], quotas: Sequence[Quota], repeats: Repeats, settings: TaskSetSettings) -> Rotation:
    """An item with no stratum in today's traffic is dropped, and counts towards `rotate_fraction`."""
    stratum_of = {member: index for index, quota in enumerate(quotas) for member in quota.stratum.members}
    requests: Counter[tuple[int, int | None]] = Counter()
    for (member, input_digest), count in repeats.items():
        requests[stratum_of[member], input_digest] += count

    kept, due, wanted = [], [], []
    for subset in ("rotating", "sealed"):
        own = [item for item in items if item.subset == subset]
        held = [
            Held(item, index, requests[index, item.input_digest])
            for item in own
            if (values := values_of(item, settings)) is not None and (index := stratum_of.get(values)) is not None
        ]
        if subset == "sealed":
            # Sealed, an input that has come to dominate its stratum would be missing from every open score.
            heavy = {one.item.input_digest for one in held if dominates(one.requests, quotas[one.stratum])}
            held = [one for one in held if one.item.input_digest not in heavy]
        staying = len(own) - round(len(own) * settings.rotate_fraction)
        side = _Side(held, quotas, sealed=subset == "sealed", seed=settings.seed)
        side.retire_down_to(staying)
        side.make_room_for_minimums()
        kept += side.kept
        due += side.due
        wanted.append(side.wanted())
    return Rotation(kept, due, [replace(one, open=a, sealed=b) for one, a, b in zip(quotas, *wanted, strict=True)])


def dominates(requests: int, quota: Quota) -> bool:
    """Whether an input stands for twice the traffic of the stratum's average item, so that no other can stand in."""
    return requests > 1 and requests * quota.open >= 2 * quota.stratum.requests


class _Side:
    """The items on one side of the seal, by stratum, with the next to retire last."""

    def __init__(self, held: Sequence[Held], quotas: Sequence[Quota], *, sealed: bool, seed: int) -> None:
        self.due: list[Held] = []
        self._quotas = quotas
        self._ideal = [quota.sealed if sealed else quota.open for quota in quotas]
        self._least = [0 if sealed else quota.least for quota in quotas]
        self._held: list[list[Held]] = [[] for _ in quotas]
        for one in sorted(held, key=lambda one: (not self._stays(one), -_age(one), digest(seed, one.item.item_id))):
            self._held[one.stratum].append(one)

    @property
    def kept(self) -> list[Held]:
        return [one for held in self._held for one in held]

    def retire_down_to(self, count: int) -> None:
        """The oldest go first, and among those of one age, those of the strata that are the most over their quota."""
        for _ in range(len(self.kept) - count):
            if strata := self._retiring(range(len(self._held))):
                self._retire(min(strata, key=lambda index: (_age(self._held[index][-1]), -self._fullness(index))))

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

    def _stays(self, one: Held) -> bool:
        return dominates(one.requests, self._quotas[one.stratum])

    def _retiring(self, strata: Sequence[int]) -> list[int]:
        return [index for index in strata if self._held[index] and not self._stays(self._held[index][-1])]

    def _retire(self, stratum: int) -> None:
        self.due.append(self._held[stratum].pop())

    def _fullness(self, stratum: int) -> float:
        return (len(self._held[stratum]) - 0.5) / (self._ideal[stratum] + 1e-9)

    def _floors(self) -> list[int]:
        return [max(least, len(held)) for least, held in zip(self._least, self._held, strict=True)]


def _age(one: Held) -> int:
    """The number of the version that it entered: the lower, the older."""
    return int(one.item.since_version[1:])
