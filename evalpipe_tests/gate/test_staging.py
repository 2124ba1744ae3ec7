import json

import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import ask
from evalpipe.results import as_json
from evalpipe.systems.run import outputs
from evalpipe_tests import drafter, gating
from evalpipe_tests.folders import Folder

ITEMS = 200
MORE = """
import os

def unsteady(item, output, dimension):
    if os.environ.get("EVALPIPE_TEST_JUDGE_IS_DOWN") and item.language == "tr":
        raise ValueError("down")
    return "held" if output.startswith("good") else "broken"

def polite(item, output):
    return "held"
"""


@pytest.fixture(scope="module")
def larger_once(tmp_path_factory):
    task_set = {"size": ITEMS, "strata": ["language"], "sealed_fraction": 0, "min_per_group": 60}
    once = drafter.write(Folder(tmp_path_factory.mktemp("larger")), drafter.requests(800), task_set=task_set)
    once.write("more.py", MORE)
    once.json("freeze")
    return once


@pytest.fixture
def larger(larger_once, tmp_path):
    return larger_once.copy_to(tmp_path / "project")


def gate(folder, candidate, *, staged=True):
    request, call_usage = ask(folder.project, candidate, None, None, None, staged=staged), CallUsage()
    if answer := gating.stored(request):
        return answer, None
    return gating.decide(request, call_usage), call_usage


def statuses(answer):
    return {cell["group"] or cell["scope"]: cell["status"] for cell in answer["cells"]}


def test_a_staged_gate_saves_both_systems_judgments_and_a_full_one_pays_only_for_the_rest(larger):
    staged, first = gate(larger, "good")
    assert (staged["verdict"], staged["proven"]) == ("promote", True)
    assert first.judge == staged["judgments"] < 0.7 * 2 * ITEMS
    assert gate(larger, "good") == (json.loads(json.dumps(staged)), None)
    assert larger.sql("select count(*) as pairs, count(candidate_score) as judged from pairs") == [
        {"pairs": first.judge // 2, "judged": first.judge // 2}
    ]

    full, rest = gate(larger, "good", staged=False)
    assert (set(statuses(full).values()), first.judge + rest.judge) == ({"ok"}, 2 * ITEMS)


def test_a_group_that_fell_blocks_as_it_would_in_full(larger):
    staged, full = (gate(larger, "bad_in_turkish", staged=staged)[0] for staged in (True, False))
    assert {(answer["verdict"], answer["reasons"][0]["group"]) for answer in (staged, full)} == {
        ("block", "language=tr")
    }
    assert staged["judgments"] < full["judgments"]


def test_a_failed_judgment_is_missing_not_skipped_and_the_next_run_asks_again(larger, monkeypatch):
    larger.configure(judges={"j1": {"python": "more:unsteady"}})
    monkeypatch.setenv("EVALPIPE_TEST_JUDGE_IS_DOWN", "1")
    answer, _ = gate(larger, "good")
    assert (answer["verdict"], statuses(answer)["language=tr"]) == ("inconclusive", "missing")
    monkeypatch.delenv("EVALPIPE_TEST_JUDGE_IS_DOWN")
    assert gate(larger, "good")[0]["verdict"] == "promote"


def test_a_staged_promote_is_not_reused_after_a_full_gate_that_lacked_a_judgment(larger, monkeypatch):
    larger.configure(judges={"j1": {"python": "more:unsteady"}})
    assert gate(larger, "good")[0]["verdict"] == "promote"
    monkeypatch.setenv("EVALPIPE_TEST_JUDGE_IS_DOWN", "1")
    assert [gate(larger, "good", staged=staged)[0]["verdict"] for staged in (False, True)] == ["inconclusive"] * 2


def test_a_gate_whose_rounds_were_not_made_is_inconclusive(larger):
    request = ask(larger.project, "good", None, None, None, staged=True)
    outputs.run(request.candidate, CallUsage())
    assessment = assess(request)
    answer, settled = as_json(assessment.decision), assessment.is_settled
    assert (answer["verdict"], settled, set(statuses(answer).values())) == ("inconclusive", False, {"stopped"})


@pytest.mark.outside
def test_a_second_judge_and_a_floor_are_staged_too_and_a_computed_dimension_is_not(larger):
    larger.configure(
        rubric={"tone": drafter.TONE, "manners": drafter.TONE | {"python": "more:polite"}},
        judges={"j1": {"python": "app:label"}, "j2": {"python": "more:unsteady"}},
        gate={"require_qualified_judge": False, "judge": "j1", "second_judge": "j2", "floor": "also_good"},
    )
    answer, call_usage = gate(larger, "good")
    overall = [cell for cell in [*answer["cells"], *answer["floor"]["cells"]] if cell["scope"] == "overall"]
    judged_whole = {(cell["dimension"], cell["items"] == ITEMS) for cell in overall}
    assert (answer["proven"], judged_whole) == (True, {("tone", False), ("manners", True)})
    assert call_usage.judge < 0.7 * 2 * 3 * ITEMS
    assert gate(larger, "good")[1] is None


def test_a_release_judges_everything(frozen):
    answer = frozen.json("gate", "good", "--staged", "--release", "r1")
    assert (answer["staged"], answer["calls"]["judge"]) == (False, 200)
