"""An agent is gated step by step, and a rare tool that breaks is found and named."""

import json
import re

import pytest

from evalpipe.gate.run.gate_requests import ask
from evalpipe_tests import agents, gating
from evalpipe_tests.folders import Folder

APP = """
import json, os, random, re, zlib

def same(item, wrong=lambda tool, order: False):
    assert not item.attributes, "`step` or its alias would give the answer away"
    last = item.input[-1]
    order = int(re.search(r"\\d+", last["content"])[0])
    if last["role"] == "tool":
        return f"Order {order} is seen to."
    tool = "close_account" if order % 100 == 6 else "refund" if order % 100 % 3 == 2 else "find_order"
    return {"tool_calls": [{"name": tool, "arguments": {"order": order + wrong(tool, order)}}]}

def closes_the_wrong_account(item):
    return same(item, lambda tool, order: tool == "close_account")

def also_slips_elsewhere(item):
    return same(item, lambda tool, order: tool == "close_account" or order % 100 == 0 and order // 1000 % 2)

def slips_elsewhere(item):
    return same(item, lambda tool, order: order % 100 == 1 and order // 1000 % 2)

SEEN = set()

def unlucky_once(item):
    is_first = item.id not in SEEN
    SEEN.add(item.id)
    return same(item, lambda tool, order: tool == "close_account" and is_first)
"""
SYSTEMS = re.findall(r"def (\w+)", APP)


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    folder = Folder(tmp_path_factory.mktemp("orders"))
    folder.write("logs.jsonl", agents.logs(20, rounds=6))
    folder.write("app.py", APP)
    folder.configure(
        logs={"path": "logs*.jsonl", "turns": "all", "attributes": {"expected": "step"}},
        task_set={"strata": ["step"], "sealed_fraction": 0},
        rubric={"action": {"check": "same_tool_calls"}},
        systems={name: {"python": f"app:{name}", "version": "1"} for name in SYSTEMS},
    )
    folder.json("freeze")
    return folder


def gate(folder, candidate, baseline):
    return gating.decide(ask(folder.project, candidate, baseline, None, None))


@pytest.mark.outside
@pytest.mark.parametrize("baseline", ["same", "logged"])
def test_a_tool_with_two_logged_steps_blocks_when_both_are_corrupted(orders, baseline):
    answer = gate(orders, "closes_the_wrong_account", baseline)
    assert (answer["verdict"], answer["reasons"][0]["group"]) == ("block", "step=close_account")
    assert "2 steps that should call close_account" in answer["reasons"][0]["message"]


@pytest.mark.outside
def test_amid_falls_and_rises_elsewhere_it_still_is_not_promoted(orders):
    answer = gate(orders, "also_slips_elsewhere", "slips_elsewhere")
    assert answer["verdict"] != "promote"
    assert [reason["group"] for reason in answer["reasons"]] == ["step=close_account"]


@pytest.mark.parametrize("candidate", ["same", "unlucky_once"])
def test_a_candidate_that_repeats_the_log_or_was_only_unlucky_is_promoted(orders, candidate):
    assert gate(orders, candidate, "logged")["verdict"] == "promote"


@pytest.mark.outside
def test_a_rare_tool_that_is_never_called_first_is_judged_from_the_reserve(orders, tmp_path):
    rows = agents.logs(150, rounds=2)
    for row in rows[25::50]:
        calls = row["input"][2]["tool_calls"]
        calls.append(calls[0] | {"id": "second", "function": {"name": "warn", "arguments": "{}"}})
    folder = orders.copy_to(tmp_path, without=("store", ".evalpipe"))
    folder.write("logs.jsonl", rows)
    folder.configure(task_set={"strata": ["step"], "size": 60, "sealed_fraction": 0})
    folder.json("freeze")
    assert not folder.sql("from items where reference like '%warn%'")
    answer = gate(folder, "same", "logged")
    assert (answer["verdict"], answer["reasons"][0]["group"]) == ("block", "step=warn")


@pytest.mark.outside
def test_shadow_leaves_alone_the_conversations_that_had_begun_by_the_freeze(orders, tmp_path):
    folder = orders.copy_to(tmp_path, without=("store", ".evalpipe"))
    folder.write("logs.jsonl", [row | {"input": row["input"][:9]} for row in agents.logs(20, rounds=6)])
    folder.configure(task_set={"strata": ["step"]})
    folder.json("freeze")
    folder.write("logs-later.jsonl", agents.logs(25, rounds=6))
    folder.run("shadow", "same")
    shadowed = {row["request_id"].partition("#")[0] for row in folder.sql("select request_id from shadow_items")}
    assert shadowed == {f"c{number}" for number in range(20, 25)}


def replayed(conversations, corrupted=None):
    for conversation in conversations:
        for place, turn in enumerate(conversation["messages"]):
            if turn["role"] == "assistant":
                calls = [call["function"] for call in turn.get("tool_calls") or ()]
                calls = [call | {"arguments": '{"id": "0"}'} if call["name"] == corrupted else call for call in calls]
                yield {"id": f"{conversation['id']}#{place}", "output": turn["content"], "tool_calls": calls or None}


@pytest.mark.outside
def test_on_real_airline_transcripts_each_corrupted_tool_is_blocked_by_name(folder, shared_data):
    source = shared_data / "tau_airline/conversations.jsonl"
    conversations = [json.loads(line) for line in source.read_text(encoding="utf-8").splitlines()]
    tools = {call["name"] for row in replayed(conversations) for call in row["tool_calls"] or ()}
    assert folder.json("init", str(source))["prose"] == {"think": ["thought"], "transfer_to_human_agents": ["summary"]}
    for tool in (None, *tools):
        folder.write(f"{tool}.jsonl", list(replayed(conversations, tool)))
    folder.configure(systems={f"v_{tool}": {"recorded": f"{tool}.jsonl"} for tool in (None, *tools)}, gate={})
    folder.json("freeze")
    assert folder.json("gate", "v_None")["verdict"] == "promote"
    for tool in sorted(tools):
        answer = gate(folder, f"v_{tool}", "logged")
        assert answer["verdict"] == "block", tool
        assert f"step={tool}" in [reason["group"] for reason in answer["reasons"]]
