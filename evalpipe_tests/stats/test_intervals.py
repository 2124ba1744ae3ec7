import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.proportion import proportion_confint

from evalpipe.stats.intervals import change_interval, score_interval
from evalpipe.stats.segments import Segments


def bounds(interval, values, weights=None):
    weights = np.ones(len(values)) if weights is None else np.array(weights)
    found = interval(
        np.array(values, float)[:, None], (weights / weights.sum())[:, None], Segments.of([range(len(values))])
    )
    return found.low.item(), found.high.item()


@pytest.mark.parametrize(("passes", "items"), [(0, 12), (1, 1), (7, 10), (147, 150), (300, 300)])
def test_equally_weighted_passes_get_clopper_and_pearsons_interval(passes, items):
    expected = proportion_confint(passes, items, method="beta")
    assert bounds(score_interval, [1] * passes + [0] * (items - passes)) == pytest.approx(expected)


def test_unequal_weights_count_as_fewer_items():
    # Kish: (4 + 6)² / (16 + 6) items, and all of them pass with chance low ** items = 0.025.
    assert bounds(score_interval, [1] * 7, [4] + [1] * 6) == pytest.approx((0.025 ** (22 / 100), 1))


def test_equal_scores_in_mid_scale_leave_room_for_an_unseen_failure():
    low, high = bounds(score_interval, [2 / 3] * 20)
    assert low < 2 / 3 - 0.05
    assert high > 2 / 3 + 0.05


def test_the_interval_of_a_change_by_hand():
    # Six falls in ten: a variance of 0.24 / 10, and 2 / 10² for the two unseen items. Student's t at 9 is 2.262.
    assert bounds(change_interval, [-1] * 6 + [0] * 4)[1] == pytest.approx(-0.6 + 2.262 * 0.044**0.5, abs=1e-3)


def test_with_many_items_the_interval_of_a_change_is_students():
    changes = np.random.default_rng(0).choice([-1 / 3, 0, 1 / 3], 5000)
    assert bounds(change_interval, changes) == pytest.approx(
        stats.ttest_1samp(changes, 0).confidence_interval(), abs=5e-5
    )


@pytest.mark.parametrize("items", [10, 38, 150])
@pytest.mark.parametrize("rate", [0.01, 0.02, 0.05, 0.1, 0.3, 0.5])
def test_a_change_made_only_of_falls_is_covered(items, rate):
    held = [bounds(change_interval, [-1] * falls + [0] * (items - falls)) for falls in range(items + 1)]
    chances = stats.binom.pmf(range(items + 1), items, rate)
    assert chances[[low <= -rate <= high for low, high in held]].sum() >= 0.93
