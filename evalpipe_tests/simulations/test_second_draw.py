import numpy as np
import pytest

from evalpipe_tests.simulations import redraw_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, passing

pytestmark = pytest.mark.outside


def outcome(first, second, candidate, strata=()):
    """Of 60 items on a pass/fail scale, each argument lists those that fail."""
    draws = (np.array([[float(item not in failed) for item in range(60)]]) for failed in (first, second, candidate))
    return designs.verdicts(Design(60, strata, 1, passing(0.9)), *draws)


def test_a_second_draw_clears_a_block_only_beyond_doubt_and_never_makes_one():
    assert outcome((), (), range(5)) == ("block", "block")
    assert outcome((), range(10, 14), range(5)) == ("block", "block")
    assert outcome((), range(10, 17), range(5)) == ("block", "promote")
    assert outcome(range(5), (), range(8)) == ("promote", "promote")


def test_a_baseline_that_has_broken_since_its_first_draw_excuses_no_drop():
    assert outcome((), range(60), range(25)) == ("block", "block")


def test_a_collapse_blocks_whatever_the_second_draw():
    assert outcome((), range(2, 10), range(6), strata=(6,)) == ("block", "block")


def test_a_second_draw_cuts_false_alarms_and_lets_hardly_more_drops_through():
    once, twice = designs.second_draw_rates(REFERENCE, 500)
    assert twice["block"] < 0.8 * once["block"]
    once, twice = designs.second_draw_rates(REFERENCE, 300, 0.22, RAREST)
    assert once["block"] - twice["block"] <= 0.02
