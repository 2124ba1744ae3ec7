import pytest

from evalpipe_tests.simulations.judge_designs import rates

pytestmark = pytest.mark.outside


def test_a_judge_as_good_as_the_raters_qualifies_and_is_rarely_accused():
    found = rates("as good as the raters", 120)
    assert found["qualified"] >= 0.9
    assert max(found[probe] for probe in ("verbosity", "compression", "consistency", "order")) <= 0.08


@pytest.mark.parametrize(
    ("judge", "probe"),
    [
        ("prefers longer", "verbosity"),
        ("prefers first", "order"),
        ("hugs the middle", "compression"),
        ("noisy", "consistency"),
    ],
)
def test_a_planted_fault_is_named_and_the_judge_turned_down(judge, probe):
    found = rates(judge, 20)
    assert found[probe] >= 0.9
    assert found["qualified"] <= 0.1


@pytest.mark.parametrize("by_rote", [False, True])
def test_a_sheet_that_was_drawn_by_the_judges_own_scores_does_not_get_it_accused(by_rote):
    found = rates("as good as the raters", 100, sheet=True, by_rote=by_rote)
    assert max(found[probe] for probe in ("verbosity", "order", "paraphrase")) <= 0.06
    assert found["turned down by verbosity"] + found["turned down by order"] <= 0.04
