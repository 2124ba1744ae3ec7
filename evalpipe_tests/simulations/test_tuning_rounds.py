import pytest

from evalpipe_tests.simulations.tuning_designs import rates

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("anchors", [2, 4])
def test_twenty_rounds_of_tuning_rarely_qualify_a_judge_that_is_just_too_weak(anchors):
    assert rates(0.101, 50, anchors, 400)["any"] <= 0.1


def test_a_tuned_judge_as_good_as_the_raters_qualifies():
    assert rates(0, 100, 4, 100, rounds=1)["first"] >= 0.85
