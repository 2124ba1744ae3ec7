"""Which stratum of the set stands for each combination of logged values, if any does."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalpipe.monitoring.drift.periods import Member
from evalpipe.tasksets.strata import OTHER


@dataclass(frozen=True)
class Coverage:
    strata: list[str]
    """Those with open items. Each is a part of the mix, and the last part is what none of them stands for."""
    parts: dict[int, int]
    """By a member's key."""
    unrepresented: Counter[str]
    """Recent requests, by the name of their stratum."""
    expected: float
    """The share of steady traffic that would be unrepresented, as any window misses the rarest strata."""


def coverage_of(
    attributes: Sequence[str], open_items: Mapping[str, int], slices: set[str], members: Sequence[Member]
) -> Coverage:
    """`open_items` and `slices` are the set's. A pool stands only for the values that it was drawn from."""
    strata = [name for name, count in open_items.items() if count]
    numbers = {name: number for number, name in enumerate(strata)}
    seen = {pair for member in members if member.then for pair in zip(attributes, member.values, strict=True)}
    parts, unrepresented, lone = {}, Counter[str](), 0
    for member in members:
        name = ",".join(_slice(pair, slices, seen) for pair in zip(attributes, member.values, strict=True)) or "all"
        parts[member.key] = numbers.get(name, len(strata))
        if name not in numbers and member.now:
            unrepresented[name] += member.now
        # Good and Turing's: what was seen once tells how much was not seen at all.
        lone += member.then if member.is_lone or name not in numbers else 0
    return Coverage(strata, parts, unrepresented, lone / max(1, sum(member.then for member in members)))


def _slice(pair: tuple[str, str], slices: set[str], seen: set[tuple[str, str]]) -> str:
    own, pool = "=".join(pair), f"{pair[0]}={OTHER}"
    return pool if own not in slices and pool in slices and pair in seen else own
