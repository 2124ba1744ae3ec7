import json

import pandas as pd
import pytest
import yaml
from openai.types.chat import ChatCompletion

from evalpipe.calls.completion import read_completion
from evalpipe.calls.failures import Failed
from evalpipe.errors import EvalpipeError
from evalpipe.results import as_json
from evalpipe.systems.passing_faults import is_passing_fault
from evalpipe.systems.replies import from_text, from_value
from evalpipe.tasksets.run import adversarial, task_sets
from evalpipe.traffic.run import init
from evalpipe_tests import served
from evalpipe_tests.conversations.test_spellings import ERRORS, INPUT, cell
from evalpipe_tests.ingesting import only_request, staged, whole
from evalpipe_tests.spellings import ANSWER, REFUND, SPELLINGS, TOOL, call

CALLS = [{"name": "refund", "arguments": REFUND}]


@pytest.mark.parametrize("name", SPELLINGS)
def test_a_system_may_return_its_providers_reply(name):
    reply = SPELLINGS[name][1]
    for output in (from_value(reply), from_text(cell(reply)), from_value({"output": reply, "cost_usd": 0.1})):
        assert (output.text, output.tool_calls) == (ANSWER, CALLS)
        assert output.finish_reason in ("tool_calls", "tool_use", "STOP", "completed") or name[:2] in ("ai", "la")


def test_a_system_may_return_an_sdk_object_or_a_whole_turn():
    choice = {"index": 0, "finish_reason": "length", "message": {"role": "assistant", "content": "It is"}}
    completion = ChatCompletion(id="c", created=1, model="m", object="chat.completion", choices=[choice])
    assert (from_value(completion).text, from_value(completion).finish_reason) == ("It is", "length")
    assert from_value(completion.choices[0].message).text == "It is"
    turn = [
        {"role": "assistant", "content": None, "tool_calls": [call("a", "refund", REFUND)]},
        {"role": "tool", "tool_call_id": "a", "content": "ok"},
        {"role": "assistant", "content": ANSWER},
    ]
    for reply in (turn, {"messages": [{"role": "user", "content": "Hi"}, *turn]}):
        assert (from_value(reply).text, from_value(reply).tool_calls) == (ANSWER, CALLS)
        assert from_value(reply).trajectory == [CALLS[0] | {"result": "ok"}]


def test_an_error_body_or_an_unreadable_reply_is_no_answer():
    outputs = [from_value(body) for body in ERRORS]
    assert [(output.answered, is_passing_fault(output.error)) for output in outputs] == [(False, True)] * len(ERRORS)
    with pytest.raises(Failed, match="its reply cannot be read: the response holds no message"):
        from_value({"object": "chat.completion", "choices": []})


def test_no_kind_of_system_keeps_its_think_block():
    thought = f"<think>Hm.</think>\n{ANSWER}"
    completion = read_completion({"choices": [{"message": {"content": thought}}]}, 0, {})
    assert [completion.text, from_text(thought).text, from_value({"output": thought}).text] == [ANSWER] * 3


@pytest.mark.outside
def test_recorded_outputs_may_be_responses(folder):
    folder.write("log.jsonl", [{"id": name, "input": f"Question {name}"} for name in SPELLINGS])
    rows = [{"id": name, "output": reply} for name, (_, reply) in SPELLINGS.items()]
    pd.DataFrame(rows).to_csv(folder.root / "outputs.csv", index=False)
    folder.configure(
        logs={"path": "log.jsonl"},
        task_set={"sealed_fraction": 0},
        systems={"v1": {"recorded": "outputs.csv"}},
        rubric={"said": {"check": {"equals": ANSWER}}, "did": {"check": {"tool_called": "refund"}}},
    )
    folder.json("freeze")
    assert {cell["score"] for cell in folder.json("score", "v1")["cells"]} == {1}


@pytest.mark.parametrize(
    ("run_type", "yielded", "answer"),
    [
        ("chain", ["It is", " on its", " way."], ANSWER),
        ("chain", ["billing", "urgent"], '["billing","urgent"]'),
        ("llm", ["在", "路上"], "在路上"),
    ],
)
def test_a_trace_whose_output_is_plain_chunks_gives_their_text(folder, run_type, yielded, answer):
    run = {
        "id": "r",
        "trace_id": "r",
        "run_type": run_type,
        "inputs": {"question": "Hi"},
        "outputs": {"output": yielded},
    }
    folder.write("log.jsonl", [run])
    assert only_request(folder, path="log.jsonl", format="langsmith")[1].output == answer


