import pytest

from evalpipe_tests.simulations.tuning_designs import rate_with_more_labels, rates, rates_of_untuned

pytestmark = pytest.mark.outside


def test_twenty_rounds_of_tuning_rarely_qualify_a_judge_that_is_just_too_weak():
    """Four anchors are the harder case."""
    assert rate_with_more_labels(0.101, 4, 400) <= 0.1


def test_eight_tries_qualify_a_weak_judge_little_more_often_than_one():
    one, eight = (rates_of_untuned([0.2] * tries, 2, 200) for tries in (1, 8))
    assert eight["exam"] <= one["exam"] + 0.1 < eight["no exam"]


def test_a_tuned_judge_as_good_as_the_raters_qualifies():
    assert rates(0, 100, 4, 100, rounds=1)["first"] >= 0.85
