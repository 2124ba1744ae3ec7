"""What single providers do differently: their refusals, prices, credentials and retired models."""

import os
import re
import socket
import time
from datetime import date

import pytest

from evalpipe.calls import deprecation
from evalpipe.calls.forecast import Prompts, forecast
from evalpipe.calls.prices import Rates, Usage, listing, listing_of
from evalpipe.calls.prompt_cache import PromptPrefix
from evalpipe.calls.route import route_to
from evalpipe.config.callables import System
from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import COST, PRICE, items, local_bytes, model_at, run, system_in
from evalpipe_tests.certificates import untrusted_server
from evalpipe_tests.documents import PAGES, ROOT
from evalpipe_tests.endpoint import Endpoint, Reply

pytestmark = pytest.mark.filterwarnings("ignore:.*ReadOnly")
BEDROCK = "bedrock/us.amazon.nova-pro-v1:0"
CONVERSED = {
    "output": {"message": {"role": "assistant", "content": [{"text": "Hi"}]}},
    "stopReason": "end_turn",
    "usage": {"inputTokens": 100, "outputTokens": 10, "totalTokens": 110},
}


@pytest.fixture(autouse=True)
def only_loopback(monkeypatch, tmp_path):
    """A credential chain finds nothing of this machine's, and can reach nothing but the test's own servers."""
    for name in [name for name in os.environ if re.match("AWS_|AZURE_|IDENTITY_|MSI_|IMDS_|.*_PROXY", name.upper())]:
        monkeypatch.delenv(name)
    for name in ("AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "BOTO_CONFIG"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
    monkeypatch.setenv("AWS_REGION", "us-east-1")
    monkeypatch.setenv("OPENROUTER_API_KEY", "a-private-value-41")
    elsewhere, resolve, connect = [], socket.getaddrinfo, socket.socket.connect

    def check(host):
        if host != "127.0.0.1":
            elsewhere.append(host)
            raise OSError(f"{host} is not one of the test's servers")

    monkeypatch.setattr(socket, "getaddrinfo", lambda host, *rest, **more: check(host) or resolve(host, *rest, **more))
    monkeypatch.setattr(socket.socket, "connect", lambda own, address: check(address[0]) or connect(own, address))
    yield
    assert elsewhere == []


@pytest.fixture(params=["openrouter", "openai"])
def openrouter(request):
    """OpenRouter over each transport."""
    return lambda endpoint, **more: {
        "model": f"{request.param}/acme/unlisted",
        "api_base": f"{endpoint.url}/openrouter/v1",
        **more,
    }


def flagged(status):
    metadata = {"reasons": ["violence"], "flagged_input": "half of an addr...ess", "provider_name": "Acme"}
    error = {"code": 403, "message": "It requires moderation on Acme. Your input was flagged.", "metadata": metadata}
    return Reply(status=status, json={"error": error})


@pytest.mark.parametrize("status", [403, 200])
def test_an_input_that_moderation_refuses_is_that_items_error_and_not_the_keys(tmp_path, openrouter, status):
    with Endpoint(lambda request: flagged(status) if "question 1" in request.text else "Hi") as endpoint:
        outputs = run(project := system_in(tmp_path, **openrouter(endpoint)), items(3))
    assert [output.error for output in outputs] == [None, "HTTP 403 the provider's moderation refused this input", None]
    assert b"half of an addr" not in local_bytes(project)


def test_moderation_behind_a_url_is_that_items_error_too(tmp_path):
    with Endpoint(flagged(403)) as endpoint:
        assert "moderation" in run(system_in(tmp_path, http={"url": endpoint.url}, version="1"))[0].error


def test_any_other_403_still_stops_the_run(tmp_path, openrouter):
    with Endpoint(Reply("Key limit exceeded", 403)) as endpoint, pytest.raises(EvalpipeError, match="_API_KEY"):
        run(system_in(tmp_path, **openrouter(endpoint)))


@pytest.mark.parametrize(
    ("usage", "price", "cost"),
    [
        ({"cost": 0.03, "is_byok": False, "cost_details": {"upstream_inference_cost": 0.03}}, None, 0.03),
        ({"cost": 0.01, "is_byok": True, "cost_details": {"upstream_inference_cost": 0.2}}, None, 0.21),
        ({"cost": 0.01, "is_byok": True}, None, None),
        ({"cost": -1}, None, None),
        ({"cost": 0.03}, PRICE, COST),
    ],
)
def test_openrouters_own_cost_counts_unless_a_price_is_set(tmp_path, openrouter, usage, price, cost):
    with Endpoint(Reply("Hi", usage=usage)) as endpoint:
        assert run(system_in(tmp_path, **openrouter(endpoint, price=price)))[0].cost_usd == pytest.approx(cost)


def test_another_gateways_cost_is_in_no_known_unit(tmp_path):
    with Endpoint(Reply("Hi", usage={"cost": 3})) as endpoint:
        assert run(system_in(tmp_path, **model_at(endpoint, price=None)))[0].cost_usd is None


@pytest.mark.parametrize("model", ["openai/gpt-5.5", "openai/responses/gpt-5.5"])
@pytest.mark.parametrize(
    ("asked", "served", "ending"),
    [
        ("priority", None, "_priority"),
        ("auto", "priority", "_priority"),
        ("flex", "flex", "_flex"),
        ("fast", "default", ""),
    ],
)
def test_a_call_is_priced_at_the_tier_that_served_it(tmp_path, model, asked, served, ending):
    with Endpoint(Reply("Hi", service_tier=served)) as endpoint:
        config = model_at(endpoint, model=model, price=None, decoding={"service_tier": asked})
        (output,) = run(system_in(tmp_path, **config))
    rates = listing("gpt-5.5")
    expected = 100 * rates[f"input_cost_per_token{ending}"] + 10 * rates[f"output_cost_per_token{ending}"]
    assert output.cost_usd == pytest.approx(expected)


def test_a_tier_holds_for_long_and_cached_prompts_and_is_unknown_where_it_is_not_listed():
    rates = listing("gpt-6-astra")
    expected = 100_000 * rates["input_cost_per_token_above_272k_tokens_priority"]
    expected += 200_000 * rates["cache_read_input_token_cost_above_272k_tokens_priority"]
    long = Usage(300_000, 0, cache_read=200_000)
    assert Rates(None, "openai", "gpt-6-astra").cost(long, "priority") == pytest.approx(expected)
    assert Rates(None, "openai", "gpt-3.5-turbo").cost(long, "flex") is None


def test_a_dry_run_is_priced_at_the_tier_that_is_asked_for(tmp_path):
    prompts = Prompts([PromptPrefix("")], lambda _: [{"role": "user", "content": "Hi"}], lambda: 100)
    standard, flex = (
        forecast(system_in(tmp_path, model="openai/gpt-5.5"), System(model="openai/gpt-5.5", decoding=d), "v1", prompts)
        for d in ({}, {"service_tier": "flex"})
    )
    assert flex.cost_usd == pytest.approx(standard.cost_usd / 2)


def profile(tmp_path, monkeypatch):
    keys = "aws_access_key_id = OFTHEPROFILE\naws_secret_access_key = its-secret-9"
    (tmp_path / "AWS_SHARED_CREDENTIALS_FILE").write_text(f"[evals]\n{keys}\n")
    monkeypatch.setenv("AWS_PROFILE", "evals")


def test_bedrock_without_credentials_names_its_chain_and_sends_nothing(tmp_path):
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match=r"credential chain.*AWS_PROFILE"):
        run(system_in(tmp_path, model=BEDROCK, api_base=endpoint.url))
    assert endpoint.requests == []


