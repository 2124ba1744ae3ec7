import pytest

from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.system import resolve_system
from evalpipe_tests.calling import judge_in, local_bytes, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint

RELEASED_ID = "c132cfdeacaa0f22"
"""Of the system in `service_id`, from the version that hashed no header."""


def service_id(folder, headers):
    project = system_in(folder, http={"url": "http://localhost:8000/draft", "headers": headers}, version="1")
    return resolve_system(project, "v1").system_id


def model_id(folder, headers):
    return resolve_system(system_in(folder, model="openai/a", decoding={"extra_headers": headers}), "v1").system_id


def judge_version(folder, headers):
    return resolve_judge(judge_in(folder, model="openai/a", decoding={"extra_headers": headers}), None).version


CREDENTIALS = [
    ("Authorization", "Bearer {}"),
    ("X-API-Key", "{}"),
    ("Ocp-Apim-Subscription-Key", "{}"),
    ("X-Auth-Token", "{}"),
    ("Cookie", "session={}"),
    ("X-Shop", "${{SHOP_TOKEN}}"),
]
OTHERS = [
    ("X-Variant", "{}"),
    ("X-Variant", "${{VARIANT}}"),
    ("X-Author", "{}"),
    ("X-Max-Tokens", "{}"),
    ("X-Routing-Key", "{}"),
    ("Cookie", "session=s1; arm={}"),
]


@pytest.mark.parametrize("identity", [service_id, model_id, judge_version])
def test_every_header_but_a_credential_is_part_of_an_id(tmp_path, monkeypatch, identity):
    def with_value(name, form, value):
        monkeypatch.setenv("SHOP_TOKEN", value)
        monkeypatch.setenv("VARIANT", value)
        return identity(tmp_path, {name: form.format(value)})

    assert [header for header in CREDENTIALS + OTHERS if with_value(*header, "a") != with_value(*header, "b")] == OTHERS


def test_a_service_with_credentials_alone_keeps_its_released_id(tmp_path):
    credentials = {name: form.format("a") for name, form in CREDENTIALS}
    assert service_id(tmp_path, {}) == service_id(tmp_path, credentials) == RELEASED_ID


def test_a_service_that_differs_by_a_header_gets_outputs_of_its_own(frozen):
    with Endpoint(lambda request: "bad" if request.headers["X-Variant"] == "b" else "good") as endpoint:
        systems = {arm: {"http": {"url": endpoint.url, "headers": {"X-Variant": arm}}, "version": "1"} for arm in "ab"}
        frozen.configure(systems=systems)
        assert frozen.json("gate", "b", "--baseline", "a", status=1)["verdict"] == "block"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_models_headers_are_sent_as_headers_and_its_credentials_are_not_kept(tmp_path, monkeypatch, provider):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    monkeypatch.setenv("GATEWAY", "open-sesame")
    decoding = {"extra_headers": {"X-Variant": "b", "X-Gateway-Auth": "Bearer ${GATEWAY}"}}
    with Endpoint(lambda request: request.headers["X-Gateway-Auth"]) as endpoint:
        base = endpoint.openai if provider == "openai" else endpoint.url
        project = system_in(tmp_path, **model_at(endpoint, model=f"{provider}/a", api_base=base, decoding=decoding))
        run(project)
    [request] = endpoint.requests
    assert (request.headers["X-Variant"], request.headers["X-Gateway-Auth"]) == ("b", "Bearer open-sesame")
    assert "extra_headers" not in request.body
    assert b"open-sesame" not in local_bytes(project)
