"""The sequential rule's promises, with ample logs. gate_figures.py measures the same designs with more runs."""

import pytest

from evalpipe_tests.simulations import gate_designs as designs
from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE
from evalpipe_tests.simulations.proof_designs import AT_TOLERANCE, Logs, Rates, bound_holds, only_falls, with_deltas_set
from evalpipe_tests.simulations.session_designs import Sessions
from evalpipe_tests.simulations.test_gate_error_rates import simulation_error

pytestmark = pytest.mark.outside

RUNS = 150


@pytest.mark.parametrize("are_deltas_set", [False, True])
@pytest.mark.parametrize("name", AT_TOLERANCE)
def test_a_cell_that_is_truly_at_its_tolerance_is_seldom_promoted(name, are_deltas_set):
    design, drop, group = AT_TOLERANCE[name]
    runs = Logs(with_deltas_set(design) if are_deltas_set else design).runs(60, drop, group)
    assert Rates.of(runs).promote <= 0.05 + simulation_error(0.05, 60)


def test_a_drop_in_the_rarest_stratum_is_not_promoted():
    assert Rates.of(Logs(REFERENCE).runs(RUNS, 0.22, RAREST)).promote <= 0.01


@pytest.mark.parametrize(("staged", "most_pairs"), [(False, 1350), (True, 1100)])
def test_an_unchanged_system_is_proven_on_few_pairs(staged, most_pairs):
    rates = Rates.of(Logs(REFERENCE).runs(2 * RUNS, staged=staged))
    assert rates.proven >= 0.98 - simulation_error(0.02, 2 * RUNS)
    assert rates.pairs <= most_pairs


def test_a_drop_that_is_within_the_tolerance_but_certain_blocks():
    assert Rates.of(Logs(REFERENCE).runs(RUNS, scores=only_falls(REFERENCE, 0.05))).block >= 0.95


@pytest.mark.parametrize("name", designs.UNCHANGED | designs.HARDEST)
def test_an_unchanged_system_is_promoted_in_every_design(name):
    runs = Logs((designs.UNCHANGED | designs.HARDEST)[name]).runs(30)
    assert Rates.of(runs).promote >= 0.95 - simulation_error(0.05, 30)


@pytest.mark.parametrize(("drop", "group"), [(0.05, None), (0.22, RAREST)])
def test_with_no_reserve_the_stated_bound_is_true(drop, group):
    assert bound_holds(REFERENCE, RUNS, drop, group) >= 0.95 - simulation_error(0.05, RUNS)


@pytest.mark.parametrize("sessions", [35, 300])
def test_requests_that_rise_and_fall_with_their_session_keep_the_error_rates(sessions):
    most = 0.05 + simulation_error(0.05, 60)
    assert Rates.of(Sessions(sessions).runs(60)).block <= most
    assert Rates.of(Sessions(sessions).runs(60, drop=0.075)).proven <= most
    assert Rates.of(Sessions(sessions).runs(20, drop=0.4)).block >= 0.8
