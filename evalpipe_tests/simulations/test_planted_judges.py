import pytest

from evalpipe_tests.simulations.judge_designs import rates

pytestmark = pytest.mark.outside


def test_a_judge_as_good_as_the_raters_qualifies_and_is_rarely_accused():
    found = rates("as good as the raters", 120)
    assert found["qualified"] >= 0.9
    assert max(found[probe] for probe in ("verbosity", "compression", "consistency", "order")) <= 0.08


@pytest.mark.parametrize(
    ("judge", "probe"), [("prefers longer", "verbosity"), ("hugs the middle", "compression"), ("noisy", "consistency")]
)
def test_a_planted_fault_is_named_and_the_judge_turned_down(judge, probe):
    found = rates(judge, 20)
    assert found[probe] >= 0.9
    assert found["qualified"] <= 0.1


def test_a_judge_that_prefers_the_first_anchor_is_named():
    assert rates("prefers first", 20)["order"] >= 0.9
