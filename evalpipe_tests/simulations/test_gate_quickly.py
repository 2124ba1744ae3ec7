"""The gate's two error rates in the reference design, on few enough seeded runs to be among the quick tests.

It catches a gross fault in the rule. test_gate_error_rates.py holds the rates more tightly, in every design.
"""

from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE, verdict_rates
from evalpipe_tests.simulations.test_gate_error_rates import simulation_error

RUNS = 50


def test_the_gate_rarely_blocks_an_unchanged_system_and_mostly_blocks_a_drop_in_the_rarest_stratum():
    unchanged, worse = verdict_rates(REFERENCE, RUNS), verdict_rates(REFERENCE, RUNS, 0.22, RAREST)
    assert unchanged["promote"] >= 0.95 - simulation_error(0.05, RUNS)
    assert worse["block"] >= 0.8 - simulation_error(0.8, RUNS)
