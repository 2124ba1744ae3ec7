import pytest

from evalpipe_tests.simulations.miss_designs import ORDINAL, PASS_FAIL, Judge, bound_holds, rate_figures
from evalpipe_tests.simulations.proof_designs import Logs, Rates, with_deltas_set

pytestmark = pytest.mark.outside


def test_the_bound_covers_the_true_drop_though_the_judge_misses_three_failures_in_ten():
    logs = Logs(with_deltas_set(ORDINAL))
    assert bound_holds(Judge(0.3), logs, 40, 0.075) >= 0.95
    assert bound_holds(Judge(0.3), logs, 10, 0.075, allowed_for=False) <= 0.5


@pytest.mark.parametrize("misses", [0.02, 0.3])
def test_an_unchanged_candidate_is_still_promoted(misses):
    assert Rates.of(Judge(misses).gates(Logs(PASS_FAIL), 20)).promote >= 0.95


def test_the_rates_hold_on_sheets_that_were_drawn_by_the_judges_own_scores():
    estimate, covers_misses, covers_fails, _ = rate_figures(Judge(0.3, 100), PASS_FAIL, 150)
    assert estimate == pytest.approx(0.3, abs=0.04)
    assert min(covers_misses, covers_fails) >= 0.9
