import pytest

from evalpipe.calls.missing import Missing
from evalpipe.calls.prices import Rates, Usage, listing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import COST, PRICE, items, judge, judge_in, local_bytes, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, unused_url, verdict

KEY = "a-private-value-41"
TOOLS = [{"type": "function", "function": {"name": "refund", "parameters": {"type": "object", "properties": {}}}}]


@pytest.fixture(params=["openai", "anthropic"])
def model(request, monkeypatch):
    """The same model over each transport."""
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)
    monkeypatch.setenv(f"{request.param.upper()}_API_KEY", KEY)

    def at(url, **more):
        if request.param == "openai":
            return {"model": "openai/local", "api_base": f"{url}/v1", "price": PRICE, **more}
        return {"model": "anthropic/claude-sonnet-4-5", "api_base": url, "price": PRICE, **more}

    return at


def test_a_model_answers_with_text_tool_calls_and_a_cost(tmp_path, model):
    with Endpoint(Reply("Done.", tool_calls={"refund": {"order": 7}})) as endpoint:
        (output,) = run(system_in(tmp_path, **model(endpoint.url, tools=TOOLS, decoding={"temperature": 0.3})))
    assert (output.text, output.tool_calls) == ("Done.", [{"name": "refund", "arguments": {"order": 7}}])
    assert output.cost_usd == pytest.approx(COST)
    (request,) = endpoint.requests
    assert (request.text, request.body["temperature"]) == ("question 0", 0.3)
    assert KEY in request.headers.get("x-api-key", request.headers.get("authorization"))
    assert request.headers["X-Evalpipe-Evaluation"] == "true"


def test_a_judge_is_held_to_a_schema(tmp_path, model):
    with Endpoint(verdict("held")) as endpoint:
        assert judge(judge_in(tmp_path, **model(endpoint.url)))[0].label == "held"
    assert "'enum': ['broken', 'slips', 'held']" in str(endpoint.requests[0].body)
    assert "temperature" not in endpoint.requests[0].body


def test_cached_tokens_are_priced_once_at_their_own_rate(tmp_path, model):
    with Endpoint(Reply("Hi", cached_tokens=80)) as endpoint:
        (output,) = run(system_in(tmp_path, **model(endpoint.url, price={**PRICE, "cached_input": 100})))
    assert output.cost_usd == pytest.approx((20 * 1000 + 80 * 100 + 10 * 10_000) / 1e6)


@pytest.mark.parametrize("reply", [Reply(status=500), Reply(status=529), Reply(disconnect=True)])
def test_there_is_no_retry_layer_below_ours(tmp_path, model, reply):
    with Endpoint(reply) as endpoint:
        assert isinstance(run(system_in(tmp_path, **model(endpoint.url, retries=1)))[0], Missing)
    assert len(endpoint.requests) == 2


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(f"bad key {KEY}", status=401), "_API_KEY was refused"),
        (Reply(status=429, headers={"Retry-After": "900"}), "wait of 900 s"),
        (Reply(f"no model for {KEY}", status=404), "does not know"),
        (Reply("Unsupported value: 'temperature'", status=400), "rejects even a trivial request.*'temperature'"),
    ],
)
def test_a_fault_in_the_settings_stops_the_run_and_is_not_journalled(tmp_path, model, reply, message):
    with Endpoint(reply) as endpoint:
        project = system_in(tmp_path, **model(endpoint.url, concurrency=1, decoding={"temperature": 0}))
        with pytest.raises(EvalpipeError, match=message) as raised:
            run(project, items(3))
        assert len(endpoint.requests) <= 2
        endpoint.script = "Hi"
        assert [output.text for output in run(project, items(3))] == ["Hi"] * 3
    assert KEY not in str(raised.value)


def test_a_request_rejected_for_its_own_content_is_that_items_error(tmp_path, model):
    with Endpoint(lambda request: Reply(f"too long, {KEY}", status=400) if "question" in request.text else "{}") as end:
        project = system_in(tmp_path, **model(end.url))
        outputs = run(project, items(3))
    assert all("too long" in output.error and KEY not in output.error for output in outputs)
    assert len(end.requests) == 3 + 1
    assert KEY.encode() not in local_bytes(project)


