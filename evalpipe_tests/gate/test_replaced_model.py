import pytest

from evalpipe.gate.run.gate_requests import ask
from evalpipe_tests import gating
from evalpipe_tests.calling import model_at
from evalpipe_tests.endpoint import Endpoint, Reply


@pytest.mark.outside
def test_outputs_of_a_replaced_model_promote_nothing_until_they_are_asked_again(frozen):
    def gate(candidate, baseline):
        return gating.decide(ask(frozen.project, candidate, baseline, None, None))

    with Endpoint(Reply("good", model="may")) as endpoint:
        frozen.configure(systems={f"v{seed}": model_at(endpoint, decoding={"seed": seed}) for seed in (1, 2, 3)})
        assert gate("v2", "v1")["verdict"] == "promote"
        endpoint.script = Reply("good", model="june")
        for candidate, baseline, stale in [("v3", "v1", "v1"), ("v2", "v3", "v2")]:
            result = gate(candidate, baseline)
            assert result["verdict"] == "inconclusive"
            assert f"Outputs of {stale} came from may, and june now answers" in result["reasons"][0]["message"]
        frozen.json("check", "v1", "--fresh")
        assert gate("v3", "v1")["verdict"] == "promote"
