import pytest

from evalpipe_tests.simulations.fall_designs import UNCHANGED, Failures


def test_chance_falls_are_not_confirmed_and_a_sure_one_is():
    assert Failures().rates(20)["confirmed"] == 0
    assert Failures(broken=1).rates(10)["block"] == 1


@pytest.mark.outside
@pytest.mark.parametrize("design", UNCHANGED)
def test_adversarial_items_and_a_critical_dimension_keep_false_blocks_at_five_percent(design):
    # Over 300 runs, a true rate of 5% stays under 8% in 99 of 100 seeds.
    assert UNCHANGED[design].rates(300)["block"] <= 0.08
