import math

import numpy as np
import pytest
from scipy import stats
from sklearn import metrics

from evalpipe.stats import classification
from evalpipe.stats.classification import Sample
from evalpipe.stats.rare_events import Events, share_of, total_of
from evalpipe.stats.thresholds import Choice, cheapest_threshold


def drawn(seed, size=300):
    """With ties, and with weights that differ a hundredfold."""
    rng = np.random.default_rng(seed)
    positive = rng.random(size) < 0.3
    probabilities = np.clip(rng.normal(0.3 + 0.3 * positive, 0.2), 0, 1).round(2)
    return Sample(positive, rng.uniform(1, 3, size) * np.where(positive, 1, 40)), probabilities


@pytest.mark.parametrize("seed", range(3))
def test_figures_match_scikit_learn_with_sample_weights(seed):
    sample, probabilities = drawn(seed)
    truth, weighted, flagged = sample.positive, {"sample_weight": sample.weights}, probabilities >= 0.5
    _, false_alarms, misses, _ = metrics.confusion_matrix(truth, flagged, normalize="all", **weighted).ravel()
    ours = [
        classification.precision(sample, flagged),
        classification.recall(sample, flagged),
        classification.expected_cost(sample, flagged, miss=90, false_alarm=2),
        classification.average_precision(sample, probabilities, np.random.default_rng(0)),
        classification.brier_score(sample, probabilities),
    ]
    assert [figure.value for figure in ours] == pytest.approx(
        [
            metrics.precision_score(truth, flagged, **weighted),
            metrics.recall_score(truth, flagged, **weighted),
            90 * misses + 2 * false_alarms,
            metrics.average_precision_score(truth, probabilities, **weighted),
            metrics.brier_score_loss(truth, probabilities, **weighted),
        ]
    )
    precisions, recalls, thresholds = metrics.precision_recall_curve(truth, probabilities, **weighted)
    curve = [(point.threshold, point.precision, point.recall) for point in classification.curve(sample, probabilities)]
    np.testing.assert_allclose(curve[::-1], np.column_stack([thresholds, precisions[:-1], recalls[:-1]]))


def test_calibration_is_weighted_and_has_a_bin_for_certainty():
    sample = Sample(np.array([True, False, True]), np.array([1.0, 3.0, 4.0]))
    low, top = classification.calibration(sample, np.array([0.1, 0.2, 1.0]))
    assert (low.low, low.items, low.weight, low.observed.value) == (0.1, 2, 0.5, 0.25)
    assert (low.predicted, top.high, top.observed.value) == (pytest.approx(0.175), 1, 1)


def test_what_is_undefined_is_no_number():
    negatives, nothing = Sample(np.zeros(5, dtype=bool), np.ones(5)), np.zeros(5, dtype=bool)
    assert classification.precision(negatives, nothing) is None
    assert classification.recall(negatives, ~nothing) is None
    assert classification.average_precision(negatives, np.ones(5), np.random.default_rng(0)) is None
    assert classification.precision(negatives, ~nothing).value == 0


@pytest.mark.parametrize(("part", "rest"), [(0, 9), (3, 40), (12, 0)])
def test_equal_weights_give_the_exact_intervals(part, rest):
    one, other = (Events.of(np.full(count, 0.5), 0.5) for count in (part, rest))
    assert share_of(one, other).interval == pytest.approx(tuple(stats.binomtest(part, part + rest).proportion_ci()))
    assert stats.poisson.cdf(part, 2 * total_of(one).interval[1]) == pytest.approx(0.025)


@pytest.mark.parametrize("seed", range(5))
def test_no_threshold_costs_less_than_the_chosen_one(seed):
    sample, probabilities = drawn(seed)
    chosen = cheapest_threshold(probabilities, sample.weights * np.where(sample.positive, 90, -2))
    costs = [
        classification.expected_cost(sample, probabilities >= threshold, 90, 2).value
        for threshold in (chosen, math.inf, *np.unique(probabilities))
    ]
    assert costs[0] == pytest.approx(min(costs))


def test_flagging_nothing_or_everything_can_be_cheapest():
    probabilities = np.array([0.0, 1.0])
    assert cheapest_threshold(probabilities, np.array([1.0, -5.0])) == math.inf
    assert cheapest_threshold(probabilities, np.array([5.0, -1.0])) == 0


def test_a_threshold_cannot_make_a_guess_look_better_than_chance():
    rng, gains = np.random.default_rng(0), np.tile([1.0, -1.0], 50)
    choice, guesses = Choice(np.arange(100), np.ones(100), gains), rng.random((100, 100))
    flattered = np.mean([gains @ (guess >= choice.threshold(guess)) for guess in guesses])
    held_out = np.mean([gains @ choice.held_out_flags(guess)[0] for guess in guesses])
    assert flattered > 4
    assert abs(held_out) < 1.5


def test_a_heavy_stratum_in_which_no_positive_was_met_widens_recall():
    positive, weights = np.arange(200) < 50, np.where(np.arange(200) < 100, 1.0, 30.0)
    apart, together = (
        classification.recall(Sample(positive, weights, by_class), positive) for by_class in (True, False)
    )
    assert together.interval[0] < 0.5 < 0.9 < apart.interval[0]
