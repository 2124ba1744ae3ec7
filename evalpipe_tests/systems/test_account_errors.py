import sys

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe_tests.calling import cases, items, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

NO_CREDIT = "Your credit balance is too low to access the Anthropic API."


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("anthropic", Reply(NO_CREDIT, status=400)),
        ("openai", Reply("API key not valid. Please pass a valid API key.", status=400)),
        ("openai", Reply("insufficient_quota", status=429)),
        ("openai", Reply(json={"error": {"code": 402, "message": "Top up."}})),
        ("openai", Reply("Konto gesperrt, Vorgang 4711", status=400)),
    ],
)
def test_an_account_that_fails_halfway_stops_the_run_and_leaves_no_failure(tmp_path, monkeypatch, provider, refusal):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "a-key")
    with Endpoint(["Hi", refusal]) as endpoint:
        base = endpoint.openai if provider == "openai" else endpoint.url
        project = system_in(tmp_path, **model_at(endpoint, model=f"{provider}/a", api_base=base, concurrency=1))
        with pytest.raises(EvalpipeError, match=r"credit|key"):
            run(project, items(3))
        endpoint.script = "Again"
        assert sorted(output.text for output in run(project, items(3))) == ["Again", "Again", "Hi"]


def test_a_judges_account_stops_the_run_too(tmp_path):
    with Endpoint([verdict("held"), Reply(NO_CREDIT, status=400)]) as endpoint:
        project = judge_in(tmp_path, **model_at(endpoint, concurrency=1))
        with pytest.raises(EvalpipeError, match="no credit"):
            judge(project, cases(3))


@pytest.mark.parametrize("refusal", [Reply(status=402), Reply(NO_CREDIT, status=500), Reply(NO_CREDIT, status=400)])
def test_a_service_that_passes_a_billing_error_on_stops_the_run(tmp_path, refusal):
    with Endpoint([refusal, "Hi"]) as endpoint:
        project = system_in(tmp_path, http={"url": endpoint.url}, version="1")
        with pytest.raises(EvalpipeError, match="no credit"):
            run(project)
        assert run(project)[0].text == "Hi"


@pytest.mark.parametrize("system", [{"python": "app:reply"}, {"command": [sys.executable, "app.py"]}])
def test_code_that_raises_its_providers_error_stops_the_run_and_its_own_error_does_not(tmp_path, monkeypatch, system):
    code = """
    import os
    def reply(item):
        raise ValueError(os.environ["PROBLEM"])
    if __name__ == "__main__":
        reply(None)
    """
    project = system_in(tmp_path, {"app.py": code}, **system, version="1")
    monkeypatch.setenv("PROBLEM", "Incorrect API key provided: sk-abc")
    with pytest.raises(EvalpipeError, match="a key is missing or was refused") as stop:
        run(project)
    assert "sk-abc" not in str(stop.value)
    monkeypatch.setenv("PROBLEM", "insufficient funds for this transfer")
    assert "insufficient funds" in run(project)[0].error
