import json
import random
import re

import numpy as np
import pytest

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import ask
from evalpipe.report.junit import verdict_junit
from evalpipe.report.markdown import verdict_markdown
from evalpipe.results import as_json, from_json
from evalpipe.systems.run import outputs
from evalpipe_tests import drafter, gating, reporting
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.folders import Folder
from evalpipe_tests.simulations import gate_designs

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
    assert (staged["verdict"], set(statuses(staged).values())) == ("promote", {"stopped"})
    assert all(cell["items"] + cell["skipped"] == cell["total"] for cell in staged["cells"])
    assert first.judge == staged["judgments"] < 0.7 * 2 * ITEMS
    assert gate(larger, "good") == (json.loads(json.dumps(staged)), None)
    assert larger.sql("select count(*) as pairs, count(candidate_score) as judged from pairs") == [
        {"pairs": first.judge // 2, "judged": first.judge // 2}
    ]
    assert "stopped early |" in verdict_markdown(from_json(GateResult, staged))
    assert 'failures="0" errors="0"' in verdict_junit(from_json(GateResult, staged))
    assert "stopped early, as it did not look worse" in reporting.page_of(larger).read_text()

    full, rest = gate(larger, "good", staged=False)
    assert (set(statuses(full).values()), first.judge + rest.judge) == ({"ok"}, 2 * ITEMS)
    assert not gate(larger, "good")[0]["staged"], "the answer on every pair outranks the staged one"


def test_a_group_that_fell_is_judged_whole_and_blocks_as_it_would_in_full(larger):
    staged, full = (gate(larger, "bad_in_turkish", staged=staged)[0] for staged in (True, False))
    assert (staged["verdict"], staged["reasons"][0]) == ("block", full["reasons"][0])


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


def test_pairs_that_no_run_has_judged_are_missing(larger):
    request = ask(larger.project, "good", None, None, None, staged=True)
    outputs.run(request.candidate, CallUsage())
    assessment = assess(request)
    answer, settled = as_json(assessment.decision), assessment.is_settled
    assert (answer["verdict"], settled, set(statuses(answer).values())) == ("inconclusive", False, {"missing"})


@pytest.mark.outside
def test_a_second_judge_and_a_floor_are_staged_too_and_a_computed_dimension_is_not(larger):
    larger.configure(
        rubric={"tone": drafter.TONE, "manners": drafter.TONE | {"python": "more:polite"}},
        judges={"j1": {"python": "app:label"}, "j2": {"python": "more:unsteady"}},
        gate={"require_qualified_judge": False, "judge": "j1", "second_judge": "j2", "floor": "also_good"},
    )
    answer, call_usage = gate(larger, "good")
    found = {(cell["dimension"], cell["status"]) for cell in [*answer["cells"], *answer["floor"]["cells"]]}
    assert (answer["reasons"], found) == ([], {("tone", "stopped"), ("manners", "ok")})
    assert call_usage.judge < 0.7 * 2 * 3 * ITEMS
    assert gate(larger, "good")[1] is None


def test_a_release_judges_everything(frozen):
    answer = frozen.json("gate", "good", "--staged", "--release", "r1")
    assert (answer["staged"], answer["calls"]["judge"]) == (False, 200)


@pytest.mark.outside
def test_the_command_sends_a_model_judge_about_half_of_the_calls(folder):
    """With the labels of the reference design: two replies to one item share part of their quality."""
    design, anchors = gate_designs.REFERENCE, {name: f"It is {name}." for name in ("bad", "weak", "fair", "good")}

    def label(request):
        subject = re.findall(r"Case \d+|rule \d", request.text)
        shared, own = (random.Random(seed).gauss(0, 1) for seed in (str(sorted(set(subject))), request.text))
        quality = design.correlation**0.5 * shared + (1 - design.correlation) ** 0.5 * own
        return json.dumps({"reason": "As read.", "label": [*anchors][np.searchsorted(design.cuts, quality)]})

    with Endpoint(label) as endpoint:
        rubric = {f"d{one}": {"question": f"Does rule {one} hold?", "anchors": anchors} for one in range(4)}
        reporting.write(folder, endpoint, 304, intents=8, languages=1, rubric=rubric)
        folder.json("freeze")
        ran = folder.run("gate", "v2", "--staged")
        assert (ran.status, "* stopped early" in ran.out) == (0, True)
        assert len(endpoint.requests) < 0.6 * 2 * 304 * 4
        print(f"staged: {len(endpoint.requests)} calls")
        folder.json("gate", "v2")
        assert len(endpoint.requests) == 2 * 304 * 4
