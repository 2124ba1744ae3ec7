import numpy as np
import pytest
from scipy import optimize, stats
from statsmodels.stats.power import NormalIndPower

from evalpipe.stats.detection import noise_in, sensitivity
from evalpipe.stats.segments import Segments


def one_cell(items, noise, step):
    weights, family = np.full((items, 1), 1 / items), np.array([[True]])
    return sensitivity(weights, Segments.of([range(items)]), family, np.array([[noise]]), np.array([step]), 0, 0.05)


@pytest.mark.parametrize("items", [20, 100, 1000])
def test_without_noise_five_items_must_fall(items):
    # Five falls are one way in 32, the first below 5%.
    expected = optimize.brentq(lambda rate: stats.binom.sf(4, items, rate) - 0.8, 0, 1)
    assert one_cell(items, 1e-9, 1.0).detectable(0).item() == pytest.approx(expected, rel=0.05)


def test_with_many_items_the_figures_are_the_normal_tests():
    effect = NormalIndPower().solve_power(nobs1=5000, alpha=0.05, power=0.8, ratio=0, alternative="larger")
    cell = one_cell(5000, 0.09, 0.1)
    assert cell.detectable(0).item() == pytest.approx(0.3 * effect, rel=0.02)
    assert cell.growth_needed(0.3 * effect / 2).item() == pytest.approx(4, rel=0.03)


def test_four_items_can_show_no_drop():
    assert one_cell(4, 0.01, 1.0).detectable(0).item() == np.inf


def test_a_tolerated_drop_is_exceeded_by_the_detectable_one():
    assert 0.2 < one_cell(300, 0.08, 1 / 3).detectable(0.2).item() < 0.22


def test_falls_add_nothing_to_the_noise():
    def noise(changes):
        return noise_in(np.array(changes, float)[:, None], np.full((10, 1), 0.1), Segments.of([range(10)])).item()

    assert noise([1, -1] + [0] * 8) == noise([1] + [-1] * 9) == pytest.approx(0.2)
