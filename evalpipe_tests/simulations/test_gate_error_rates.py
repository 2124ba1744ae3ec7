"""The gate's promises where there is no reserve. gate_figures.py measures the same designs with more runs."""

from functools import cache

import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import detectable_cells
from evalpipe_tests.simulations import gate_designs as designs

pytestmark = pytest.mark.outside

RUNS = 120


def simulation_error(rate, runs):
    """Chance alone takes a measured rate this far to one side once in a hundred times."""
    return 2.33 * np.sqrt(rate * (1 - rate) / runs)


@cache
def unchanged(name):
    return designs.verdict_rates(designs.UNCHANGED[name], RUNS)


@pytest.mark.parametrize("name", designs.UNCHANGED)
def test_an_unchanged_system_is_rarely_blocked_and_mostly_promoted(name):
    assert unchanged(name)["block"] <= 0.05 + simulation_error(0.05, RUNS)
    assert unchanged(name)["promote"] >= 0.85 - simulation_error(0.85, RUNS)


def test_the_same_holds_more_tightly_over_all_designs_together():
    rates = [unchanged(name) for name in designs.UNCHANGED]
    assert np.mean([rate["block"] for rate in rates]) <= 0.05 + simulation_error(0.05, RUNS * len(rates))
    assert np.mean([rate["promote"] for rate in rates]) >= 0.85


def test_a_drop_in_the_rarest_stratum_is_blocked():
    assert designs.verdict_rates(designs.REFERENCE, 600, 0.22, designs.RAREST)["block"] >= 0.78


@pytest.mark.parametrize("name", designs.DETECTION)
def test_a_drop_of_the_stated_size_is_caught_about_four_times_in_five(name):
    _, caught = designs.detection(*designs.DETECTION[name], RUNS)
    assert 0.8 - simulation_error(0.8, RUNS) <= caught <= 0.95


def test_the_items_that_power_asks_for_catch_the_wanted_drop():
    pilot = designs.Design(200, (), 1)
    pairs = pilot.evidence(np.random.default_rng(1)).pairs
    (cell,), _ = detectable_cells(Groups(pilot.items, pilot.slices), pairs, Policy(), Policy(delta=0.04))
    caught = designs.verdict_rates(designs.Design(cell.items_needed, (), 1), 200, 0.04)["block"]
    assert 0.7 <= caught <= 0.9


@pytest.mark.parametrize("name", designs.COVERAGE)
def test_intervals_cover_the_truth(name):
    covered = designs.coverage(designs.COVERAGE[name], 40, drop=0.05)
    for hits in covered.values():
        assert np.mean(hits) >= 0.93 - simulation_error(0.93, len(hits))
    for kind in ("score", "no change", "drop"):
        assert np.concatenate([hits for (found, _), hits in covered.items() if found == kind]).mean() >= 0.93
