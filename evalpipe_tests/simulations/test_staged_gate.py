import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe_tests.gate.cases import cell, evidence, stratum
from evalpipe_tests.simulations import staged_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, passing

pytestmark = pytest.mark.outside


def test_an_equally_good_candidate_costs_about_half_and_its_figures_hold():
    found = designs.outcomes(REFERENCE, 40)
    assert designs.calls(found) < 0.55
    covered, error = designs.honesty(found, None, 0)
    assert (covered >= 0.9, abs(error) < 0.015) == (True, True)


def test_stopping_adds_no_block_where_stopped_cells_would_lower_the_threshold():
    found = designs.outcomes(Design(240, (8,), 2, passing(0.9)), 50, 0.25, "a=7")
    assert 0 < designs.rate(found, "full", "block") < 1
    assert all(one.staged.verdict in ("promote", one.full.verdict) for one in found)


@pytest.mark.parametrize("seed", range(10))
def test_a_collapse_is_never_promoted_even_if_the_first_rounds_miss_it(seed):
    items = stratum("a", 100, 0.98) + stratum("b", 100, 0.02)
    order = np.random.default_rng(seed).permutation(200)
    fallen = set(order[order >= 100][40:].tolist())
    found = evidence(items, [1] * 200, [int(place not in fallen) for place in range(200)])
    assert designs.both_ways(found, Policy(), seed).staged.verdict == "block"


def test_a_much_repeated_input_is_always_judged_and_keeps_its_own_weight():
    items = stratum("a", 1, 0.4) + stratum("a", 99, 0.6)
    for seed in range(3):
        overall = cell(
            designs.both_ways(evidence(items, [0] + [0.5] * 99, [1] + [0.5] * 99), Policy(), seed).staged, "overall"
        )
        assert (overall.status, overall.change) == ("stopped", 0.4)


def test_the_targets_in_the_reference_design():
    assert designs.calls(designs.outcomes(REFERENCE, 200)) <= 0.5
    fallen = designs.outcomes(REFERENCE, 400, 0.22, RAREST)
    assert designs.rate(fallen, "full", "block") - designs.rate(fallen, "staged", "block") <= 0.03
    assert designs.rate(designs.outcomes(designs.TWICE, 150, 0.22, RAREST), "staged", "block") >= 0.95
