import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from evalpipe.calls import pacer
from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.progress import watched_by
from evalpipe_tests.calling import items, model_at, run, system_in
from evalpipe_tests.endpoint import NEVER, Endpoint, Reply, unused_url


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)


def test_no_more_calls_are_in_flight_than_the_concurrency(tmp_path):
    with Endpoint(Reply("Hi", delay_s=0.1)) as endpoint:
        run(system_in(tmp_path, **model_at(endpoint, concurrency=3)), items(7))
    assert endpoint.most_in_flight == 3


def test_the_rate_limit_spaces_calls_and_the_wait_is_no_latency(tmp_path):
    with Endpoint() as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, requests_per_minute=300)), items(4))
    span_s = endpoint.requests[-1].at - endpoint.requests[0].at
    assert span_s > 0.4
    assert sorted(output.latency_ms for output in outputs)[2] < span_s * 1000 / 2


def test_one_429_holds_back_every_call_for_as_long_as_it_asks(tmp_path):
    script = [Reply(status=429, headers={"Retry-After": "0.8"}), Reply("Hi", delay_s=0.3), "Hi"]
    with Endpoint(script) as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, concurrency=2, retries=0)), items(6))
    assert [output.text for output in outputs] == ["Hi"] * 6
    assert len(endpoint.requests) == 7
    assert min(request.at for request in endpoint.requests[2:]) >= endpoint.requests[0].at + 0.8


def test_429_for_ever_is_a_stop_that_can_be_resumed(tmp_path, monkeypatch):
    assert pacer.PATIENCE_S < 120
    monkeypatch.setattr(pacer, "PATIENCE_S", 0.2)
    with Endpoint(["Hi", "Hi", Reply(status=429)]) as endpoint:
        project = system_in(tmp_path, **model_at(endpoint, concurrency=1))
        with pytest.raises(EvalpipeError, match=r"systems.v1 is held up by a rate limit.*goes on from here"):
            run(project, items(5))
        endpoint.script = "Hi"
        run(project, items(5), call_usage := CallUsage())
    assert (call_usage.system, call_usage.reused) == (3, 2)


@pytest.mark.parametrize(
    ("reply", "message"),
    [
        (Reply(status=429, headers={"Retry-After": "3600"}), "wait of 3600 s"),
        (Reply(status=429, headers={"Retry-After": "Fri, 01 Jan 2100 00:00:00 GMT"}), "asks for a wait"),
        (Reply("insufficient_quota", status=429), "no credit"),
        (Reply("no such model", status=404), "does not know openai/local"),
        (Reply("Incorrect key sk-l0ng...", status=401), r"the key in MY_KEY was refused \(HTTP 401\)"),
    ],
)
def test_what_every_call_would_get_stops_the_run_at_once(tmp_path, monkeypatch, reply, message):
    monkeypatch.setenv("MY_KEY", "sk-l0ng-and-private")
    with Endpoint(reply) as endpoint, pytest.raises(EvalpipeError, match=message) as raised:
        run(system_in(tmp_path, **model_at(endpoint, concurrency=1, api_key_env="MY_KEY")), items(20))
    assert len(endpoint.requests) == 1
    assert "sk-l0ng" not in str(raised.value)


def test_an_endpoint_that_is_down_stops_the_run(tmp_path):
    with pytest.raises(EvalpipeError, match="cannot be reached"):
        run(system_in(tmp_path, model="openai/local", api_base=unused_url()), items(20))


@pytest.mark.parametrize("reply", [Reply(status=500), Reply(disconnect=True), Reply(json={"error": "busy"}), NEVER])
def test_one_retry_is_two_requests_and_then_missing_evidence(tmp_path, reply):
    with Endpoint(reply) as endpoint:
        project = system_in(tmp_path, **model_at(endpoint, retries=1, timeout_s=0.4))
        assert isinstance(run(project)[0], Missing)
        assert len(endpoint.requests) == 2
        endpoint.script = "Hi"
        assert run(project)[0].text == "Hi"


def test_a_whole_outage_is_not_waited_out_call_by_call(tmp_path):
    with Endpoint(Reply(status=503)) as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, retries=0)), items(300))
    assert all("HTTP 503" in output.why for output in outputs)
    assert len(endpoint.requests) < 40


def test_one_failing_stratum_is_no_outage(tmp_path):
    failing = {item.input for item in items(40)}
    with Endpoint(lambda request: Reply("Hi", status=500 if request.text in failing else 200)) as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, retries=1)), items(200))
    assert [isinstance(output, Missing) for output in outputs] == [True] * 40 + [False] * 160


def test_calls_work_from_another_thread_and_under_a_running_loop(tmp_path):
    project = system_in(tmp_path, command="echo Hi", version="1")

    async def in_a_loop():
        return run(project, repeat=1)

    with ThreadPoolExecutor() as pool:
        assert pool.submit(run, project).result()[0].text == "Hi"
    assert asyncio.run(in_a_loop())[0].text == "Hi"


def test_progress_counts_each_call(tmp_path):
    seen = []

    @contextmanager
    def watcher(label, total):
        seen.append((label, total))
        yield seen.append

    with Endpoint() as endpoint, watched_by(watcher):
        run(system_in(tmp_path, **model_at(endpoint)), items(2))
    assert seen == [("Calling system v1", 2), 1, 1]
