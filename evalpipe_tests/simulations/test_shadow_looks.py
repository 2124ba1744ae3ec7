from dataclasses import replace

import pytest
from scipy.stats import binom

from evalpipe_tests.simulations.shadow_designs import UNCHANGED

pytestmark = pytest.mark.outside


def test_daily_runs_rarely_block_an_unchanged_system():
    """No more often than a true rate of 5% would give in 19 samples of 20."""
    assert replace(UNCHANGED, days=10, late_from=6).blocked(15) <= binom.ppf(0.95, 15, 0.05) / 15


@pytest.mark.parametrize("first_day", [2, 20])
def test_a_drop_is_blocked_within_a_day_whenever_it_starts(first_day):
    runs = replace(UNCHANGED, days=first_day + 1, drop=0.2, drop_from=first_day).runs(3)
    assert [(verdict, day >= first_day) for verdict, day, _ in runs] == [("block", True)] * 3


def test_a_large_drop_in_a_group_that_appears_late_is_blocked():
    assert replace(UNCHANGED, days=20, late_from=8, drop=0.4, only_late=True).blocked(5) >= 0.8