@pytest.mark.filterwarnings("ignore:.*ReadOnly")
@pytest.mark.parametrize(
    "provider",
    ["openai", "anthropic", "azure", "cohere_chat", "deepseek", "gemini", "perplexity", "together_ai"],
)
def test_a_call_is_marked_as_an_evaluation_and_its_key_does_not_follow_a_redirect(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("MY_KEY", KEY)
    with Endpoint() as elsewhere, Endpoint() as endpoint:
        endpoint.script = lambda request: Reply(status=307, headers={"Location": elsewhere.url + request.path})
        with pytest.raises(EvalpipeError, match="redirects"):
            run(system_in(tmp_path, model=f"{provider}/local", api_base=endpoint.url, api_key_env="MY_KEY"))
    assert elsewhere.requests == []
    assert endpoint.requests[0].headers["X-Evalpipe-Evaluation"] == "true"


def test_a_closed_port_is_named(tmp_path, model):
    with pytest.raises(EvalpipeError, match=r"cannot be reached: no connection to 127.0.0.1"):
        run(system_in(tmp_path, **model(unused_url(), retries=0)))


def test_an_empty_reply_is_a_named_error_that_still_costs(tmp_path, model):
    with Endpoint(Reply(None, finish_reason="length")) as endpoint:
        (output,) = run(system_in(tmp_path, **model(endpoint.url)), call_usage=(call_usage := CallUsage()))
    assert "reply was empty (finish_reason: length)" in output.error
    assert call_usage.cost_usd == pytest.approx(COST)


def test_no_parameter_is_sent_that_the_user_did_not_set(tmp_path):
    with Endpoint() as endpoint:
        run(system_in(tmp_path, **model_at(endpoint)))
    assert endpoint.requests[0].body == {"model": "local", "messages": [{"role": "user", "content": "question 0"}]}


def test_half_a_surrogate_pair_does_not_lose_the_reply(tmp_path):
    with Endpoint("cut \ud83d") as endpoint:
        assert run(system_in(tmp_path, **model_at(endpoint)))[0].text == "cut \ufffd"


def test_a_missing_key_is_named_before_anything_is_sent(tmp_path, monkeypatch):
    monkeypatch.delenv("NO_SUCH_KEY", raising=False)
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match="needs a key in NO_SUCH_KEY"):
        run(system_in(tmp_path, **model_at(endpoint, api_key_env="NO_SUCH_KEY")))
    assert endpoint.requests == []


def test_an_unknown_provider_is_named(tmp_path):
    with pytest.raises(EvalpipeError, match='no provider "opnai"'):
        run(system_in(tmp_path, model="opnai/local", api_base=unused_url()))


def test_an_unknown_cost_is_not_zero(tmp_path):
    without_usage = Reply(json={"choices": [{"message": {"content": "Hi"}}]})
    with Endpoint(["Hi", without_usage]) as endpoint:
        unpriced = run(system_in(tmp_path, **model_at(endpoint, price=None)), call_usage=(call_usage := CallUsage()))
        uncounted = run(system_in(tmp_path, **model_at(endpoint)), call_usage=call_usage, repeat=1)
    assert (unpriced[0].cost_usd, uncounted[0].cost_usd, call_usage.unknown_cost) == (None, None, 2)


def test_listed_prices_follow_the_provider_and_the_prompts_length():
    listed = listing("gpt-4o-mini")
    expected = 600 * listed["input_cost_per_token"] + 400 * listed["cache_read_input_token_cost"]
    assert Rates(None, "openai", "gpt-4o-mini").cost(Usage(1000, 0, cache_read=400)) == pytest.approx(expected)
    assert Rates(None, "hosted_vllm", "gpt-4o-mini").cost(Usage(1000, 0)) is None
    long_rate = listing("gemini/gemini-2.5-pro")["input_cost_per_token_above_200k_tokens"]
    assert Rates(None, "gemini", "gemini-2.5-pro").cost(Usage(300_000, 0)) == pytest.approx(300_000 * long_rate)


@pytest.mark.parametrize("provider", ["maritalk", "aiohttp_openai"])
def test_a_provider_whose_client_would_follow_a_redirect_is_refused(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("MY_KEY", KEY)
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match="write model: openai/local"):
        run(system_in(tmp_path, model=f"{provider}/local", api_base=endpoint.url, api_key_env="MY_KEY"))
    assert endpoint.requests == []
