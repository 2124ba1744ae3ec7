"""Finds the fewest items, and their allocation to strata, that let the gate detect the wanted drops.

A design is tried as the settings that would be pasted: through the real allocation, and the gate's own model of power.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.config.tables import TaskSetSettings
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.fixed_size import gated_families
from evalpipe.gate.groups import MIN_GROUP_PAIRS, Groups
from evalpipe.gate.power import Noise, Wanted
from evalpipe.stats.detection import sensitivity
from evalpipe.stats.priority import priority_weights
from evalpipe.stats.segments import Flags, Floats, Integers, share
from evalpipe.stats.signflip import critical_z
from evalpipe.tasksets.allocation import allocate
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import OTHER, Stratum, factor

MOST_ITEMS = 20_000
# A stratum's noise is measured on few items. Settings are fitted to it only where that saves more than chance would.
_WORTH_FITTING = 0.85
_STEP = 1.1

Name = tuple[str | None, int]
"""A cell is named by its group, or None for overall, and its dimension's column."""


@dataclass(frozen=True, slots=True)
class Design:
    settings: TaskSetSettings
    open_items: dict[str, int]
    """The number of open items in each stratum."""
    pairs: list[int]
    """For each dimension, the open items that it would apply to."""
    covers_strata: bool
    """Whether it is sized for the strata too, and not only for the slices."""
    out_of_reach: list[Name]
    """The cells that neither the logged requests nor MOST_ITEMS are enough for."""


def cheapest(noise: Noise, strata: Sequence[Stratum], settings: TaskSetSettings, wanted: Wanted) -> Design:
    """Search for the cheapest design, starting from the present set's strata and settings."""
    search = _Search(noise, strata, settings, wanted)
    best = search.for_strata() if search.covers_strata else search.for_slices()
    counts = search.counts(best)
    pairs = np.ceil(search.applies * counts[:, None]).sum(axis=0).astype(int).tolist()
    by_stratum = {stratum.name: int(count) for stratum, count in zip(strata, counts, strict=True)}
    return Design(best, by_stratum, pairs, search.covers_strata, sorted(search.short(counts), key=str))


