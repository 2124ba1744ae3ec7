from dataclasses import replace

import numpy as np
import pytest

from evalpipe.checks.kinds.prediction import prediction_in
from evalpipe.checks.subject import Undecidable
from evalpipe.config.rules import Policy
from evalpipe.gate.prediction_figures import confirmation, prediction_cells
from evalpipe_tests.simulations.classifier_designs import Design, decision, probabilities


def wrong_on(truth, misses, false_alarms):
    """Classes, wrong for one in so many positives and one in so many negatives."""
    steps = np.where(truth.positive, misses, false_alarms)
    return (truth.positive ^ (np.arange(len(steps)) % steps == 0)).tolist()


@pytest.mark.parametrize("value", ["87", "1.01", "NaN", "-0.2", "likely", "40%", "0.3 or so", None, [0.3], "1e999"])
def test_only_a_class_or_a_probability_is_a_prediction(value):
    with pytest.raises(Undecidable):
        prediction_in(value, "fraud", "fine")


def test_the_verdict_speaks_in_costs():
    truth = Design().truth()
    found = decision(truth, wrong_on(truth, 5, 45), wrong_on(truth, 3, 45), Policy(delta=0.01, delta_group=1))
    overall, false_alarms = found.cells[0], 1000 * 0.99 / 45 * 2
    assert (overall.baseline, overall.candidate) == pytest.approx((1000 / 5 + false_alarms, 1000 / 3 + false_alarms))
    assert overall.interval[0] < overall.change == pytest.approx(1000 / 3 - 200)
    assert overall.detectable > overall.delta == pytest.approx(0.01 * (1000 + 1980))
    assert found.reasons[0].message == (
        "cost rose from 244 to 377 per 1,000 requests overall (600 pairs), which is beyond noise and more than the "
        "29.8 tolerated."
    )


def test_more_misses_are_no_regression_if_they_buy_enough_fewer_false_alarms():
    truth = Design().truth()
    found = decision(truth, wrong_on(truth, 150, 2), wrong_on(truth, 3, 45))
    assert found.verdict == "promote"
    assert [cell.group for cell in found.cells] == [None, "channel=web", "channel=app", "channel=phone"]


def test_systems_whose_best_thresholds_lie_far_apart_each_keep_their_own():
    truth, place = Design().truth(), np.arange(600)
    baseline = np.where(truth.positive & (place % 5 > 0), 0.9, 0.1)
    candidate = np.where(truth.positive | (place % 4 == 0), 0.9, 0.1)
    for other in (candidate, candidate > 0.5):
        found = decision(truth, baseline.tolist(), other.tolist())
        assert (found.verdict, found.cells[0].baseline) == ("block", pytest.approx(200))


def test_a_handful_of_positives_never_promotes():
    truth = Design(positives=10).truth()
    found = decision(truth, truth.positive.tolist(), truth.positive.tolist())
    assert found.verdict == "inconclusive"
    assert "Only 10 positive items" in found.reasons[0].message


@pytest.mark.parametrize(("outcome", "verdict"), [("pending", "promote"), ("unknown", "inconclusive")])
def test_only_an_overdue_outcome_is_missing_evidence(outcome, verdict):
    truth = Design().truth()
    truth = replace(truth, outcomes=[one if place % 3 else outcome for place, one in enumerate(truth.outcomes)])
    same = wrong_on(truth, 5, 44)
    found = decision(truth, same, same)
    assert (found.verdict, found.cells[0].total) == (verdict, 400)


def test_missing_predictions_do_not_make_a_class_rarer():
    truth = Design().truth()
    some = [None if positive and place % 2 else False for place, positive in enumerate(truth.positive)]
    overall = prediction_cells(truth, truth.predicted(some))[0]
    assert (overall.cost.value, overall.precision, overall.recall.value) == (pytest.approx(1000), None, 0)
    none = [None if positive else False for positive in truth.positive]
    assert prediction_cells(truth, truth.predicted(none))[0].cost is None


def test_the_sealed_items_confirm_a_threshold_and_have_no_say_in_it():
    truth, sealed = Design().truth(), np.arange(600) % 3 == 0
    items = [
        replace(item, subset="sealed") if hidden else item for item, hidden in zip(truth.drawn, sealed, strict=True)
    ]
    truth = replace(truth, drawn=items)
    confirmed = []
    for noise in np.random.default_rng(0).normal(size=(30, 600)):
        honest = probabilities(truth.positive, noise)
        one, tuned = (truth.predicted(own.tolist()) for own in (honest, np.where(sealed, honest / 1000, honest)))
        assert one.threshold == tuned.threshold
        assert not confirmation(truth, tuned).confirmed
        confirmed.append(confirmation(truth, one).confirmed)
    assert np.mean(confirmed) >= 0.9
