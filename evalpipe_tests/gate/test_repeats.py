"""Several draws of each item: a system's repeats, and the second draw of a baseline."""

import re
from collections import Counter

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import power, scoring
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import ask
from evalpipe.gate.run.plan import Plan
from evalpipe.releases.run.backfill import Backfill, judge_named
from evalpipe.report.run import report_items
from evalpipe.results import as_json
from evalpipe.systems.run import outputs
from evalpipe_tests import gating
from evalpipe_tests.endpoint import Endpoint

ITEMS, TURKISH = 70, 20
# The nth time that a system is asked a Turkish question, it follows the nth word of its script.
SCRIPTED = """
import os
from pathlib import Path

def scripted(name, item):
    file = Path(__file__).with_name(f"{name}-{item.input}.count")
    file.write_text(asked := (file.read_text() if file.exists() else "") + ".")
    script = os.environ[name.upper()].split()
    word = script[min(len(asked), len(script)) - 1] if item.language == "tr" else "good"
    number = int(item.input.split()[-1])
    if word in ("half", "other"):
        word = "good" if (number % 2 if word == "half" else number % 2 == 0 and number % 3) else "bad"
    return {"output": "" if word == "empty" else f"{word} {name} {item.input}", "cost_usd": 0.01 * len(asked)}

def old(item):
    return scripted("old", item)

def new(item):
    return scripted("new", item)

def label(item, output, dimension):
    if output.startswith(os.environ.get("EVALPIPE_TEST_UNREADABLE", "?")):
        raise ValueError("down")
    return "held" if output.startswith(("good", "fine")) else "broken"
"""


@pytest.fixture
def scripts(frozen, monkeypatch):
    frozen.write("scripted.py", SCRIPTED)
    frozen.configure(judges={name: {"python": "scripted:label", "version": name} for name in ("j1", "j2")})

    def write(old, new, repeats=1, baseline=None, **policy):
        monkeypatch.setenv("OLD", old)
        monkeypatch.setenv("NEW", new)
        systems = {name: {"python": f"scripted:{name}", "version": "1"} for name in ("old", "new")}
        frozen.configure(
            systems={"old": baseline or systems["old"], "new": systems["new"] | {"repeats": repeats}},
            gate={"require_qualified_judge": False, "judge": "j1", **policy},
        )

    return write


def question_of(folder, baseline="old", **options):
    return ask(folder.project, "new", baseline, None, None, **options)


def gate(folder, baseline="old", max_cost=None, **options):
    request, call_usage = question_of(folder, baseline, **options), CallUsage.within(max_cost)
    if answer := gating.stored(request):
        return answer, None
    return gating.decide(request, call_usage), call_usage


def turkish(answer):
    return next(cell for cell in answer["cells"] if cell["group"] == "language=tr")


@pytest.mark.outside
def test_an_items_score_is_the_mean_of_its_repeats_and_more_of_them_pay_only_for_what_is_new(frozen, scripts):
    scripts("good", "good bad good")
    assert gate(frozen, max_cost=100)[0]["verdict"] == "promote"
    scripts("good", "good bad good", repeats=3)
    request = question_of(frozen)
    assert Plan(request).cost().calls["system"] == 2 * 2 * ITEMS

    answer, call_usage = gate(frozen)
    cell = turkish(answer)
    assert (answer["verdict"], cell["items"], cell["candidate"]) == ("block", TURKISH, pytest.approx(2 / 3))
    # Only the bad outputs are new to the judge. The block was put to three more draws of the baseline.
    assert call_usage.judge == TURKISH
    assert call_usage.system == 2 * 2 * ITEMS + 3 * ITEMS
    assert gate(frozen)[1] is None

    scored = as_json(scoring.summary(request.candidate, request.judge))
    assert turkish(scored)["score"] == pytest.approx(2 / 3)
    found = power.run(frozen.project, "new", "old", None, None)
    items = sum(found.design.open_items.values())
    assert (found.repeats, found.design.calls) == (3, {"system": 3 * items, "judge": 3 * items})
    shown = report_items.listing(request.candidate.task_set, request.stored_decisions()[-1])["outputs"]["candidate"]
    assert Counter((one["repeat"], one["text"][:3]) for one in shown) == {(1, "goo"): 50, (2, "bad"): TURKISH}
    assert frozen.sql("select distinct output[:3] as shown, label from regressions") == [
        {"shown": "bad", "label": "broken"}
    ]


@pytest.mark.parametrize(
    ("script", "policy", "said"),
    [("good empty", {}, "in repeat 2, the output is empty"), ("good", {"cost_per_task_usd": 0.012}, r"is \$0.015")],
)
def test_checks_and_budgets_see_every_repeat_even_against_the_logs(frozen, scripts, script, policy, said):
    scripts("good", script, repeats=2, **policy)
    answer, call_usage = gate(frozen, "logged")
    assert (answer["verdict"], call_usage.judge) == ("block", 0)
    assert re.search(said, answer["reasons"][0]["message"])


def test_repeats_that_the_baseline_cannot_match_are_not_compared(frozen, scripts):
    scripts("good", "good bad", repeats=2)
    answer, call_usage = gate(frozen, "logged")
    assert (turkish(answer)["candidate"], call_usage.judge) == (1, 2 * ITEMS)
    assert "logged cannot be repeated" in answer["notes"][0]