@dataclass(frozen=True)
class _Search:
    """Arrays have a row for each stratum, and perhaps a column for each dimension."""

    noise: Noise
    strata: Sequence[Stratum]
    settings: TaskSetSettings
    wanted: Wanted

    @cached_property
    def weights(self) -> Floats:
        requests = np.array([stratum.requests for stratum in self.strata], dtype=np.float64)
        return share(requests, requests.sum())

    @cached_property
    def most(self) -> Integers:
        room = [math.ceil(stratum.distinct * (1 - self.settings.sealed_fraction)) for stratum in self.strata]
        return np.array(np.minimum(room, MOST_ITEMS * np.maximum(self.weights, 1 / len(room))), np.int64)

    @cached_property
    def _rows(self) -> list[int]:
        """Each stratum's cell in the present set. One that has none is taken to be like the whole."""
        rows = {group.name: row for row, group in enumerate(self.noise.groups.groups) if group.scope == "stratum"}
        return [rows.get(stratum.name, 0) for stratum in self.strata]

    @cached_property
    def applies(self) -> Floats:
        """The share of its items that a dimension applies to."""
        return share(self.noise.coverage.total, self.noise.groups.cells.sizes[:, None].astype(np.float64))[self._rows]

    @cached_property
    def _repeated(self) -> list[list[float]]:
        """The shares of its traffic that single inputs carry. They keep them, however many others are drawn."""
        groups = self.noise.groups
        members = (groups.traffic[groups.cells.items[groups.cells.rows(row)]] for row in self._rows)
        return [(weights[weights > 2 * np.median(weights)] / weights.sum()).tolist() for weights in members]

    @cached_property
    def _hopeless(self) -> set[Name]:
        return self.short(self.most)

    @cached_property
    def covers_strata(self) -> bool:
        """Crossed strata that are too small to gate now are left to their slices, as in the allocation."""
        sizes = self.noise.groups.cells.sizes[self._rows]
        return len(self.strata[0].attributes) < 2 or bool((sizes >= np.minimum(MIN_GROUP_PAIRS, self.most)).all())

    def for_strata(self) -> TaskSetSettings:
        def sized(least: int, oversample: Mapping[str, float]) -> TaskSetSettings:
            return self._sized(least, oversample, sum(min(least, stratum.distinct) for stratum in self.strata))

        needs = self._needs()
        plain = sized(int(needs.max()), {})
        # `other` is no value in the logs, so it cannot be oversampled.
        if len(self.strata) == 1 or any(OTHER in stratum.values for stratum in self.strata):
            return plain
        fitted = sized(int(needs.min()), self._oversample(needs))
        return fitted if fitted.size < _WORTH_FITTING * plain.size else plain

    def for_slices(self) -> TaskSetSettings:
        """Whichever slices fall short are oversampled a little more, until none does.

        A high `min_per_group` would cost more: it fills the strata in which two rare values meet, which weigh little.
        """
        total, oversample = float(len(self.strata)), defaultdict[str, float](lambda: 1.0)
        while total < MOST_ITEMS and max(oversample.values(), default=1) < MOST_ITEMS:
            shares = self.weights * [factor(stratum, oversample) for stratum in self.strata]
            counts = np.clip(np.round(total * shares), 1, self.most).astype(np.int64)
            short = {group for group, _ in self.short(counts) - self._hopeless}
            if not short:
                break
            if any(group is None or group.endswith(f"={OTHER}") for group in short):
                total *= _STEP
            else:
                oversample.update({group: oversample[group] * _STEP for group in short if group})
        fitted = {group: _rounded(times) for group, times in sorted(oversample.items())}
        slices = max(len(set(values)) for values in zip(*(stratum.values for stratum in self.strata), strict=True))
        return self._sized(MIN_GROUP_PAIRS, fitted, max(MIN_GROUP_PAIRS * slices, len(self.strata)))

    def _needs(self) -> Integers:
        """Return the open items that each stratum needs for its own cells."""

        def enough(counts: Integers) -> Flags:
            short = {group for group, _ in self.short(counts) - self._hopeless}
            return np.array([stratum.name not in short for stratum in self.strata])

        return _least(np.minimum(MIN_GROUP_PAIRS, self.most), self.most, enough)

    def _oversample(self, needs: Integers) -> dict[str, float]:
        """Beyond its own need, a stratum gets items in proportion to its weight and its noise (Neyman, 1934)."""
        shares = self.weights * np.sqrt(self.noise.by_cell[self._rows].mean(axis=1))

        def counts(total: int) -> Integers:
            return np.array(np.clip(np.ceil(total * shares / shares.sum()), needs, self.most), np.int64)

        factors = counts(self._fewest(1, counts)) / self.weights
        rounded = {
            stratum.name: _rounded(times) for stratum, times in zip(self.strata, factors / factors.min(), strict=True)
        }
        return {name: times for name, times in rounded.items() if times > 1}

    def _sized(self, least: int, oversample: Mapping[str, float], open_items: int) -> TaskSetSettings:
        def settings(size: int) -> TaskSetSettings:
            return self.settings.model_copy(update={"size": size, "min_per_group": least, "oversample": oversample})

        fitting = math.ceil(open_items / (1 - self.settings.sealed_fraction))
        return settings(self._fewest(fitting, lambda size: self.counts(settings(size))))

    def counts(self, settings: TaskSetSettings) -> Integers:
        by_stratum = {quota.stratum.name: quota.open for quota in allocate(self.strata, settings).quotas}
        # Settings that would pool the present groups away detect nothing in them.
        return np.array(
            [by_stratum[stratum.name] if len(by_stratum) == len(self.strata) else 1 for stratum in self.strata]
        )

    def _fewest(self, start: int, counts: Callable[[int], Integers]) -> int:
        def enough(totals: Integers) -> Flags:
            return np.array([self.short(counts(int(totals[0]))) <= self._hopeless])

        limit = max(start, math.ceil(self.most.sum() / (1 - self.settings.sealed_fraction)))
        return int(_least(np.array([start]), np.array([limit]), enough)[0])

    def short(self, counts: Integers) -> set[Name]:
        """Return the cells that would not detect the wanted drop, with so many open items in each stratum."""
        groups, stratum, applicable = self._drawn(counts)
        cells, coverage = groups.cells, groups.coverage(applicable, applicable)
        squares = coverage.weights**2
        noise = share(cells.sum(squares * self.noise.by_cell[self._rows][stratum[cells.items]]), cells.sum(squares))
        short = coverage.present > 0
        for overall, (members, level) in gated_families(groups, coverage).items():
            critical = critical_z(level, int(members.sum()))
            able = sensitivity(coverage.weights, cells, members, noise, self.noise.step, critical, level)
            short[members] = able.detectable(tolerated=0) > self.wanted.drop(overall)
        short[0] |= (coverage.present[0] > 0) & (coverage.present[0] < MIN_PAIRS)
        short[[group.scope == "stratum" and not self.covers_strata for group in groups.groups]] = False
        return {(groups.groups[row].name, column) for row, column in np.argwhere(short).tolist()}

    def _drawn(self, counts: Integers) -> tuple[Groups, Integers, Flags]:
        """Return stand-ins for the items, each one's stratum, and where the dimensions apply."""
        items: list[Item] = []
        for stratum, count, weight, repeated in zip(self.strata, counts, self.weights, self._repeated, strict=True):
            for part in priority_weights([*repeated[: count - 1], *[0] * count][:count], 1):
                items.append(Item(f"{len(items):09}", "", stratum=stratum.name, weight=weight * part))
        numbers = np.repeat(np.arange(len(counts)), counts)
        places = np.concatenate([np.arange(count) / count for count in counts])
        slices = {stratum.name: stratum.slices for stratum in self.strata}
        return Groups(items, slices), numbers, places[:, None] < self.applies[numbers]


def _rounded(times: float) -> float:
    return float(f"{times:.2g}")


def _least(low: Integers, high: Integers, enough: Callable[[Integers], Flags]) -> Integers:
    """Return each entry's least count that is enough, or `high`. It works upwards, as large sets are slow to try."""
    while (low < high).any():
        probe = np.minimum(2 * low, (low + high) // 2)
        reached = enough(probe) | (low == high)
        low, high = np.where(reached, low, probe + 1), np.where(reached, probe, high)
    return high
