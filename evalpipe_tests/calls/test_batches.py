import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from evalpipe import api
from evalpipe.calls.batches import transport
from evalpipe.calls.batches.openai_service import OpenAIService
from evalpipe.calls.missing import Missing
from evalpipe.calls.spending_limit import LimitReached
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe_tests.batch_endpoint import EXPIRED, BatchEndpoint
from evalpipe_tests.calling import COST, PRICE, cases, judge, judge_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

HELD = verdict("held", "It fits.\u2028")
both = pytest.mark.parametrize("provider", ["openai", "anthropic"])


@pytest.fixture(autouse=True)
def short_waits(monkeypatch):
    monkeypatch.setattr(transport, "FIRST_POLL_S", 0.002)
    monkeypatch.setattr(transport, "SHOWS_UP_S", 0.05)
    monkeypatch.setattr("evalpipe.calls.rate_limiter.FIRST_WAIT_S", 0.005)
    monkeypatch.setenv("BATCH_KEY", "sk-for-the-local-server")


def settings(endpoint, provider="openai", **more):
    model = {"model": "openai/local", "api_base": endpoint.openai}
    if provider == "anthropic":
        model = {"model": "anthropic/claude-sonnet-4-5", "api_base": endpoint.url}
    return model | {"price": PRICE, "api_key_env": "BATCH_KEY"} | more


def in_batches(project, count, max_cost=None):
    call_usage = replace(CallUsage.within(max_cost), batch=True)
    return [getattr(one, "label", one) for one in judge(project, cases(count), call_usage)], call_usage


@both
def test_a_batch_asks_what_an_ordinary_call_would_for_half_the_price_under_the_same_keys(tmp_path, provider):
    with BatchEndpoint(HELD) as endpoint:
        config = settings(endpoint, provider, decoding={"temperature": 0})
        labels, call_usage = in_batches(project := judge_in(tmp_path / "a", **config), 5)
        judge(project, cases(5))
        assert (labels, len(endpoint.batches), endpoint.requests) == (["held"] * 5, 1, [])
        judge(judge_in(tmp_path / "b", **config), cases(1))
    assert call_usage.cost_usd == pytest.approx(5 * COST / 2)
    assert endpoint.requests[0].body in [request.body for request in endpoint.billed]


@both
def test_each_failure_in_a_batch_ends_as_an_ordinary_call_s_would(tmp_path, provider):
    scripts = {0: ["prose", HELD], 1: ["prose"] * 2, 2: [EXPIRED, HELD], 3: [Reply(status=500)] * 2}
    scripts |= {4: [Reply("too long", status=400)], 5: [HELD]}

    def script(request):
        if "question" not in request.text:
            return "{}"
        return next(own for number, own in scripts.items() if f"question {number}" in request.text).pop(0)

    with BatchEndpoint(script) as endpoint:
        project = judge_in(tmp_path, **settings(endpoint, provider, retries=1))
        labels, call_usage = in_batches(project, 6)
        assert [isinstance(label, Missing) for label in labels] == [False, True, False, True, True, False]
        assert (labels[1].reply, "too long" in labels[4].why) == ("prose", True)
        assert not any(scripts.values())
        # The trivial request, which shows that the rejection is the item's own, is no part of a batch.
        assert call_usage.cost_usd == pytest.approx(6 * COST / 2 + COST)
        endpoint.script = HELD
        assert in_batches(project, 6)[0] == ["held"] * 6
    assert [len(batch.requests) for batch in endpoint.batches] == [6, 4, 3]


@both
@pytest.mark.parametrize(
    "trouble", [{"created": ["drop"]}, {"created": [502]}, {"create": [500, 429]}, {"look": [503]}]
)
def test_a_submission_without_a_clear_reply_is_not_paid_for_twice(tmp_path, provider, trouble):
    with BatchEndpoint(HELD) as endpoint:
        endpoint.trouble = {step: list(what) for step, what in trouble.items()}
        assert in_batches(judge_in(tmp_path, **settings(endpoint, provider)), 4)[0] == ["held"] * 4
    assert len(endpoint.billed) == 4


def killed_at(project, endpoint, trouble):
    endpoint.trouble = trouble
    code = f"""
import pathlib
from evalpipe.calls.batches import transport
from evalpipe_tests.calling import *
transport.FIRST_POLL_S = 0.002
judge(open_workspace(pathlib.Path({str(project.root)!r})), cases(4), CallUsage(batch=True))"""
    process = subprocess.Popen([sys.executable, "-c", code], cwd=Path(__file__).parents[2])
    try:
        endpoint.wait_until_hanging()
    finally:
        process.send_signal(signal.SIGKILL)
        process.wait()


