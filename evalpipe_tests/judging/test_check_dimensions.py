import pytest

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
        {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "type": "function", "function": function}]},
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
            for name in ("same", "corrupts", "only_talks", "only_calls")
        },
        rubric={"action": {"check": "same_tool_calls"}},
    )
    once.json("freeze")
    return once


@pytest.fixture
def agent(agent_once, tmp_path):
    return agent_once.copy_to(tmp_path / "project")


def test_repeating_the_log_is_promoted_and_corrupting_one_tool_is_blocked(agent):
    assert agent.json("gate", "same")["verdict"] == "promote"
    blocked = agent.json("gate", "corrupts", status=1)
    assert blocked["reasons"][0]["dimension"] == "action"
    (reason, *_), *_ = agent.sql("select reason from scores where label = 'fail'")
    assert "a call of refund with order = -1, where the reference has" in reason


def test_a_candidate_cannot_leave_a_dimension_by_making_no_call(agent):
    agent.configure(rubric={"valid": {"check": {"valid_tool_calls": TOOLS}}})
    assert agent.json("gate", "same")["verdict"] == "promote"
    assert "valid applied to" in agent.json("gate", "only_talks", status=1)["reasons"][0]["message"]
