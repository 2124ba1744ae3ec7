"""Generated traces: one retrieval, one tool round and an answer, as each tool would record them."""

import json
from datetime import UTC, datetime

START = 1_750_000_000
CALL = {"id": "call00001", "type": "function", "function": {"name": "track", "arguments": '{"order":7}'}}
DOCUMENT = "Parcels take three working days to arrive. " * 8


def question(number):
    return f"Where is my parcel number {number}?"


def user(number):
    return [{"role": "user", "content": question(number)}]


def reply(text=None, calls=None):
    return {"choices": [{"message": {"role": "assistant", "content": text, "tool_calls": calls}}]}


def iso(seconds):
    return datetime.fromtimestamp(START + seconds, UTC).isoformat()


def typed(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": pairs(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": [typed(inner) for inner in value]}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def pairs(attributes):
    return [{"key": key, "value": typed(value)} for key, value in attributes.items()]


def span(trace, number, attributes, parent=None, start=0, end=1, events=(), **more):
    return {
        "traceId": f"{trace:032x}",
        "spanId": f"{number:016x}",
        "parentSpanId": f"{parent:016x}" if parent else "",
        "name": "step",
        "startTimeUnixNano": str(int((START + start) * 1e9)),
        "endTimeUnixNano": str(int((START + end) * 1e9)),
        "attributes": pairs(attributes),
        "events": [{"name": name, "attributes": pairs(body)} for name, body in events],
        **more,
    }


def otlp(*spans):
    return {
        "resourceSpans": [{"resource": {"attributes": pairs({"app.tier": "gold"})}, "scopeSpans": [{"spans": spans}]}]
    }


def chat(sent, parts, tokens=(10, 5)):
    messages = [{"role": one["role"], "parts": [{"type": "text", "content": one["content"]}]} for one in sent]
    return {
        "gen_ai.operation.name": "chat",
        "gen_ai.input.messages": json.dumps(messages),
        "gen_ai.output.messages": json.dumps([{"role": "assistant", "parts": parts}]),
        "gen_ai.usage.input_tokens": tokens[0],
        "gen_ai.usage.output_tokens": tokens[1],
    }


def otel(number):
    found = {"gen_ai.operation.name": "retrieval", "gen_ai.retrieval.documents": [{"content": DOCUMENT}]}
    agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.usage.input_tokens": 30, "gen_ai.usage.output_tokens": 12}
    asks = [{"type": "tool_call", "id": "call00001", "name": "track", "arguments": {"order": 7}}]
    answers = [{"type": "text", "content": "On its way."}]
    return [
        otlp(span(number, 2, found, 1), span(number, 3, chat(user(number), asks), 1, 1, 2)),
        otlp(span(number, 4, chat(user(number), answers, (20, 7)), 1, 2, 3), span(number, 1, agent, end=3)),
    ]


def langfuse(number):
    def observation(name, kind, start, sent, got, usage=None):
        return {
            "id": f"{number}-{name}",
            "trace_id": str(number),
            "type": kind,
            "start_time": iso(start),
            "end_time": iso(start + 1),
            "input": json.dumps(sent),
            "output": json.dumps(got),
            "usage_details": usage or {},
        }

    return [
        observation("search", "RETRIEVER", 0, question(number), [DOCUMENT]),
        observation("plan", "GENERATION", 1, user(number), reply(calls=[CALL]), {"input": 10, "output": 5}),
        observation(
            "answer", "GENERATION", 2, user(number), reply("On its way."), {"input": 5, "input_cached": 15, "output": 7}
        ),
        {"id": str(number), "project_id": "p", "timestamp": iso(0), "input": json.dumps(user(number)), "output": ""},
    ]


def langsmith(number):
    def run(name, kind, times, sent, got, tokens=(0, 0)):
        return {
            "id": f"{number}{name}",
            "trace_id": str(number),
            "parent_run_id": str(number) if name else None,
            "run_type": kind,
            "start_time": iso(times[0]),
            "end_time": iso(times[1]),
            "inputs": sent,
            "outputs": got,
            "prompt_tokens": tokens[0],
            "completion_tokens": tokens[1],
        }

    sent = {"messages": user(number)}
    return [
        run("-search", "retriever", (0, 1), {"query": "parcel"}, {"documents": [{"page_content": DOCUMENT}]}),
        run("-plan", "llm", (1, 2), sent, reply(calls=[CALL]), (10, 5)),
        run("-answer", "llm", (2, 3), sent, reply("On its way."), (20, 7)),
        run("", "chain", (0, 3), sent, {"answer": "On its way.", "sources": []}, (30, 12)),
    ]


def payload(trace, name, sent, response, start=0, end=1, **more):
    return {
        "id": name,
        "trace_id": str(trace),
        "call_type": "acompletion",
        "status": "success",
        "startTime": START + start,
        "endTime": START + end,
        "response_time": 0.01,
        "messages": sent,
        "response": response,
        "prompt_tokens": 10,
        "completion_tokens": 5,
        **more,
    }


def litellm(number):
    again = [*user(number), {"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "content": DOCUMENT}]
    return [
        payload(number, f"{number}-plan", user(number), reply(calls=[CALL])),
        payload(number, f"{number}-answer", again, reply("On its way."), 2, 3, prompt_tokens=20, completion_tokens=7),
    ]


def openai(number):
    body = reply("On its way.", [CALL]) | {"usage": {"prompt_tokens": 30, "completion_tokens": 12}}
    return [
        {"custom_id": str(number), "url": "/v1/chat/completions", "body": {"model": "m", "messages": user(number)}},
        {"custom_id": str(number), "response": {"status_code": 200, "body": body}, "error": None},
    ]


WRITERS = {writer.__name__: writer for writer in (otel, langfuse, langsmith, litellm, openai)}
