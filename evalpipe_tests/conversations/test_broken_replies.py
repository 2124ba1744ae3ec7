"""A reply that a fault ended is no answer, and no call that a reply carries goes unseen."""

import json

import pytest

from evalpipe.calls.completion import read_completion
from evalpipe.conversations.exchange import read_exchange
from evalpipe.conversations.finish_reasons import means_cut_short
from evalpipe.errors import EvalpipeError
from evalpipe.systems.replies import from_text, from_value
from evalpipe.traffic.run import init

CALL = {"name": "refund", "arguments": {"order": 7}}
STREAMS = {
    "chat": ({"choices": [{"delta": {"content": "Your"}}]}, {"choices": [{"delta": {}, "finish_reason": "stop"}]}),
    "anthropic": ({"type": "content_block_delta", "index": 0, "delta": {"text": "Your"}}, {"type": "message_stop"}),
    "gemini": (
        {"candidates": [{"content": {"parts": [{"text": "Your"}]}}]},
        {"candidates": [{"finishReason": "STOP"}]},
    ),
    "converse": ({"contentBlockDelta": {"delta": {"text": "Your"}}}, {"messageStop": {"stopReason": "end_turn"}}),
    "responses": (
        {"type": "response.output_text.delta", "delta": "Your"},
        {"type": "response.completed", "response": {"output": []}},
    ),
    "ai_sdk": ({"type": "text-delta", "delta": "Your"}, {"type": "finish"}),
    "ollama": ({"message": {"role": "assistant", "content": "Your"}, "done": False}, {"done": True}),
}


@pytest.mark.parametrize("name", STREAMS)
def test_a_stream_is_whole_only_with_its_last_event(name):
    piece, end = STREAMS[name]
    cut, whole = from_value([piece]), from_value([piece, end])
    assert (cut.text, means_cut_short(cut.finish_reason)) == ("Your", True)
    assert (whole.text, means_cut_short(whole.finish_reason)) == ("Your", False)


def test_done_ends_a_stream_and_an_earlier_responses_end_does_not():
    assert from_text(f"data: {json.dumps(STREAMS['chat'][0])}\n\ndata: [DONE]\n").finish_reason is None
    piece, end = STREAMS["anthropic"]
    assert from_value([piece, end, {"type": "message_start"}, piece]).finish_reason == "incomplete"


@pytest.mark.parametrize(
    "reason", ["MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL", "OTHER", "malformed_tool_use", "LANGUAGE"]
)
def test_a_fault_is_seen_even_where_a_gateway_calls_it_a_stop(reason):
    gemini = {"candidates": [{"content": {"role": "model", "parts": [{"text": "Ok."}]}, "finishReason": reason}]}
    assert means_cut_short(from_value(gemini).finish_reason)
    native = {"native_finish_reason": reason}
    for extra in (native, {"provider_specific_fields": native}):
        body = {"choices": [{"message": {"content": "Ok."}, "finish_reason": "stop", **extra}]}
        assert from_value(body).finish_reason == read_completion(body, 0, {}).finish_reason == reason


def test_a_call_that_langchain_could_not_parse_is_a_call_once():
    invalid = {"name": "refund", "args": "{bad", "id": "1", "error": "x"}
    raw = {"tool_calls": [{"id": "1", "function": {"name": "refund", "arguments": "{bad"}}]}
    message = {"type": "ai", "content": "Ok.", "tool_calls": [], "invalid_tool_calls": [invalid]}
    block = {"type": "ai", "content": [invalid | {"type": "invalid_tool_call"}]}
    for reply in (message, message | {"additional_kwargs": raw}, block):
        assert from_value(reply).tool_calls == [{"name": "refund", "arguments": "{bad"}]


@pytest.mark.parametrize("calls", [[CALL], []])
def test_an_envelope_with_calls_may_have_other_keys(calls):
    reply = {"output": "Ok.", "tool_calls": calls, "usage": {"tokens": 3}}
    for output in (from_value(reply), from_text(json.dumps(reply))):
        assert (output.text, output.tool_calls or []) == ("Ok.", calls)


@pytest.mark.parametrize(
    ("answer", "calls"),
    [
        ({"answer": "Ok.", "tool_calls": [CALL]}, [CALL]),
        ({"text": "Ok.", "toolCalls": [{"toolName": "refund", "input": {"order": 7}}]}, [CALL]),
        ({"took": 3, "reply": {"role": "assistant", "content": [{"type": "tool_use", **CALL}]}}, [CALL]),
        ({"output": "Ok.", "tool_calls": 2, "tone": "warm"}, None),
        ({"output": "Ok.", "people": [{"name": "Ann"}]}, None),
    ],
)
def test_a_systems_own_json_stays_text_and_its_calls_are_seen(answer, calls):
    assert (from_value(answer).text, from_value(answer).tool_calls) == (json.dumps(answer), calls)


def sharegpt(call):
    return [{"from": "human", "value": "Refund it"}, {"from": "function_call", "value": call}]


def test_a_sharegpt_call_may_follow_a_think_block():
    thought, bare = (json.dumps(sharegpt(before + json.dumps(CALL))) for before in ("<think>Hm.</think>\n", ""))
    assert read_exchange(thought, None) == read_exchange(bare, None)


def test_init_says_why_conversations_cannot_be_read(folder):
    folder.write("log.jsonl", [{"id": f"c{number}", "conversations": sharegpt("{bad")} for number in range(5)])
    with pytest.raises(EvalpipeError, match="conversations that cannot be read: a function_call turn is not JSON"):
        init.run(folder.root, ["log.jsonl"])
