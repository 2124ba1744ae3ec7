import pytest

from evalpipe_tests.simulations.online_designs import coverage, found_on_any_day

pytestmark = pytest.mark.outside

ANY = ("better", "worse")


def test_intervals_keep_their_coverage_when_a_sessions_requests_are_alike():
    held = coverage(250)
    assert all(share >= 0.91 for share in held.values()), held
    assert held["acceptance_rate"] <= 0.98


def test_daily_looks_at_an_unchanged_system_seldom_find_anything():
    assert found_on_any_day(100, ANY) <= 0.05


def test_days_that_differ_anyway_are_no_finding_in_a_before_and_after():
    assert found_on_any_day(60, ANY, (3000, 3000), shock=0.05) <= 0.05


def test_a_real_loss_is_found():
    assert found_on_any_day(30, ("worse",), accepted=-0.1) >= 0.8
