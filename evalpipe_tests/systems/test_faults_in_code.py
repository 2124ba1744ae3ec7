"""A function or a command passes on the fault of the service that it calls."""

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.systems.passing_faults import is_passing_fault
from evalpipe_tests.calling import run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply

CLIENTS = """
import urllib.request

def with_httpx(item):
    import httpx
    return httpx.post(URL, json={}).raise_for_status().text

def with_requests(item):
    import requests
    requests.post(URL, json={}).raise_for_status()

def with_urllib(item):
    request = urllib.request.Request(URL, b"{}", {"Content-Type": "application/json"})
    return urllib.request.urlopen(request).read().decode()

def with_openai(item):
    import openai
    openai.OpenAI(base_url=URL, api_key="local", max_retries=0).chat.completions.create(model="a", messages=[])

def wrapped(item):
    try:
        with_urllib(item)
    except OSError as error:
        raise RuntimeError("no draft") from error
"""


@pytest.mark.parametrize("client", ["with_httpx", "with_requests", "with_urllib", "with_openai", "wrapped"])
def test_a_status_means_the_same_whichever_client_raises_it(tmp_path, client):
    def passes(status):
        endpoint.script = [Reply(status=status)]
        project = system_in(tmp_path, files, python=f"app:{client}", version=str(status))
        return is_passing_fault(run(project)[0].error)

    with Endpoint("good") as endpoint:
        files = {"app.py": f"URL = {endpoint.openai!r}{CLIENTS}"}
        assert [status for status in (400, 404, 408, 429, 500, 529) if passes(status)] == [408, 429, 500, 529]
        for status, problem in [(402, "no credit"), (401, "key is missing or was refused")]:
            with pytest.raises(EvalpipeError, match=problem):
                passes(status)


@pytest.mark.parametrize(
    ("script", "passes"),
    [
        ("echo 'curl: (22) The requested URL returned error: 503' >&2", True),
        ("echo 'httpx.ReadTimeout' >&2", True),
        ("echo 'openai.APITimeoutError: Request timed out.'", True),
        (r"printf 'RateLimitError: 429 Slow down\n  at a\n  at b\n  at c\nNode.js v22' >&2", True),
        (r"printf 'HTTP 503, retrying\nTraceback (most recent call last):\n a\n b\nKeyError: 1' >&2", False),
        ("echo 'ValueError: order 503 has no timeout' >&2", False),
    ],
)
def test_a_failing_command_may_print_a_passing_fault(tmp_path, script, passes):
    project = system_in(tmp_path, {"draft.sh": f"{script}; exit 1"}, command="sh draft.sh", version="1")
    assert is_passing_fault(run(project)[0].error) == passes


@pytest.mark.outside
def test_a_block_on_a_functions_passing_fault_says_so_and_the_next_run_clears_it(frozen):
    with Endpoint(lambda request: Reply(status=503) if request.number == 5 else "good") as endpoint:
        frozen.write("client.py", f"URL = {endpoint.url!r}{CLIENTS}")
        frozen.configure(systems={"v2": {"python": "client:with_urllib", "version": "1"}})
        assert "running again may clear" in frozen.json("gate", "v2", status=1)["reasons"][0]["message"]
        assert frozen.json("gate", "v2")["calls"]["system"] == 1


def test_the_time_of_post_processing_is_part_of_the_latency(tmp_path):
    files = {"app.py": "import time\ndef slow(text, item): return time.sleep(0.05) or text"}
    files["v1.csv"] = "id,output,latency_ms\ni0,Hi,1000"
    assert run(system_in(tmp_path, files, recorded="v1.csv", post_processing="app:slow"))[0].latency_ms >= 1050


def test_a_failure_of_no_pii_names_the_option_that_allows_a_value(frozen):
    frozen.write("signed.py", "def reply(item): return 'good. Write to help@shop.example'")
    frozen.configure(systems={"v2": {"python": "signed:reply", "version": "1"}}, checks=["no_pii"])
    assert "list it under allow" in frozen.json("gate", "v2", status=1)["reasons"][0]["message"]
