"""Several draws of each item."""

import re
from collections import Counter

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run import scoring
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import ask
from evalpipe.gate.run.plan import Plan
from evalpipe.report.run import report_items
from evalpipe.results import as_json
from evalpipe.systems.run import outputs
from evalpipe_tests import drafter, gating
from evalpipe_tests.folders import Folder
from evalpipe_tests.reporting import answer_in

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


@pytest.fixture(scope="module")
def without_a_reserve(tmp_path_factory):
    task_set = {"size": 100, "strata": ["language"], "reserve": 0}
    once = drafter.write(Folder(tmp_path_factory.mktemp("repeats")), task_set=task_set)
    once.json("freeze")
    return once


@pytest.fixture
def frozen(without_a_reserve, tmp_path):
    return without_a_reserve.copy_to(tmp_path / "project")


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
    # Only the bad outputs are new to the judge.
    assert call_usage.judge == TURKISH
    assert call_usage.system == 2 * 2 * ITEMS
    assert gate(frozen)[1] is None

    scored = as_json(scoring.summary(request.candidate, request.judge))
    assert turkish(scored)["score"] == pytest.approx(2 / 3)
    shown = report_items.listing(request.candidate.task_set, request.stored_decisions()[-1])["outputs"]["candidate"]
    assert Counter((one["repeat"], answer_in(one)[:3]) for one in shown) == {(1, "goo"): 50, (2, "bad"): TURKISH}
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


@pytest.mark.outside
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


@pytest.mark.outside
def test_a_floor_is_repeated_under_both_judges_of_a_panel(frozen, scripts):
    scripts("good", "good bad", repeats=2, floor="old", second_judge="j2")
    systems = {name: one.model_dump(exclude_unset=True) for name, one in frozen.project.config.systems.items()}
    frozen.configure(systems=systems | {"twin": {"python": "app:bad_in_turkish", "version": "1"}})
    answer, _ = gate(frozen, "twin", staged=True)
    assert (answer["verdict"], turkish(answer["floor"])["change"]) == ("block", -0.5)
    assert gate(frozen, "twin", staged=True)[1] is None


@pytest.mark.outside
def test_repeats_reach_every_command(frozen, scripts):
    scripts("good", "good", repeats=2)
    release = ("gate", "new", "--baseline", "old", "--release", "r1")
    foreseen, answer = frozen.json(*release, "--dry-run"), frozen.json(*release)
    assert foreseen["calls"]["system"] == answer["calls"]["system"] == 400
    assert frozen.json("score", "new")["calls"]["system"] == 0
    assert frozen.sql("select count(distinct item_id) as items from outputs where repeat = 2") == [{"items": ITEMS}]
    assert [one["would_be"] for one in frozen.json("backfill", "j2")["verdicts"]] == ["promote"]

    [item] = frozen.sql("select item_id, request_id from items join outputs using (item_id) where repeat = 2 limit 1")
    assert "repeat 2" in frozen.run("lineage", "old", "--item", item["item_id"]).out
    frozen.json("forget", item["request_id"])
    assert frozen.sql(f"select * from scores where item_id = '{item['item_id']}'") == []
    assert frozen.run("verify").status == 0
