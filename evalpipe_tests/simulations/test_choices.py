"""The promises of `choose`, with fewer runs than docs/accuracy.md reports."""

import pytest

from evalpipe_tests.simulations.choice_designs import AT_TOLERANCE, HALF_WORSE
from evalpipe_tests.simulations.test_gate_error_rates import simulation_error

pytestmark = pytest.mark.outside

RUNS = 30


@pytest.fixture(scope="module")
def calls_of_eight_gates():
    return HALF_WORSE["in random order"].calls_of_gates(8)[0]


@pytest.mark.parametrize("name", ["in random order", "the worse ones are the cheapest"])
def test_a_sound_candidate_is_chosen_for_half_the_calls_of_a_gate_on_each(name, calls_of_eight_gates):
    rates = HALF_WORSE[name].rates(RUNS)
    assert rates.wrong <= 0.05
    assert rates.none <= 0.05
    assert rates.calls <= calls_of_eight_gates / 2


def test_eight_candidates_at_the_tolerance_get_no_more_chances_than_one():
    assert AT_TOLERANCE.rates(RUNS).wrong <= 0.05 + simulation_error(0.05, RUNS)
