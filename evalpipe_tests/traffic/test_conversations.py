import json

import pytest

from evalpipe.traffic.run import init
from evalpipe_tests.endpoint import Endpoint, Reply, verdict
from evalpipe_tests.traces import payload, reply


def conversation(number, address):
    call = {
        "id": "call00001",
        "type": "function",
        "function": {"name": "find", "arguments": f'{{"email":"{address}"}}'},
    }
    return [
        {"role": "user", "content": f"I am {address}"},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "content": f"{address} has order {number}", "tool_call_id": "call00001"},
        {"role": "assistant", "content": f"I see order {number}."},
        {"role": "user", "content": "Where is it?"},
    ]


@pytest.mark.outside
def test_a_conversation_with_tools_reaches_the_system_the_checks_and_the_judge(folder):
    logged = [payload(at, f"r{at}", conversation(at, "ada@example.org"), reply("Soon.")) for at in range(3)]
    folder.write("log.jsonl", logged)
    answer = lambda request: verdict("right") if "Anchors" in request.text else Reply(None, tool_calls={"track": {}})  # noqa: E731
    with Endpoint(answer) as endpoint:
        init.run(folder.root, ["log.jsonl"], "openai/any", endpoint.openai)
        rubric = {"tool": {"question": "Is the tool the right one?", "anchors": {"wrong": "No.", "right": "Yes."}}}
        folder.configure(task_set={"sealed_fraction": 0}, rubric=rubric, checks=[{"tool_called": "track"}, "no_pii"])
        judge = {"model": "openai/any", "api_base": endpoint.openai}
        folder.configure(logs={"path": "log.jsonl", "format": "litellm"}, judges={"j1": judge})
        folder.json("freeze")
        assert folder.json("score", "v1")["cells"][0]["score"] == 1
    sent = [request.body["messages"] for request in endpoint.requests if "Anchors" not in request.text]
    pseudonym = sent[0][0]["content"].removeprefix("I am ")
    assert sorted(sent, key=str) == [conversation(at, pseudonym) for at in range(3)]
    judged = [request.text for request in endpoint.requests if "Anchors" in request.text]
    assert [all(part in text for part in ("has order", "<tool_calls>", '"track"')) for text in judged] == [True] * 3
    assert "ada@" not in json.dumps([request.body for request in endpoint.requests])