def test_bedrock_is_signed_for_by_the_chain_and_its_424_is_the_models_error(tmp_path, monkeypatch):
    profile(tmp_path, monkeypatch)
    invalid = Reply(status=424, json={"message": "Model produced invalid sequence as part of ToolUse."})
    with Endpoint(lambda request: invalid if "question 1" in request.text else Reply(json=CONVERSED)) as endpoint:
        good, bad = run(system_in(tmp_path, model=BEDROCK, api_base=endpoint.url), items(2))
    assert good.text == "Hi"
    assert re.match("HTTP 424 .*invalid sequence", bad.error)
    assert sum("question 1" in request.text for request in endpoint.requests) == 1
    assert "Credential=OFTHEPROFILE/" in endpoint.requests[0].headers["Authorization"]


def test_a_424_that_is_bedrocks_own_fault_is_asked_again(tmp_path, monkeypatch):
    profile(tmp_path, monkeypatch)
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)
    fault = {"message": "The system encountered an unexpected error during processing. Try your request again."}
    with Endpoint([Reply(status=424, json=fault), Reply(json=CONVERSED)]) as endpoint:
        assert run(system_in(tmp_path, model=BEDROCK, api_base=endpoint.url))[0].text == "Hi"


def test_bedrocks_refusal_of_a_role_gives_its_reason(tmp_path, monkeypatch):
    profile(tmp_path, monkeypatch)
    denied = Reply(status=403, json={"message": "The role is not authorized to perform: bedrock:InvokeModel"})
    with Endpoint(denied) as endpoint, pytest.raises(EvalpipeError, match=r"credential chain.*bedrock:InvokeModel"):
        run(system_in(tmp_path, model=BEDROCK, api_base=endpoint.url))


def test_azure_takes_the_token_of_a_managed_identity(tmp_path, monkeypatch):
    token = Reply(json={"access_token": "of-the-identity", "expires_on": str(int(time.time()) + 7200)})
    with Endpoint(token) as identity, Endpoint("Hi") as endpoint:
        for name, value in {"IDENTITY_ENDPOINT": identity.url, "IDENTITY_HEADER": "h", "AZURE_CLIENT_ID": "c"}.items():
            monkeypatch.setenv(name, value)
        assert run(system_in(tmp_path, model="azure/drafts", api_base=endpoint.url))[0].text == "Hi"
    assert endpoint.requests[0].headers["Authorization"] == "Bearer of-the-identity"


