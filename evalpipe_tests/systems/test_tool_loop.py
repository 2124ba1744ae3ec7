"""A system's tool calls are answered from the log."""

import copy
import json
import pickle
from dataclasses import replace

import pytest

from evalpipe.calls.missing import Missing
from evalpipe.errors import EvalpipeError
from evalpipe.systems.replay import NOT_IN_THE_LOG, Replay
from evalpipe.systems.running import estimate_system
from evalpipe.systems.system import resolve_system
from evalpipe.systems.view import view_of, with_tools
from evalpipe.tasksets.item import Item
from evalpipe_tests.calling import COST, local_bytes, model_at, project_with, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply

TOOLS = [{"type": "function", "function": {"name": name, "parameters": {"type": "object"}}} for name in ("find", "pay")]
RESULTS = [
    {"name": "find", "arguments": '{"order":7,"full":true}', "result": '{"price":30}'},
    {"name": "pay", "arguments": '{"amount":30}', "result": "receipt 918"},
]
ITEM = Item("i0", "Refund order 7.", reference="The hidden reference.", tools=TOOLS, tool_results=RESULTS)
FIND = Reply("Looking.", tool_calls={"find": {"full": True, "order": 7.0}})
PAY = Reply(None, tool_calls={"pay": {"amount": 30}})


def looping(folder, endpoint, rounds=5, **more):
    return system_in(folder, **model_at(endpoint, max_tool_rounds=rounds, retries=0, **more))


def called(name, arguments, result):
    call = {"id": "c", "type": "function", "function": {"name": name, "arguments": arguments}}
    return [{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "c", "content": result}]


def test_a_model_gets_each_result_only_after_its_call_and_pays_for_every_round(tmp_path):
    with Endpoint([replace(FIND, delay_s=0.05), replace(PAY, delay_s=0.05), "Paid."]) as endpoint:
        [output] = run(looping(tmp_path, endpoint), [ITEM])
    assert [("price" in request.text, "918" in request.text) for request in endpoint.requests] == [
        (False, False),
        (True, False),
        (True, True),
    ]
    assert all(request.body["tools"] == TOOLS and "hidden" not in request.text for request in endpoint.requests)
    _, call, result = endpoint.requests[1].body["messages"]
    assert (call["content"], call["tool_calls"][0]["id"]) == ("Looking.", result["tool_call_id"])
    assert output.trajectory == [
        {"text": "Looking."},
        {"name": "find", "arguments": {"order": 7, "full": True}, "result": '{"price":30}'},
        {"name": "pay", "arguments": {"amount": 30}, "result": "receipt 918"},
    ]
    assert (output.text, [call["name"] for call in output.tool_calls]) == ("Paid.", ["find", "pay"])
    assert (output.cost_usd, output.usage["tokens"]["prompt"]) == (pytest.approx(3 * COST), 300)
    assert output.latency_ms >= 100


@pytest.mark.parametrize(
    "model", ["openai/responses/any", "ollama/any", pytest.param("anthropic/any", marks=pytest.mark.outside)]
)
def test_the_loop_runs_in_other_protocols(tmp_path, monkeypatch, model):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "test")
    version = [Reply(json={"version": "0.0.0"})] if "ollama" in model else []
    with Endpoint([*version, FIND, PAY, "Paid."]) as endpoint:
        address = endpoint.openai if "openai" in model else endpoint.url
        [output] = run(looping(tmp_path, endpoint, model=model, api_base=address), [ITEM])
    assert (output.text, output.unlogged_calls) == ("Paid.", [])
    assert "receipt 918" in json.dumps(endpoint.requests[-1].body)


def test_a_call_that_the_log_lacks_gets_the_stated_answer_and_is_counted(tmp_path):
    with Endpoint([Reply(None, tool_calls={"pay": {"amount": 3000}}), "Sorry."]) as endpoint:
        [output] = run(looping(tmp_path, endpoint), [ITEM])
    assert endpoint.requests[1].body["messages"][-1]["content"] == NOT_IN_THE_LOG
    assert output.unlogged_calls == ["pay"]


@pytest.mark.parametrize(("last", "error"), [(PAY, "max_tool_rounds (2)"), (Reply(""), "empty")])
def test_a_loop_that_ends_without_a_reply_has_failed(tmp_path, last, error):
    with Endpoint([FIND, PAY, last]) as endpoint:
        [output] = run(looping(tmp_path, endpoint, rounds=2), [ITEM])
    assert (len(endpoint.requests), output.answered) == (3, False)
    assert error in output.error


