import pytest

from evalpipe.calls.rate_limiter import LocalRateLimiter
from evalpipe_tests.calling import items, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply
from evalpipe_tests.quotas import Quota, simulate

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


@pytest.mark.parametrize(
    ("stated", "configured", "rises"), [(True, {}, True), (True, {"concurrency": 8}, False), (False, {}, False)]
)
def test_concurrency_rises_only_under_a_stated_quota_and_never_past_a_configured_one(
    tmp_path, stated, configured, rises
):
    headers = {"X-RateLimit-Limit-Requests": "10000", "X-RateLimit-Remaining-Requests": "9999"} if stated else {}
    with Endpoint(Reply("Hi", headers=headers, delay_s=0.05)) as endpoint:
        run(system_in(tmp_path, **model_at(endpoint, **configured)), items(40))
    assert (endpoint.most_in_flight > 8) == rises


def test_anthropic_s_headers_reach_the_pacer_through_litellm(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "local")
    headers = {"anthropic-ratelimit-requests-limit": "600", "anthropic-ratelimit-requests-remaining": "10"}
    heard = []
    monkeypatch.setattr(LocalRateLimiter, "end", lambda _, turn, quotas: heard.append(quotas))
    with Endpoint(Reply("Hi", headers=headers)) as endpoint:
        run(system_in(tmp_path, model="anthropic/claude-sonnet-4-5", api_base=endpoint.url), items(1))
    assert [quotas["anthropic-ratelimit-requests-limit"] for quotas in heard] == [(600, 10)]
