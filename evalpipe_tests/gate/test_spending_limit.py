"""`--max-cost` inside the reserve's rounds: the gate stops, decides nothing, and goes on where it stopped."""

import json

import pytest

from evalpipe.calls.spending_limit import LimitReached
from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run.gate_requests import ask
from evalpipe.gate.run.plan import Plan
from evalpipe.results import as_json
from evalpipe_tests import drafter, gating
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.folders import Folder

CORE, CALL_USD = 40, 0.001


@pytest.fixture
def served(tmp_path):
    """A project whose systems and judge are one local server. `worse` fails in Turkish, but only beyond the core."""

    def script(request):
        if request.body["model"] == "judge":
            return verdict("broken" if "sour reply" in request.text else "held")
        is_bad = (
            request.body["model"] == "worse" and request.text not in core and int(request.text.split()[-1]) % 11 == 0
        )
        return f"{'sour' if is_bad else 'sweet'} reply of {request.body['model']}"

    with Endpoint(script) as endpoint:
        # A reply reports 100 tokens of prompt.
        at = {"api_base": endpoint.openai, "price": {"input": CALL_USD * 10_000, "output": 0}}
        folder = drafter.write(
            Folder(tmp_path / "project"),
            drafter.requests(1500),
            task_set={"size": CORE, "strata": ["language"], "sealed_fraction": 0, "min_per_group": 10},
            systems={
                name: {"model": f"hosted_vllm/{name}", "prompt": "ask.txt"} | at for name in ("old", "same", "worse")
            },
            judges={"j1": {"model": "hosted_vllm/judge"} | at},
            gate={"require_qualified_judge": False, "baseline": "old"},
        )
        folder.write("ask.txt", "{{ input }}")
        folder.json("freeze")
        core = {row["input"] for row in folder.sql("select input from items")}
        yield folder, endpoint


def assert_none_paid_twice(endpoint):
    assert len({json.dumps(request.body) for request in endpoint.requests}) == len(endpoint.requests)


@pytest.mark.outside
@pytest.mark.parametrize(
    ("candidate", "staged", "expected"),
    [
        ("same", False, "promote"),
        ("same", True, "promote"),
        ("worse", False, "block"),
    ],
)
def test_a_gate_that_is_stopped_again_and_again_comes_to_its_verdict_and_pays_no_call_twice(
    served, candidate, staged, expected
):
    folder, endpoint = served
    limit, stops, answer = (4 * CORE + 3) * CALL_USD, [], None
    while answer is None:
        request, before = ask(folder.project, candidate, None, None, None, staged=staged), len(endpoint.requests)
        plan = Plan(request)
        assert plan.stored_result is None
        if decided := plan.decided_without_a_run():
            answer = as_json(decided)
            break
        try:
            answer = gating.decide(request, CallUsage.within(limit))
        except LimitReached as stop:
            stops.append(str(stop))
        assert 0 < (len(endpoint.requests) - before) * CALL_USD <= limit + 1e-9
        limit = 17 * CALL_USD
    assert (answer["verdict"], answer["proven"]) == (expected, expected == "promote")
    assert answer["reserve_items"] > 0
    assert any("j1" in stop for stop in stops)
    assert any("j1" not in stop for stop in stops), "one of the two systems was stopped too"
    assert_none_paid_twice(endpoint)


@pytest.mark.outside
def test_the_command_ends_with_status_2_in_the_reserve_and_the_next_pays_only_for_the_rest(served):
    folder, endpoint = served
    limit = (4 * CORE + 25) * CALL_USD
    assert "nothing decided" in folder.error("gate", "same", "--max-cost", str(limit))
    paid = len(endpoint.requests)
    assert 4 * CORE < paid <= 4 * CORE + 25
    assert not folder.sql("select * from decisions")
    foreseen, answer = folder.json("gate", "same", "--dry-run"), folder.json("gate", "same")
    assert answer["proven"]
    assert foreseen["likely"]["cost_usd"] == pytest.approx(answer["cost_usd"], rel=0.5)
    assert answer["calls"]["system"] + answer["calls"]["judge"] == len(endpoint.requests) - paid
    for role in ("system", "judge"):
        assert foreseen["calls"][role] <= answer["calls"][role] <= foreseen["largest"]["calls"][role]
    assert_none_paid_twice(endpoint)
