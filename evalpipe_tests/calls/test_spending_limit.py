import random

import pytest

from evalpipe import api
from evalpipe.calls.spending_limit import LimitReached
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import COST, PRICE, cases, items, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

APP = {
    "app.py": """
    def priced(item):
        return {"output": "Hi", "cost_usd": 0.25}
    def silent(item):
        return "Hi"
    """
}


def test_a_wave_of_calls_does_not_pass_the_limit_and_the_next_run_pays_for_the_rest(tmp_path):
    with Endpoint(Reply(verdict("held"), delay_s=0.005)) as endpoint:
        project = judge_in(tmp_path, **model_at(endpoint, concurrency=64))
        with pytest.raises(LimitReached, match=r"limit of \$10.1, with \$10 spent.*30 calls still to make"):
            judge(project, cases(80), CallUsage.within(50.5 * COST))
        assert len(endpoint.requests) == 50
        assert endpoint.most_in_flight > 4
        judge(project, cases(80), call_usage := CallUsage.within(30.5 * COST))
    assert len(endpoint.requests) == 80
    assert (call_usage.cost_usd, call_usage.limit.spent_usd) == pytest.approx((80 * COST, 30 * COST))


def test_replies_of_very_uneven_length_pass_the_limit_by_less_than_one_call(tmp_path):
    rng = random.Random(1)
    lengths = [1] + [int(rng.lognormvariate(5, 1)) for _ in range(299)]
    with Endpoint([Reply("Hi", completion_tokens=one, delay_s=one / 50_000) for one in lengths]) as endpoint:
        project = system_in(tmp_path, **model_at(endpoint, concurrency=64))
        with pytest.raises(LimitReached):
            run(project, items(300), call_usage := CallUsage.within(200))
    costs = [0.1 + length / 100 for length in lengths[: len(endpoint.requests)]]
    assert call_usage.limit.spent_usd == pytest.approx(sum(costs))
    assert 200 - 2 * max(costs) < sum(costs) < 200 + max(costs)


def test_a_model_without_a_price_is_refused_before_any_call_and_a_free_one_is_not(tmp_path):
    with Endpoint() as endpoint:
        with pytest.raises(EvalpipeError, match=r"systems.v1: the model's price is not known"):
            run(system_in(tmp_path, **model_at(endpoint, price=None)), items(5), CallUsage.within(100))
        assert not endpoint.requests
        run(system_in(tmp_path, **model_at(endpoint, price={"input": 0, "output": 0})), items(5), CallUsage.within(0))
    assert len(endpoint.requests) == 5


def test_replies_without_tokens_are_not_taken_for_free(tmp_path):
    with Endpoint(Reply("Hi", prompt_tokens=0)) as endpoint, pytest.raises(EvalpipeError, match="neither tokens nor"):
        run(system_in(tmp_path, **model_at(endpoint)), items(20), CallUsage.within(100))
    assert len(endpoint.requests) == 1


def test_own_code_counts_at_the_cost_that_it_reports(tmp_path):
    with pytest.raises(LimitReached):
        run(system_in(tmp_path, APP, python="app:priced", version="1"), items(20), call_usage := CallUsage.within(1))
    assert (call_usage.system, call_usage.limit.spent_usd) == (4, 1)


def test_own_code_without_a_cost_is_refused_if_it_names_a_model_and_else_shown_as_uncounted(tmp_path):
    run(system_in(tmp_path, APP, python="app:silent", version="1"), items(9), call_usage := CallUsage.within(1))
    assert call_usage.limit.uncounted == 9
    with pytest.raises(EvalpipeError, match="has a model behind it"):
        run(system_in(tmp_path, python="app:silent", version="2", model="openai/any"), items(9), CallUsage.within(1))


@pytest.mark.parametrize("written", [-1, float("nan"), float("inf"), "5"])
def test_a_limit_is_an_amount(written):
    with pytest.raises(EvalpipeError, match="US dollars"):
        CallUsage.within(written)


@pytest.mark.outside
def test_a_gate_that_is_cut_short_decides_nothing(frozen):
    with Endpoint(verdict("held")) as endpoint:
        frozen.configure(judges={"j1": {"model": "openai/any", "api_base": endpoint.openai, "price": PRICE}})
        assert "nothing decided" in frozen.error("gate", "good", "--max-cost", str(139.5 * COST))
        assert len(endpoint.requests) == 139
        assert not frozen.sql("select * from decisions")
        decision = api.gate("good", max_cost=1, project=frozen.root)
    assert (decision.verdict, decision.calls["judge"]) == ("promote", 1)