def test_an_azure_chain_that_gives_no_token_stops_the_run(tmp_path, monkeypatch):
    refusal = Reply(status=400, json={"statusCode": 400, "message": "No such identity"})
    with Endpoint(refusal) as identity, Endpoint("Hi") as endpoint:
        settings = {"IDENTITY_ENDPOINT": identity.url, "IDENTITY_HEADER": "h", "AZURE_CLIENT_ID": "d"}
        # LiteLLM keeps one credential for each scope, as long as the process lasts.
        for name, value in (settings | {"AZURE_SCOPE": "api://another/.default"}).items():
            monkeypatch.setenv(name, value)
        with pytest.raises(EvalpipeError, match="credential chain of azure"):
            run(system_in(tmp_path, model="azure/drafts", api_base=endpoint.url, retries=0))
    assert endpoint.requests == []


def test_azure_without_its_library_or_a_key_says_how_to_get_either(tmp_path, monkeypatch):
    monkeypatch.setattr("evalpipe.calls.litellm_transport.find_spec", lambda name: None)
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match=r"AZURE_API_KEY.*evalpipe\[azure\]"):
        run(system_in(tmp_path, model="azure/drafts", api_base=endpoint.url))


def test_azures_refusal_names_the_variable_that_was_used(tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "a-private-value-42")
    with (
        Endpoint(Reply(status=401)) as endpoint,
        pytest.raises(EvalpipeError, match="AZURE_OPENAI_API_KEY was refused"),
    ):
        run(system_in(tmp_path, model="azure/drafts", api_base=endpoint.url))


def test_azure_is_told_not_to_store_a_response(tmp_path, monkeypatch):
    monkeypatch.setenv("AZURE_API_KEY", "a-private-value-42")
    with Endpoint("Hi") as endpoint:
        assert run(system_in(tmp_path, model="azure/gpt-5.4-pro", api_base=endpoint.url))[0].text == "Hi"
    assert endpoint.requests[0].body["store"] is False


def test_a_workflow_passes_on_the_chains_variables_unless_a_key_is_named():
    chain = route_to(System(model=BEDROCK), "here").credential_variables
    assert chain == ["AWS_BEARER_TOKEN_BEDROCK", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_REGION"]
    assert route_to(System(model=BEDROCK, api_key_env="MINE"), "here").credential_variables == ["MINE"]


@pytest.mark.parametrize("model", ["openai/local", "openrouter/local"])
def test_a_certificate_that_is_not_trusted_is_named_with_its_fault(tmp_path, model):
    with untrusted_server(tmp_path) as url, pytest.raises(EvalpipeError, match=r"self.signed.*SSL_CERT_FILE"):
        run(system_in(tmp_path, model=model, api_base=url, retries=0))


def test_every_model_that_the_product_names_is_listed_and_has_no_end():
    sources = [*(ROOT / "evalpipe").rglob("*.py"), *(ROOT / "evalpipe/templates").rglob("*.y*ml")]
    files = [file for file in [*PAGES, *sources] if file.name not in ("CHANGELOG.md", "family.py")]
    example = re.compile(r"\b(openai|anthropic|gemini|azure|bedrock|groq|mistral|openrouter)/([a-z][\w./:-]*\d[\w.-]*)")
    named = {(match[1], match[2].rstrip(".")) for file in files for match in example.finditer(file.read_text("utf-8"))}
    assert len(named) >= 2
    assert [model for model in named if not listing_of(*model) or "deprecation_date" in listing_of(*model)] == []


@pytest.mark.parametrize(
    ("model", "today", "notice"),
    [
        ("openai/gpt-4o-mini", date(2026, 1, 1), None),
        ("openai/gpt-4o-mini", date(2027, 1, 13), "openai/gpt-4o-mini will be retired on 2027-01-14"),
        ("gpt-4o-mini", date(2027, 1, 14), "gpt-4o-mini was retired on 2027-01-14"),
        ("hosted_vllm/gpt-4o-mini", date(2027, 1, 14), None),
    ],
)
def test_a_models_end_is_announced_from_half_a_year_before(model, today, notice):
    assert deprecation.deprecation_notice(model, today) == notice


def test_a_retired_model_is_warned_of_once_and_named_as_the_cause_of_a_404(tmp_path, capsys):
    deprecation._warn_once.cache_clear()
    with Endpoint(["Hi", Reply(status=404)]) as endpoint:
        run(project := system_in(tmp_path, **model_at(endpoint, model="openai/gpt-4-turbo")))
        with pytest.raises(EvalpipeError, match="was retired on 2026-10-23"):
            run(project, items(2))
    assert capsys.readouterr().err.count("warning: systems.v1: openai/gpt-4-turbo was retired on 2026-10-23") == 1