def initialised(folder, name):
    init.run(folder.root, [name])
    rows, faults = staged(folder)
    assert faults == {}
    return yaml.safe_load((folder.root / "evalpipe.yaml").read_text())["logs"], whole(folder, rows)


@pytest.mark.outside
@pytest.mark.parametrize("name", ["chat_streamed", "responses", "anthropic_streamed", "gemini", "converse"])
@pytest.mark.parametrize("file", ["log.jsonl", "log.csv"])
def test_init_recognises_a_log_of_raw_requests_and_responses(folder, name, file):
    sent, reply = SPELLINGS[name]
    rows = [{"remark": "a few plain words", "sent": {"body": sent}, "got": reply}]
    if file == "log.csv":
        pd.DataFrame([rows[0] | {"sent": sent}]).to_csv(folder.root / file, index=False)
    else:
        folder.write(file, rows)
    logs, steps = initialised(folder, file)
    assert (logs["fields"]["input"], logs["fields"]["output"]) == ("sent" if "csv" in file else "sent.body", "got")
    assert (logs["turns"], len(steps), steps[-1].output) == ("all", 3, ANSWER)


@pytest.mark.parametrize("file", ["log.jsonl", "log.csv"])
def test_init_recognises_sharegpt_with_its_system_prompt_and_tools(folder, file):
    turns = [{"from": "human", "value": "Hi"}, {"from": "gpt", "value": ANSWER}]
    rows = [{"conversations": turns, "system": "You work for a shop.", "tools": json.dumps([TOOL])}]
    folder.write(file, pd.DataFrame(rows).to_csv(index=False) if file == "log.csv" else rows)
    _, [request] = initialised(folder, file)
    assert request.input == [{"role": "system", "content": "You work for a shop."}, {"role": "user", "content": "Hi"}]
    assert (request.output, request.tools) == (ANSWER, [{"type": "function", "function": TOOL}])


def test_a_trace_keeps_the_result_of_an_agents_sdk_call(folder):
    history = [
        {"role": "user", "content": "Hi"},
        {"type": "function_call", "callId": "c1", "name": "track", "arguments": "{}"},
        {"type": "function_call_result", "callId": "c1", "output": {"type": "text", "text": "sent"}},
    ]
    folder.write(
        "log.jsonl", [{"id": "t", "timestamp": "2026-01-01", "observations": [], "input": history, "output": ANSWER}]
    )
    request = only_request(folder, path="log.jsonl", format="langfuse")[1]
    assert request.input[2] == {
        "role": "tool",
        "content": "sent",
        "tool_call_id": request.input[1]["tool_calls"][0]["id"],
    }


@pytest.mark.outside
def test_adversarial_items_may_be_requests_and_an_unreadable_one_is_named(folder):
    folder.write("log.jsonl", [{"input": "Hi"}])
    folder.configure(logs={"path": "log.jsonl"}, task_set={"sealed_fraction": 0})
    folder.json("freeze")
    task_set = task_sets.load(folder.project)
    folder.write("attacks.jsonl", [{"input": SPELLINGS[name][0]} for name in ("anthropic", "gemini")])
    [item] = adversarial.new_items(task_set, "attacks.jsonl")
    assert (len(item.input), item.input[-1]) == (len(INPUT), INPUT[-1])
    folder.write("attacks.jsonl", [{"input": json.dumps(INPUT)[:-5]}])
    with pytest.raises(EvalpipeError, match=r"attacks\.jsonl, line 1: its input cannot be read"):
        adversarial.new_items(task_set, "attacks.jsonl")


@pytest.mark.outside
def test_an_edit_is_measured_against_the_text_of_a_response(folder):
    response = {"candidates": [{"content": {"parts": [{"text": served.DRAFT}]}}]}
    requests = [one | {"output": response, "final_text": served.DRAFT + "!"} for one in served.generate(sessions=10)]
    cells = as_json(served.measured(served.write(folder, requests)))["online"]["cells"]
    distances = [cell["value"] for cell in cells if (cell["metric"], cell["group"]) == ("edit_distance", "all")]
    assert distances == pytest.approx([1 / (len(served.DRAFT) + 1)] * 2, rel=1e-3)