def test_a_run_that_stopped_in_a_later_round_repeats_no_earlier_one(tmp_path):
    with Endpoint([FIND, PAY, Reply(status=503), "Paid."]) as endpoint:
        project = looping(tmp_path, endpoint)
        assert isinstance(run(project, [ITEM])[0], Missing)
        [output] = run(project, [ITEM])
        assert (len(endpoint.requests), output.cost_usd) == (4, pytest.approx(3 * COST))
        assert endpoint.requests[3].body == endpoint.requests[2].body
        assert run(project, [ITEM], repeat=2)[0].trajectory is None


def test_personal_data_in_an_earlier_round_is_a_leak_and_is_not_journalled(tmp_path):
    with Endpoint([replace(FIND, text="I will ask eve@example.org."), "Done."]) as endpoint:
        [output] = run(project := looping(tmp_path, endpoint), [ITEM])
    assert [leak.kind for leak in output.leaks] == ["email"]
    assert b"eve@" not in local_bytes(project)


@pytest.mark.parametrize(("configured", "offered"), [(None, TOOLS), (TOOLS[:1], TOOLS[:1]), ([], None)])
def test_the_logged_definitions_reach_a_model_that_configures_none(tmp_path, configured, offered):
    with Endpoint(FIND) as endpoint:
        [output] = run(system_in(tmp_path, **model_at(endpoint, tools=configured)), [ITEM])
    assert [request.body.get("tools") for request in endpoint.requests] == [offered]
    assert output.trajectory is None


def test_an_estimate_counts_the_definitions_and_the_rounds(tmp_path):
    def cost(**settings):
        project = system_in(tmp_path, model="openai/any", price={"input": 1000, "output": 0}, **settings)
        return estimate_system(project, resolve_system(project, "v1"), [ITEM]).cost_usd

    assert 2 * cost(tools=[]) < cost() < cost(max_tool_rounds=5) / 3


def test_a_repeated_call_gets_the_results_in_order_and_the_history_answers_too():
    history = [*called("stock", "{}", "1"), *called("stock", "", "2"), *called("poll", "{}", "old")]
    polls = [{"name": "poll", "arguments": "{}", "result": result} for result in ("busy", "done")]
    replay = Replay(Item("i0", history, tool_results=polls))
    assert [replay.call_tool(name, {}) for name in ("poll", "stock", "poll", "poll")] == ["busy", "2", "done", "done"]


CODE = {
    "app.py": """
        def answer(item):
            receipt = item.call_tool("pay", {"amount": 30})
            return {"output": receipt, "tool_calls": [{"name": "pay", "arguments": '{"amount": 30}'}, {"name": "bye"}]}
    """
}


def test_code_asks_through_its_item_and_a_call_that_it_also_returns_counts_once(tmp_path):
    [output] = run(system_in(tmp_path, CODE, python="app:answer", version="1"), [ITEM])
    assert (output.text, [call["name"] for call in output.tool_calls]) == ("receipt 918", ["pay", "bye"])


def test_a_printed_or_copied_item_shows_no_result_and_no_reference():
    view = with_tools(view_of(ITEM), Replay(ITEM).call_tool, None)
    shown = repr([view, vars(view), json.dumps(view), pickle.dumps(view), copy.deepcopy(view)])
    assert ("918" in shown, "hidden" in shown, view.tools) == (False, False, TOOLS)
    assert copy.deepcopy(view).call_tool("pay", {"amount": 30}) == "receipt 918"


def test_a_loop_on_steps_is_refused(tmp_path):
    logs = {"path": "logs.jsonl", "turns": "all"}
    with pytest.raises(EvalpipeError, match="an item is one step"):
        project_with(tmp_path, logs=logs, systems={"v1": {"model": "openai/any", "max_tool_rounds": 3}})
    with pytest.raises(EvalpipeError, match="an item is one step"):
        run(project_with(tmp_path, CODE, logs=logs, systems={"v1": {"python": "app:answer", "version": "1"}}), [ITEM])


def test_a_prompt_keeps_the_calls_of_a_turn_that_also_has_text(tmp_path):
    call, result = called("find", "{}", "7")
    item = Item("i0", [{"role": "user", "content": "Hi"}, call | {"content": "Looking."}, result])
    with Endpoint() as endpoint:
        run(system_in(tmp_path, {"p.txt": "{{ input }}"}, **model_at(endpoint, prompt="p.txt")), [item])
    assert 'Looking.\n[{"id": "c", "type": "function", "function": {"name": "find"' in endpoint.requests[0].text
