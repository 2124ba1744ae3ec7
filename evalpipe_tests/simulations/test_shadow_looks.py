from dataclasses import replace

import pytest
from scipy.stats import binom

from evalpipe_tests.simulations.shadow_designs import UNCHANGED

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("per_day", [50, 500])
def test_forty_daily_runs_rarely_block_an_unchanged_system(per_day):
    """No more often than a true rate of 5% would give in 19 samples of 20."""
    assert replace(UNCHANGED, per_day=per_day).blocked(50) <= binom.ppf(0.95, 50, 0.05) / 50


def test_a_large_drop_in_a_group_that_appears_late_is_blocked():
    assert replace(UNCHANGED, drop=0.4, only_late=True).blocked(20) >= 0.8
