"""Finds the stratum of the set, if any, that stands for each combination of logged values."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalpipe.monitoring.drift.periods import Combination
from evalpipe.tasksets.strata import OTHER


@dataclass(frozen=True)
class Coverage:
    strata: list[str]
    """The strata that have open items. Each is a part of the mix, and a last part holds all other requests."""
    parts: dict[int, int]
    """The number of each combination's part, by the combination's key."""
    unrepresented: Counter[str]
    """The recent requests that no item stands for, counted by the name of their stratum."""
    expected: float
    """The share of steady traffic that would be unrepresented, as any window misses the rarest strata."""


def coverage_of(
    attributes: Sequence[str], open_items: Mapping[str, int], slices: set[str], combinations: Sequence[Combination]
) -> Coverage:
    """Match each combination to a stratum of the set. A pool stands only for the values that it was drawn from."""
    strata = [name for name, count in open_items.items() if count]
    numbers = {name: number for number, name in enumerate(strata)}
    seen = {
        pair
        for combination in combinations
        if combination.then
        for pair in zip(attributes, combination.values, strict=True)
    }
    parts, unrepresented, lone = {}, Counter[str](), 0
    for combination in combinations:
        name = (
            ",".join(_slice(pair, slices, seen) for pair in zip(attributes, combination.values, strict=True)) or "all"
        )
        parts[combination.key] = numbers.get(name, len(strata))
        if name not in numbers and combination.now:
            unrepresented[name] += combination.now
        # Good and Turing's: what was seen once tells how much was not seen at all.
        lone += combination.then if combination.is_lone or name not in numbers else 0
    return Coverage(strata, parts, unrepresented, lone / max(1, sum(combination.then for combination in combinations)))


def _slice(pair: tuple[str, str], slices: set[str], seen: set[tuple[str, str]]) -> str:
    name, pool = "=".join(pair), f"{pair[0]}={OTHER}"
    return pool if name not in slices and pool in slices and pair in seen else name
