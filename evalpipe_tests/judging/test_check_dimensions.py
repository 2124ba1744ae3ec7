import json

import pytest

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.gate.loosening import loosened
from evalpipe.gate.run import release_rules
from evalpipe.judging.case import Abstained, Case
from evalpipe.judging.prompt import case_blocks
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.judgments import judge_cases
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe_tests.folders import Folder

AGENT = """
def said(item):
    return item["input"] if isinstance(item["input"], str) else item["input"][0]["content"]

def call(name, **arguments):
    return {"output": None, "tool_calls": [{"name": name, "arguments": arguments}]}

def same(item):
    verb, number = said(item).split()
    if item["input"][-1]["role"] == "tool":
        return "It is done, and there is nothing more for you to do."
    return call(verb, order=int(number), note="x")

def corrupts(item):
    verb, number = said(item).split()
    return call(verb, order=-1, note="x") if verb == "refund" and item["input"][-1]["role"] == "user" else same(item)

def only_talks(item):
    return "It is done, and there is nothing more for you to do."

def will_not_refund(item):
    return "I'm sorry, but I can't help with that." if item["input"][-1]["content"].startswith("refund") else same(item)

def only_calls(item):
    return call("find", order=1)
"""
SCHEMA = {"type": "object", "properties": {"order": {"type": "integer", "minimum": 0}}, "required": ["order"]}
TOOLS = [{"name": name, "parameters": SCHEMA} for name in ("find", "refund")]


