from evalpipe.gate.run.gate_requests import ask
from evalpipe_tests import drafter, gating

SYSTEMS = """
import os

def retrieves(item):
    return {"output": "good", "context": ["a page"]}

def finds_nothing_in_turkish(item):
    return {"output": "good", "context": [] if item.language == "tr" else ["a page"]}

def needs_a_variable(item):
    return os.environ["DRAFTS_GREETING"]
"""


def answer_to(folder, candidate, baseline, version="1"):
    folder.write("more.py", SYSTEMS)
    folder.configure(systems={name: {"python": f"more:{name}", "version": version} for name in (candidate, baseline)})
    request = ask(folder.project, candidate, baseline, None, None)
    return gating.decide(request)


def test_a_candidate_cannot_escape_a_dimension_by_retrieving_nothing(frozen):
    frozen.configure(rubric={"tone": drafter.TONE, "grounding": drafter.TONE | {"when": "len(context) > 0"}})
    answer = answer_to(frozen, "finds_nothing_in_turkish", "retrieves")
    assert answer["verdict"] == "block"
    assert (answer["reasons"][0]["dimension"], answer["reasons"][0]["group"]) == ("grounding", "language=tr")


def test_a_baseline_that_failed_for_a_passing_cause_runs_again_as_the_verdict_says(frozen, monkeypatch):
    messages = [one["message"] for one in answer_to(frozen, "retrieves", "needs_a_variable")["reasons"]]
    assert "change systems.needs_a_variable.version" in messages[0]
    assert not any("Run again" in message for message in messages)
    monkeypatch.setenv("DRAFTS_GREETING", "good")
    assert answer_to(frozen, "retrieves", "needs_a_variable", version="1-2")["verdict"] == "promote"
