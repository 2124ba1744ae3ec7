import krippendorff
import numpy as np
import pytest
from sklearn.metrics import cohen_kappa_score

from evalpipe.stats.agreement import Pairings, Ratings, cohen_kappas, gwet_ac1, krippendorff_alpha


def ratings(table, levels, ordered=True, items=None):
    """From a row per rater, with -1 for no label."""
    table = np.asarray(table)
    rater, output = np.nonzero(table >= 0)
    item = output if items is None else np.asarray(items)[output]
    return Ratings(
        output, item, rater, table[rater, output], levels, np.arange(levels, dtype=float) if ordered else None
    )


def kappas(given):
    return cohen_kappas(Pairings.of(given), given.distances)


def noisy(rng, outputs, raters, shares, slips):
    truth = rng.choice(len(shares), outputs, p=shares)
    return np.where(rng.random((raters, outputs)) < slips, rng.choice(len(shares), (raters, outputs), p=shares), truth)


@pytest.mark.parametrize("ordered", [True, False])
def test_kappa_and_alpha_match_other_libraries_on_sparse_raters(ordered):
    rng = np.random.default_rng(0)
    table = np.where(rng.random((4, 200)) < 0.3, -1, noisy(rng, 200, 4, [0.1, 0.2, 0.3, 0.4], 0.3))
    given = ratings(table, 4, ordered)
    expected = [
        cohen_kappa_score(*table[pair][:, (table[pair] >= 0).all(axis=0)], weights="quadratic" if ordered else None)
        for pair in Pairings.of(given).raters
    ]
    assert kappas(given).by_pair == pytest.approx(expected)
    assert kappas(given).mean.value == pytest.approx(np.mean(expected))
    level = "ordinal" if ordered else "nominal"
    alpha = krippendorff.alpha(np.where(table < 0, np.nan, table), level_of_measurement=level)
    assert krippendorff_alpha(given).value == pytest.approx(alpha)


def test_one_label_throughout_defines_no_kappa_and_no_alpha():
    given = ratings(np.ones((2, 60), dtype=int), 3)
    assert (kappas(given).by_pair, kappas(given).mean, krippendorff_alpha(given)) == ([None], None, None)


def test_ac1_stays_high_where_one_label_dominates_and_kappa_does_not():
    given = ratings([np.repeat([1, 1, 0], [118, 5, 2]), np.repeat([1, 0, 1], [118, 5, 2])], 2)
    by_chance = 2 * (7 / 250) * (243 / 250)
    assert gwet_ac1(given) == pytest.approx((118 / 125 - by_chance) / (1 - by_chance))
    assert kappas(given).mean.value < 0


def test_a_rater_of_three_outputs_does_not_lift_the_mean():
    table = noisy(np.random.default_rng(1), 100, 2, [0.5, 0.5], 0.3)
    table[:, :3] = [0, 1, 0]
    with_third = np.vstack([table, [0, 1, 0, *[-1] * 97]])
    assert kappas(ratings(with_third, 2)).mean.value == kappas(ratings(table, 2)).mean.value


def test_perfect_agreement_on_few_outputs_is_not_certainty():
    few, many = (kappas(ratings([[0, 1] * size] * 2, 2)).mean for size in (5, 100))
    assert few.value == 1
    assert few.low < 0.6 < 0.9 < many.low < 1


def test_repeated_outputs_of_one_item_do_not_narrow_the_interval():
    table = noisy(np.random.default_rng(2), 60, 2, [0.4, 0.6], 0.2)
    once, five_times = (
        kappas(ratings(table, 2)).mean,
        kappas(ratings(np.tile(table, 5), 2, items=[*range(60)] * 5)).mean,
    )
    assert (five_times.low, five_times.high) == pytest.approx((once.low, once.high))


@pytest.mark.parametrize(
    ("outputs", "raters", "shares", "slips"),
    [(50, 2, [0.3, 0.7], 0.2), (50, 2, [0.1, 0.15, 0.75], 0.1), (120, 3, [0.2, 0.2, 0.3, 0.3], 0.4)],
)
def test_the_intervals_cover_the_true_value(outputs, raters, shares, slips):
    rng = np.random.default_rng(3)
    samples = [ratings(noisy(rng, outputs, raters, shares, slips), len(shares)) for _ in range(500)]
    for found in ([kappas(one).mean for one in samples], list(map(krippendorff_alpha, samples))):
        assert 0.92 <= np.mean([one.low <= (1 - slips) ** 2 <= one.high for one in found]) <= 0.995