@pytest.mark.parametrize(
    ("provider", "step", "earlier"),
    [
        ("openai", "created", 0),
        *(
            pytest.param(*point, marks=pytest.mark.outside)
            for point in [
                *(("openai", step, 0) for step in ("upload", "create", "look", "results")),
                *(("openai", step, 1) for step in ("create", "created", "results")),
                ("anthropic", "create", 0),
                ("anthropic", "created", 0),
                ("anthropic", "created", 1),
            ]
        ),
    ],
)
def test_kill_9_at_any_point_pays_for_nothing_twice(tmp_path, provider, step, earlier):
    """One reply is unreadable, so there is a second batch. Other people's batches of both sizes come in between."""
    with BatchEndpoint(["prose", HELD]) as endpoint:
        project = judge_in(tmp_path, **settings(endpoint, provider))
        killed_at(project, endpoint, {step: [None] * earlier + ["hang"]})
        for size in (4, 1, 4):
            if endpoint.billed:
                other = {f"other-{number}": {"model": "other"} for number in range(size)}
                endpoint.add(other, anthropic=provider == "anthropic")
        labels, call_usage = in_batches(project, 4)
    assert labels == ["held"] * 4
    assert sum(request.body["model"] != "other" for request in endpoint.billed) == 5
    assert call_usage.cost_usd == pytest.approx(5 * COST / 2)


@pytest.mark.parametrize("limit", [{"most_requests": 3}, {"queue": 3}])
def test_what_is_too_much_for_one_batch_is_split(tmp_path, limit):
    with BatchEndpoint(HELD, **limit) as endpoint:
        assert in_batches(judge_in(tmp_path, **settings(endpoint)), 7)[0] == ["held"] * 7
    assert len(endpoint.billed) == 7


@pytest.mark.parametrize(("name", "value"), [("MOST_REQUESTS", 2), ("MOST_BYTES", 3500)])
def test_the_provider_s_stated_sizes_are_kept(tmp_path, monkeypatch, name, value):
    monkeypatch.setattr(OpenAIService, name, value)
    with BatchEndpoint(HELD) as endpoint:
        in_batches(judge_in(tmp_path, **settings(endpoint)), 5)
    assert [len(batch.requests) for batch in endpoint.batches] == [2, 2, 1]


@both
def test_a_cancelled_batch_stops_the_command_and_keeps_its_answers(tmp_path, provider):
    with BatchEndpoint([HELD, HELD, EXPIRED, HELD]) as endpoint:
        project, endpoint.cancelling = judge_in(tmp_path, **settings(endpoint, provider)), True
        with pytest.raises(EvalpipeError, match="was cancelled"):
            in_batches(project, 3)
        endpoint.cancelling = False
        assert in_batches(project, 3)[0] == ["held"] * 3
    assert len(endpoint.billed) == 3


def test_an_endpoint_that_refuses_the_schema_is_asked_without_it(tmp_path):
    with BatchEndpoint(lambda request: Reply(status=400) if "response_format" in request.body else HELD) as endpoint:
        assert in_batches(judge_in(tmp_path, **settings(endpoint)), 3)[0] == ["held"] * 3
    assert len(endpoint.billed) == 3


def test_an_endpoint_without_batches_is_named(tmp_path):
    with BatchEndpoint(HELD) as endpoint:
        endpoint.trouble = {"upload": [404]}
        with pytest.raises(EvalpipeError, match="has no batch API"):
            in_batches(judge_in(tmp_path, **settings(endpoint)), 1)
    with Endpoint() as endpoint, pytest.raises(EvalpipeError, match="not ollama/any"):
        in_batches(judge_in(tmp_path, model="ollama/any", api_base=endpoint.url), 1)


def test_batches_keep_a_spending_limit_though_replies_cost_more_than_was_guessed(tmp_path):
    with BatchEndpoint(Reply(HELD, completion_tokens=390)) as endpoint:
        project = judge_in(tmp_path, **settings(endpoint))
        with pytest.raises(LimitReached):
            in_batches(project, 100, max_cost=100)
    assert 85 < 2 * len(endpoint.billed) <= 100
    assert len(endpoint.batches) == 2


@pytest.mark.outside
def test_a_backfill_sends_all_trials_in_one_batch_and_makes_no_ordinary_call(frozen):
    frozen.json("gate", "good")
    with BatchEndpoint(lambda request: "prose" if request.number in (0, 140) else HELD) as endpoint:
        frozen.configure(judges={"j1": {"python": "app:label"}, "j2": settings(endpoint)})
        whole, half = (frozen.json("backfill", "j2", "--dry-run", *more)["cost_usd"] for more in ([], ["--batch"]))
        assert half == pytest.approx(whole / 2)
        endpoint.trouble = {"look": [401]}
        assert "BATCH_KEY was refused" in frozen.error("backfill", "j2", "--batch")
        assert "holds 140 of these calls" in frozen.error("backfill", "j2")
        assert "backfill j2 --batch" in frozen.error("gate", "good", "--judge", "j2", "--staged")
        assert "holds 70 of these calls" in frozen.error("score", "good", "--judge", "j2")
        assert "j1 is not" in frozen.error("backfill", "j1", "--batch")
        result = api.backfill("j2", batch=True, project=frozen.root)
    assert ([len(batch.requests) for batch in endpoint.batches], endpoint.requests) == ([140, 1], [])
    assert (result.unscored, result.calls["judge"], result.calls["reused"]) == (1, 140, 0)
    assert result.cost_usd == pytest.approx(141 * COST / 2)
    assert result.verdicts["was"].to_list() == ["promote"]
