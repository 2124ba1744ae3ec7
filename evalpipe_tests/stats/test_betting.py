import math

import numpy as np
import pytest
from scipy.stats import binom

from evalpipe.stats.betting import harm_wealth, is_won, largest_drop, safe_wealth

RUNS = 400


def test_the_first_pair_pays_what_a_hand_calculation_gives():
    # Kelly's stake is 0.2 x 0.8 / (0.07 + 0.04) = 1.4545, which is cut to 0.95. Its half and its quarter are not.
    stake = 0.7 * 0.95 + 0.2 * 1.4545 / 2 + 0.1 * 1.4545 / 4
    assert math.exp(safe_wealth(np.array([0.0]), 0.2)[0]) == pytest.approx(1 + stake * 0.25, abs=1e-4)
    assert math.exp(safe_wealth(np.array([-1.0]), 0.2)[0]) == pytest.approx(1 - stake, abs=1e-4)


def test_a_bet_is_fair_at_the_tolerance():
    """Over every sequence of eight pairs in which an item falls all the way one time in five, the mean wealth is 1."""
    falls = np.array([[number >> place & 1 for place in range(8)] for number in range(256)], dtype=float)
    chances = 0.2 ** falls.sum(axis=1) * 0.8 ** (8 - falls.sum(axis=1))
    assert chances @ [math.exp(safe_wealth(-row, 0.2)[-1]) for row in falls] == pytest.approx(1)
    assert np.mean([math.exp(harm_wealth(2 * row - 1)[-1]) for row in falls]) == pytest.approx(1)


@pytest.mark.parametrize("pairs", [20, 100, 1000])
def test_with_no_fall_the_bound_is_near_the_exact_binomial_one_and_never_below_it(pairs):
    bound = largest_drop(np.zeros(pairs), 0.2, 0.05)
    assert binom.pmf(0, pairs, bound) <= 0.05 < binom.pmf(0, pairs, bound / 1.5 - 0.001)


@pytest.mark.parametrize(
    ("values", "chances"),
    [([-1, 0], [0.2, 0.8]), ([-1, 0, 1], [0.35, 0.5, 0.15]), ([-1 / 3, 0], [0.6, 0.4]), ([-1, 1], [0.6, 0.4])],
)
def test_a_drop_at_the_tolerance_is_seldom_shown_safe_however_long_one_looks(values, chances):
    streams = np.random.default_rng(0).choice(values, (RUNS, 300), p=chances).astype(float)
    won = sum(is_won(safe_wealth(stream, 0.2), 0.05) for stream in streams)
    assert won <= binom.ppf(0.99, RUNS, 0.05)


def test_an_unchanged_system_is_seldom_shown_harmed_however_long_one_looks():
    streams = np.random.default_rng(0).choice([-1.0, 0, 1], (RUNS, 300), p=[0.2, 0.6, 0.2])
    assert sum(is_won(harm_wealth(stream), 0.05) for stream in streams) <= binom.ppf(0.99, RUNS, 0.05)