@pytest.mark.parametrize("staged", [False, True])
def test_a_repeat_without_a_judgment_leaves_its_item_without_a_score(frozen, scripts, monkeypatch, staged):
    scripts("good", "good bad", repeats=2)
    monkeypatch.setenv("EVALPIPE_TEST_UNREADABLE", "bad")
    answer, _ = gate(frozen, staged=staged)
    assert (answer["verdict"], turkish(answer)["items"]) == ("inconclusive", 0)


def test_a_repeat_that_was_never_run_is_missing(frozen, scripts):
    scripts("good", "good", repeats=2)
    outputs.run(question_of(frozen).candidate, CallUsage())
    gating.compare(question_of(frozen, "logged"), CallUsage())
    assessment = assess(question_of(frozen, "logged"))
    answer, settled = as_json(assessment.decision), assessment.is_settled
    assert (answer["verdict"], settled) == ("inconclusive", False)


def test_repeats_are_refused_where_they_cannot_be_had(frozen):
    frozen.configure(systems={"new": {"recorded": "a.csv", "repeats": 2}})
    assert "one output for each item" in frozen.error("score", "new")


@pytest.mark.parametrize("staged", [False, True])
def test_a_lucky_baseline_is_drawn_again_once_and_a_backfill_replays_both_draws(frozen, scripts, staged):
    scripts("good other", "half")
    answer, call_usage = gate(frozen, staged=staged)
    cell = turkish(answer)
    assert (answer["verdict"], cell["first_change"] < cell["change"] < 0) == ("promote", True)
    assert not any(cell["skipped"] for cell in answer["cells"])
    assert any("cleared a block" in note for note in answer["notes"])

    (frozen.root / ".evalpipe/journal.sqlite").unlink()
    scripts("good other", "half", delta_group=0.01)
    answer, call_usage = gate(frozen, staged=staged)
    assert (turkish(answer)["baseline"], call_usage.system, call_usage.judge) == (cell["baseline"], 0, 0)

    work = Backfill(frozen.project, judge_named(frozen.project, "j2"))
    scoring.judge_trials(work.draws, work.judge, CallUsage())
    assert [verdict.would_be for verdict in work.summary().verdicts] == [answer["verdict"]]


@pytest.mark.outside
def test_a_floor_is_repeated_and_drawn_again_under_both_judges_of_a_panel(frozen, scripts):
    scripts("good good other", "half", repeats=2, floor="old", second_judge="j2")
    systems = {name: one.model_dump(exclude_unset=True) for name, one in frozen.project.config.systems.items()}
    frozen.configure(systems=systems | {"twin": {"python": "app:bad_in_turkish", "version": "1"}})
    answer, _ = gate(frozen, "twin", staged=True)
    cell = turkish(answer["floor"])
    assert (answer["verdict"], cell["first_change"] < cell["change"] < 0) == ("promote", True)
    assert gate(frozen, "twin", staged=True)[1] is None


def test_the_block_stands_until_the_second_draw_is_whole(frozen, scripts, monkeypatch):
    scripts("good other", "half")
    answer, call_usage = gate(frozen, max_cost=2 * ITEMS * 0.01 + 0.1)
    assert (answer["verdict"], list(call_usage.missing)) == (
        "block",
        ["the second draw: the spending limit was reached"],
    )
    monkeypatch.setenv("EVALPIPE_TEST_UNREADABLE", "bad old")
    answer, _ = gate(frozen)
    assert (answer["verdict"], "unfinished" in answer["notes"][0]) == ("block", True)
    monkeypatch.delenv("EVALPIPE_TEST_UNREADABLE")
    assert gate(frozen)[0]["verdict"] == "promote"


def test_a_baseline_whose_code_has_changed_is_not_drawn_again(frozen, scripts):
    scripts("good other", "half")
    past = question_of(frozen).baseline
    outputs.run(past, CallUsage())
    scripts("good other", "half", baseline={"python": "scripted:old", "version": "2"})
    answer, call_usage = gate(frozen, past.system.system_id)
    assert (answer["verdict"], call_usage.system) == ("block", ITEMS)
    assert gate(frozen, past.system.system_id)[1] is None


def test_a_model_at_temperature_zero_is_not_drawn_again(frozen, scripts):
    with Endpoint(lambda request: "good") as endpoint:
        model = {"model": "openai/any", "api_base": endpoint.url, "decoding": {"temperature": 0}}
        scripts("good", "bad", baseline=model)
        assert Plan(question_of(frozen)).cost().second_draw.calls == 0
        assert (gate(frozen)[0]["verdict"], len(endpoint.requests)) == ("block", ITEMS)


@pytest.mark.outside
def test_repeats_and_a_second_draw_reach_every_command(frozen, scripts):
    scripts("good good other", "half", repeats=2)
    release = ("gate", "new", "--baseline", "old", "--release", "r1")
    foreseen, answer = frozen.json(*release, "--dry-run"), frozen.json(*release)
    assert (foreseen["calls"]["system"], foreseen["second_draw"]["calls"]) == (400, 400)
    assert 400 < answer["calls"]["system"] <= 600
    assert frozen.json("score", "new")["calls"]["system"] == 0
    assert frozen.sql("select count(distinct item_id) as items from outputs where repeat = 2") == [{"items": ITEMS}]
    assert [one["would_be"] for one in frozen.json("backfill", "j2")["verdicts"]] == ["promote"]

    [item] = frozen.sql("select item_id, request_id from items join outputs using (item_id) where repeat = 4 limit 1")
    assert "repeat 4" in frozen.run("lineage", "old", "--item", item["item_id"]).out
    frozen.json("forget", item["request_id"])
    assert frozen.sql(f"select * from scores where item_id = '{item['item_id']}'") == []
    assert frozen.run("verify").status == 0