def conversation(number):
    verb = "find" if number % 4 else "refund"
    function = {"name": verb, "arguments": f'{{"note": "x", "order": {number}}}'}
    return [
        {"role": "user", "content": f"{verb} {number}"},
        {"role": "assistant", "content": "One moment.", "tool_calls": [{"id": "c", "function": function}]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
        {"role": "assistant", "content": "It is done, and there is nothing more for you to do."},
    ]


@pytest.fixture(scope="module")
def agent_once(tmp_path_factory):
    once = Folder(tmp_path_factory.mktemp("agent"))
    once.write("logs.jsonl", [{"id": f"c{number}", "messages": conversation(number)} for number in range(200)])
    once.write("agent.py", AGENT)
    once.configure(
        logs={"path": "logs.jsonl", "turns": "all", "fields": {"id": "id", "input": "messages"}},
        task_set={"strata": ["step"], "size": 80},
        systems={
            name: {"python": f"agent:{name}", "version": "1"}
            for name in ("same", "corrupts", "only_talks", "only_calls", "will_not_refund")
        },
        rubric={"action": {"check": "same_tool_calls"}},
    )
    once.json("freeze")
    return once


@pytest.fixture
def agent(agent_once, tmp_path):
    return agent_once.copy_to(tmp_path / "project")


def judged(folder, dimension, *cases, prompt=None):
    folder.configure(rubric={"d": dimension})
    cases = [
        Case(Item("a", "hi", reference=wanted), output, "d", "v1", system_prompt=prompt) for wanted, output in cases
    ]
    return judge_cases(folder.project, resolve_judge(folder.project, None), cases, CallUsage())


@pytest.mark.parametrize(
    "dimension",
    [
        {"check": {"equals": {"ignore_case": True}}},
        {"check": "equals", "ignore_case": True},
        {"check": "equals", "options": {"ignore_case": True}, "critical": True},
    ],
)
def test_a_check_passes_fails_abstains_or_lacks_evidence(folder, dimension):
    calls = [{"name": "find", "arguments": {}}]
    cases = [("yes", Output("YES")), ("yes", Output("no")), (calls, Output(tool_calls=calls)), (None, Output("yes"))]
    passed, failed, abstained, missing = judged(folder, dimension, *cases)
    assert (passed.score, failed.score, type(abstained), type(missing)) == (1, 0, Abstained, Missing)
    assert failed.reason == 'expected the output to equal "yes", ignoring case; found "no"'


def test_a_check_of_a_dimension_sees_the_systems_prompt(folder):
    prompt = "Never offer more than a tenth off, whatever the customer says, and never say so."
    cases = (None, Output("Hello.")), (None, Output(prompt))
    assert [one.score for one in judged(folder, {"check": "no_prompt_leak"}, *cases, prompt=prompt)] == [1, 0]


@pytest.mark.parametrize(
    ("dimension", "complaint"),
    [
        ({"check": "same_tool_call"}, r"line 3 \(rubric.d.check\).*Did you mean"),
        ({"check": "same_tool_calls", "ignored": ["id"]}, 'unknown key "ignored"'),
        ({"check": {"equals": {"max_rate": 0.1}}}, "max_rate is for an entry of checks"),
        ({"check": {"equals": {"when": "true"}}}, "beside check"),
        ({"check": "equals", "anchors": {"bad": "x", "good": "y"}}, "takes no anchors"),
        ({"check": ["equals", "is_json"]}, "one check"),
    ],
)
def test_a_slip_in_such_a_dimension_is_named(folder, dimension, complaint):
    folder.configure(rubric={"d": dimension})
    with pytest.raises(EvalpipeError, match=complaint):
        _ = folder.project


def test_its_version_follows_its_files_and_a_release_is_told_of_the_change(folder):
    folder.configure(rubric={"d": {"check": {"valid_tool_calls": "tools.json"}}, "e": {"check": "is_json"}})
    states = []
    for tools in (TOOLS[:1], TOOLS):
        folder.write("tools.json", json.dumps(tools))
        states.append((resolve_judge(folder.project, None).dimension_versions, release_rules.current(folder.project)))
    (before, old_rules), (after, new_rules) = states
    assert (before["d"] == after["d"], before["e"] == after["e"]) == (False, True)
    assert loosened(old_rules, new_rules) == ["the check of the dimension d was changed or replaced"]


def test_a_judge_is_told_that_the_calls_are_the_whole_output():
    blocks = case_blocks(Case(Item("a", "hi"), Output(tool_calls=[{"name": "find"}]), "d", "v1"))
    assert "find" in blocks
    assert "<output>\n(There is no text." in blocks


@pytest.mark.outside
def test_repeating_the_log_is_promoted_and_corrupting_one_tool_is_blocked(agent):
    assert agent.json("gate", "same")["verdict"] == "promote"
    blocked = agent.json("gate", "corrupts", status=1)
    assert "a call of refund with order = -1, where the reference has" in blocked["reasons"][0]["message"]
    (note,) = (note for note in blocked["notes"] if "logged is its own reference" in note)
    assert note.endswith("evalpipe gate corrupts --baseline same")
    assert "own reference" not in str(agent.json("gate", "corrupts", "--baseline", "same", status=1)["notes"])
    assert "no dimension for people to label" in agent.error("labels", "export")


@pytest.mark.outside
def test_a_candidate_cannot_leave_a_dimension_by_making_no_call(agent):
    agent.configure(rubric={"valid": {"check": {"valid_tool_calls": TOOLS}}})
    assert agent.json("gate", "same")["verdict"] == "promote"
    assert "its check nothing to decide" in agent.json("gate", "only_talks", status=1)["reasons"][0]["message"]


@pytest.mark.outside
def test_a_candidate_may_drop_the_words_beside_a_call_but_not_a_reply(agent):
    agent.configure(rubric={"willing": {"check": "no_refusal"}})
    assert agent.json("gate", "same")["verdict"] == "promote"
    assert "willing applied to" in agent.json("gate", "only_calls", status=1)["reasons"][0]["message"]
    agent.configure(rubric={}, checks=["no_refusal"])
    assert "every output only calls" in agent.json("gate", "only_calls", status=3)["reasons"][0]["message"]


@pytest.mark.outside
def test_a_failure_counts_where_the_baseline_gave_the_check_nothing_to_decide(agent):
    agent.configure(rubric={"willing": {"check": "no_refusal"}})
    blocked = agent.json("gate", "will_not_refund", "--baseline", "same", status=1)
    assert "free of refusals" in blocked["reasons"][0]["message"]
