import random

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.judging.case import Case
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.calling import TONE, cases, judge, judge_in
from evalpipe_tests.endpoint import Endpoint, verdict
from evalpipe_tests.metering import PRICE, Meter, text

RUBRIC = {"tone": TONE, "brevity": {"question": "Is it brief?", "anchors": {"long": "No.", "held": "Yes."}}}
MODELS = {"openai/gpt-4o-mini": "automatic", "openai/gpt-5.6": "marked", "anthropic/claude-sonnet-4-5": "marked"}


def long_cases(count, dimensions=tuple(RUBRIC), systems=("v1", "v2")):
    rng = random.Random(0)
    items = [
        Item(f"i{n}", f"question {n}", context=text("English", 4000, rng)[:7000].ljust(7000)) for n in range(count)
    ]
    return [Case(item, Output(f"By {name}."), one, name) for name in systems for one in dimensions for item in items]


@pytest.fixture
def judged(tmp_path, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "local")

    def run(model, chosen, files=None, keeps=True, **more):
        with Endpoint(meter := Meter(cache=MODELS[model], delay_s=0.01, keeps=keeps)) as endpoint:
            base = endpoint.openai if model.startswith("openai") else endpoint.url
            project = judge_in(tmp_path, files, RUBRIC, model=model, api_base=base, price=PRICE, **more)
            judgments = judge(project, chosen, call_usage := CallUsage())
        assert {one.label for one in judgments} == {"held"}
        assert call_usage.cost_usd == pytest.approx(meter.usd)
        return meter, endpoint

    return run


@pytest.mark.parametrize("model", MODELS)
def test_a_long_item_is_paid_for_in_full_once_across_dimensions_and_systems(judged, model):
    meter, _ = judged(model, long_cases(5))
    assert meter.usage.cache_read / meter.usage.prompt > 0.6
    assert meter.usd < 0.6 * meter.usd_without_a_cache


def test_long_instructions_are_stored_by_one_call_of_each_dimension(judged):
    files = {"guide.txt": "Mind the customer and the facts. " * 200}
    meter, _ = judged("openai/gpt-5.6", cases(12), files, prompt="guide.txt")
    assert meter.usage.cache_read == 11 * meter.usage.cache_written > 0


def test_nothing_is_stored_that_no_other_call_will_read(judged):
    meter, endpoint = judged("openai/gpt-5.6", long_cases(4, ["tone"], ["v1"]))
    assert meter.usd == meter.usd_without_a_cache
    assert endpoint.requests[0].body["prompt_cache_options"] == {"mode": "explicit"}


def test_storing_stops_at_a_provider_that_does_not_serve_what_was_stored(judged):
    meter, _ = judged("openai/gpt-5.6", long_cases(30), keeps=False, concurrency=2)
    assert 0 < meter.usage.cache_written < meter.usage.prompt / 4


def test_the_order_of_a_prompt_depends_on_the_item_and_never_on_the_output(tmp_path):
    short, long = cases(1)[0].item, long_cases(1)[0].item
    outputs = [Output("Yes."), Output("Well. " * 2000, context="Found. " * 2000)]
    with Endpoint(verdict("held")) as endpoint:
        project = judge_in(tmp_path, model="openai/local", api_base=endpoint.openai)
        judge(project, [Case(short, output, "tone", "v1") for output in outputs])
        judge(project, [Case(long, output, "tone", "v1") for output in outputs])
    question_first = [one.text.index(TONE["question"]) < one.text.index("<input>") for one in endpoint.requests]
    assert question_first == [True, True, False, False]
