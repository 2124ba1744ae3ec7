"""A pilot's noise goes to `power`, and the set that it recommends is then tried on new generated comparisons."""

from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np

from evalpipe.config.tables import TaskSetSettings
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import Wanted, noise_of
from evalpipe.gate.rule import decide
from evalpipe.gate.sizing import cheapest
from evalpipe.tasksets.allocation import allocate
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import Stratum
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, first_dimension, passing

# Each is a pilot, the drops that are wanted overall and in a group, and the group in which that is tried.
PILOTS = {
    "reference": (REFERENCE, 0.05, 0.2, RAREST),
    "reference, 0.1 in groups": (REFERENCE, 0.05, 0.1, RAREST),
    "150 items, 3x6 strata, 2 pass/fail at 0.9": (Design(150, (3, 6), 2, passing(0.9)), 0.06, 0.2, "b=5"),
    "160 items, 4 strata, 2 pass/fail at 0.9": (Design(160, (4,), 2, passing(0.9)), 0.06, 0.2, "a=3"),
}


@dataclass(frozen=True)
class Allocated(Design):
    counts: tuple[int, ...] = ()
    """The items in each stratum."""

    @cached_property
    def items(self):
        return [
            Item(f"{name} {number:05}", "", stratum=name, weight=weight / count)
            for (name, (_, weight)), count in zip(self.strata.items(), self.counts, strict=True)
            for number in range(count)
        ]


def strata_of(design, requests=1_000_000):
    found = []
    for slices, weight in design.strata.values():
        attributes, values = (tuple(name.split("=")[side] for name in slices) for side in (0, 1))
        found.append(Stratum(attributes, values, round(weight * requests), round(weight * requests), (values,)))
    return found


def recommended(design, delta, delta_group, generator, requests=1_000_000):
    noise = noise_of(Groups(design.items, design.slices), design.evidence(generator).pairs)
    return cheapest(noise, strata_of(design, requests), TaskSetSettings(), Wanted(design.policy, delta, delta_group))


def drawn(design, settings):
    """The same systems, on the open items that the settings give."""
    opened = {quota.stratum.name: quota.open for quota in allocate(strata_of(design), settings).quotas}
    same = {one.name: getattr(design, one.name) for one in fields(design)}
    return replace(Allocated(**same), size=sum(opened.values()), counts=tuple(opened[name] for name in design.strata))


def power_reached(design, delta, delta_group, group, pilots, runs):
    """Over so many pilots: the mean open items, and how often the wanted drop is caught overall and in the group."""
    generator, sizes, caught = np.random.default_rng(design.size), [], {None: [], group: []}
    for _ in range(pilots):
        grown = drawn(design, recommended(design, delta, delta_group, generator).settings)
        sizes.append(grown.size)
        for cell, drop in ((None, delta), (group, delta_group)):
            decisions = (decide(grown.evidence(generator, drop, cell), design.policy) for _ in range(runs))
            caught[cell] += [first_dimension(one, cell).status == "regression" for one in decisions]
    return np.mean(sizes), np.mean(caught[None]), np.mean(caught[group])
