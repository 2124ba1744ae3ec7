import statistics

import pytest

from evalpipe.calls.rate_limiter import LocalRateLimiter
from evalpipe_tests.calling import items, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply
from evalpipe_tests.quotas import Quota, simulate, simulate_queue

TOKENS = 500_000
slow = pytest.mark.outside


@pytest.mark.parametrize(
    "quota",
    [
        lambda: Quota(600),
        lambda: Quota(600, span_s=2, retry_after=True),
        lambda: Quota(TOKENS, "tokens"),
        lambda: Quota(600, headers="openai"),
        lambda: Quota(TOKENS, "tokens", headers="anthropic"),
        pytest.param(lambda: Quota(100), marks=slow),
        pytest.param(lambda: Quota(600, shape="fixed"), marks=slow),
        pytest.param(lambda: Quota(600, shape="sliding", retry_after=True), marks=slow),
        pytest.param(lambda: Quota(600, shape="fixed", headers="anthropic", retry_after=True), marks=slow),
        pytest.param(lambda: Quota(TOKENS, "tokens", "fixed", retry_after=True), marks=slow),
        pytest.param(lambda: Quota(TOKENS, "tokens", headers="openai"), marks=slow),
    ],
)
def test_a_quota_is_nearly_used_up_and_seldom_passed(quota):
    used, refused = simulate(quota(), calls=2000, concurrency=32)
    assert used >= 0.9
    assert refused < 0.02


@pytest.mark.parametrize("cap", [4, pytest.param(1, marks=slow), pytest.param(20, marks=slow)])
def test_a_cap_on_concurrent_requests_is_found_and_kept(cap):
    used, refused = simulate(cap=cap, calls=2000, concurrency=32)
    assert used >= 0.9
    assert refused < 0.02


@pytest.mark.parametrize("cap", [4, pytest.param(20, marks=slow), pytest.param(40, marks=slow)])
def test_with_no_configured_concurrency_a_cap_is_found_with_few_refusals(cap):
    used, refused = simulate(cap=cap, calls=2000, concurrency=None)
    assert used >= 0.9
    assert refused < 0.02


def test_a_server_with_room_gets_many_calls_at_once():
    assert simulate_queue(1000, calls=1500)[0] > 45


@pytest.mark.parametrize("slots", [1, 4])
def test_a_small_server_is_kept_busy_and_its_queue_short(slots):
    busy, latencies = simulate_queue(slots, calls=1000)
    assert busy > 0.85 * slots
    assert statistics.median(latencies) < 3


def test_a_server_too_slow_for_the_first_eight_calls_still_answers_them_all():
    assert len(simulate_queue(1, calls=100, latency_s=20)[1]) == 100


@pytest.mark.parametrize(("configured", "rises"), [({}, True), ({"concurrency": 8}, False)])
def test_concurrency_rises_unless_it_is_configured(tmp_path, configured, rises):
    with Endpoint(Reply("Hi", delay_s=0.05)) as endpoint:
        run(system_in(tmp_path, **model_at(endpoint, **configured)), items(60))
    assert (endpoint.most_in_flight > 8) == rises


def test_a_system_that_is_held_to_a_latency_budget_is_not_tried_with_more_calls(folder):
    with Endpoint(Reply("Hi", delay_s=0.05)) as endpoint:
        system_in(folder.root, **model_at(endpoint))
        folder.configure(gate={"p95_latency_ms": 900})
        run(folder.project, items(60))
    assert endpoint.most_in_flight <= 8


@pytest.mark.outside
def test_anthropic_s_headers_reach_the_pacer_through_litellm(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "local")
    headers = {"anthropic-ratelimit-requests-limit": "600", "anthropic-ratelimit-requests-remaining": "10"}
    heard = []
    monkeypatch.setattr(LocalRateLimiter, "end", lambda _, turn, quotas: heard.append(quotas))
    with Endpoint(Reply("Hi", headers=headers)) as endpoint:
        run(system_in(tmp_path, model="anthropic/claude-sonnet-4-5", api_base=endpoint.url), items(1))
    assert [quotas["anthropic-ratelimit-requests-limit"] for quotas in heard] == [(600, 10)]
