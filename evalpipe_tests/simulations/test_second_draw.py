import numpy as np
import pytest

from evalpipe_tests.simulations import redraw_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, Design, passing


def outcome(first, second, candidate):
    """Of 60 items on a pass/fail scale, each argument lists those that fail."""
    draws = (np.array([[float(item not in failed) for item in range(60)]]) for failed in (first, second, candidate))
    return designs.verdicts(Design(60, (), 1, passing(0.9)), *draws)


def test_a_second_draw_confirms_doubts_or_undoes_a_block_and_never_makes_one():
    assert outcome((), (), range(5)) == ("block", "block")
    assert outcome((), range(10, 14), range(5)) == ("block", "inconclusive")
    assert outcome((), range(10, 20), range(5)) == ("block", "promote")
    assert outcome(range(5), (), range(8)) == ("promote", "promote")


def test_a_collapse_is_not_promoted_whatever_the_second_draw():
    assert outcome((), range(60), range(36)) == ("block", "inconclusive")
    assert outcome((), range(60), range(30)) == ("block", "promote")


@pytest.mark.outside
def test_a_second_draw_cuts_false_alarms_and_lets_hardly_more_drops_through():
    once, twice = designs.second_draw_rates(REFERENCE, 500)
    assert twice["block"] < 0.7 * once["block"]
    once, twice = designs.second_draw_rates(REFERENCE, 300, 0.22, RAREST)
    assert twice["promote"] - once["promote"] <= 0.02
