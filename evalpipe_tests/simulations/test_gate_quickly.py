"""The gate's two error rates in the reference design, on few enough seeded runs to be among the quick tests.

It catches a gross fault in the rule. test_proofs.py and test_gate_error_rates.py hold the rates more tightly.
"""

from evalpipe_tests.simulations.gate_designs import RAREST, REFERENCE
from evalpipe_tests.simulations.proof_designs import Logs, Rates
from evalpipe_tests.simulations.test_gate_error_rates import simulation_error

RUNS = 40


def test_the_gate_proves_an_unchanged_system_and_never_promotes_a_drop_in_the_rarest_stratum():
    logs = Logs(REFERENCE)
    assert Rates.of(logs.runs(RUNS)).proven >= 0.98 - simulation_error(0.02, RUNS)
    assert Rates.of(logs.runs(RUNS, 0.22, RAREST)).promote == 0
