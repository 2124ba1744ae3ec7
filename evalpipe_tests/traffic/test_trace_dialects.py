"""Generated traces in the shapes that the Vercel AI SDK, MLflow, CrewAI, BeeAI, Gemini and log records have."""

import csv
import io
import json

import pytest

from evalpipe.traffic.run import ingest, init
from evalpipe_tests.ingesting import only_request, staged, traffic, whole
from evalpipe_tests.traces import CALL, START, chat, otlp, pairs, question, reply, span, typed, user

SYSTEM = {"role": "system", "content": "Be brief."}
SCHEMA = {"type": "object", "properties": {"order": {"type": "number"}}}
TOOL = {"type": "function", "function": {"name": "track", "parameters": SCHEMA}}
AGAIN = [{"role": "assistant", "tool_calls": [CALL]}, {"role": "tool", "tool_call_id": CALL["id"], "content": "depot"}]
ANSWER = "It's on its way."


def recognised(folder, name, documents, file="log.jsonl"):
    folder.write(file, documents)
    init.run(folder.root, [file])
    assert folder.project.config.logs.format == name
    # The trace is read as one request here, which has no `step` to be stratified by.
    folder.configure(task_set={"strata": ["input_length"]})
    return only_request(folder, path=file, format=name)


def read(folder, *documents):
    folder.write("log.jsonl", list(documents))
    rows, faults = staged(folder, path="log.jsonl", format="otel")
    assert faults == {}
    return whole(folder, rows)


def is_the_whole_turn(request):
    call, result, answer = request.turn
    return (call["tool_calls"][0]["function"], result["content"], answer["content"]) == (
        CALL["function"],
        "depot",
        ANSWER,
    )


@pytest.mark.parametrize(("arguments", "schema"), [("args", "parameters"), ("input", "inputSchema")])
def test_the_vercel_ai_sdk_is_read_in_its_older_and_newer_spelling(folder, arguments, schema):
    call = {"toolCallId": "c1", "toolName": "track", arguments: '{"order":7}'}
    model = {
        "ai.operationId": "ai.streamText.doStream",
        "ai.prompt.messages": json.dumps([SYSTEM, *user(1)]),
        "ai.prompt.tools": [json.dumps({"type": "function", "name": "track", schema: SCHEMA})],
        "ai.usage.promptTokens": 10,
    }
    root = {
        "ai.operationId": "ai.streamText",
        "ai.prompt": json.dumps({"system": "Be brief.", "prompt": question(1)}),
        "ai.response.text": ANSWER,
        "ai.usage.promptTokens": 10,
    }
    tool = {"ai.operationId": "ai.toolCall", "ai.toolCall.name": "track", "ai.toolCall.result": '"depot"'}
    spans = otlp(
        span(1, 1, root, end=4),
        span(1, 2, model | {"ai.response.toolCalls": json.dumps([call])}, 1),
        span(1, 3, tool, 1, 1, 2),
        span(1, 4, model | {"ai.response.text": ANSWER}, 1, 2, 3),
        span(2, 1, {"ai.operationId": "ai.embed", "ai.value": '"parcel"'}),
    )
    row, request = recognised(folder, "otel", [spans])
    assert (request.input, request.tools, row["input_tokens"]) == ([SYSTEM, *user(1)], [TOOL], 20)
    assert is_the_whole_turn(request)


def mlflow(version):
    def step(number, kind, sent, got):
        values = {"traceRequestId": "tr-1", "spanType": kind, "spanInputs": sent, "spanOutputs": got}
        attributes = {f"mlflow.{key}": json.dumps(value) for key, value in values.items()}
        start, end, parent = (START + number) * 10**9, (START + (number or 3) + 1) * 10**9, "s0" if number else None
        if version == 2:
            place = {"context": {"span_id": f"s{number}"}, "parent_id": parent, "start_time": start, "end_time": end}
        else:
            place = {"span_id": f"s{number}", "parent_span_id": parent}
            place |= {"start_time_unix_nano": start, "end_time_unix_nano": end}
        return {"name": "track", "attributes": attributes, **place}

    usage = {"usage": {"prompt_tokens": 10, "completion_tokens": 5}}
    spans = [
        step(0, "AGENT", {"question": question(1)}, ANSWER),
        step(1, "CHAT_MODEL", {"messages": user(1), "tools": [TOOL]}, reply(calls=[CALL]) | usage),
        step(2, "RETRIEVER", {"query": "parcel"}, [{"page_content": "Three days."}]),
        step(3, "CHAT_MODEL", {"messages": [*user(1), *AGAIN]}, reply(ANSWER) | usage),
    ]
    keys = ("request_id", "status", "request_metadata") if version == 2 else ("trace_id", "state", "trace_metadata")
    info = dict(zip(keys, ("tr-1", "OK", {"mlflow.trace.session": "s"}), strict=True)) | {"tags": {"tier": "gold"}}
    return {"info": info, "data": {"spans": spans}}


def as_csv(trace):
    text = io.StringIO()
    row = trace["info"] | trace["data"] | {"trace": "Trace(request_id=tr-1)"}
    csv.writer(text).writerows([row, row.values()])
    return text.getvalue()


@pytest.mark.parametrize("version", [2, 3])
@pytest.mark.parametrize(
    ("file", "saved"),
    [
        ("log.jsonl", lambda trace: [trace]),
        ("page.json", lambda trace: json.dumps({"traces": [trace], "next_page_token": None}, indent=1)),
        ("frame.csv", as_csv),
    ],
)
def test_mlflow_is_recognised_and_read_however_it_was_exported(folder, version, file, saved):
    row, request = recognised(folder, "mlflow", saved(mlflow(version)), file)
    assert (row["request_id"], row["latency_ms"], row["input_tokens"]) == ("tr-1", 4000, 20)
    assert (request.input, request.context, request.tools) == (question(1), ["Three days."], [TOOL])
    assert row["session_digest"] is not None
    assert is_the_whole_turn(request)


def test_an_mlflow_trace_without_spans_is_rejected_and_its_preview_is_no_input(folder):
    trace = mlflow(3)
    folder.write("log.jsonl", [{"info": trace["info"] | {"request_preview": "Where is..."}, "data": {"spans": []}}])
    assert staged(folder, path="log.jsonl", format="mlflow") == ([], {1: "it has no input"})


TASK = {"agent": {"role": "Clerk", "goal": "Help"}, "context": "", "tools": []}
DONE = {"description": question(1), "raw": ANSWER, "agent": "Clerk", "output_format": "raw", "messages": user(2)}
CREW = {"raw": ANSWER, "json_dict": None, "tasks_output": [DONE]}
GEMINI = {"candidates": [{"content": {"role": "model", "parts": [{"text": ANSWER}]}}]}
INSTRUCTED = {"model": "m", "contents": [question(1)], "config": {"system_instruction": "Be brief."}}


@pytest.mark.outside
@pytest.mark.parametrize(
    ("name", "sent", "got", "expected"),
    [
        ("Clerk._execute_core", TASK, DONE, question(1)),
        ("Crew.kickoff", {"inputs": {"question": question(1)}}, CREW, question(1)),
        ("Clerk.kickoff", {"messages": question(1)}, {"raw": ANSWER, "agent_role": "Clerk"}, question(1)),
        ("beeai", question(1), str({"role": "assistant", "text": ANSWER}), question(1)),
        ("beeai", str([{"text": question(1), "role": "user"}]), {"role": "assistant", "text": ANSWER}, user(1)),
        ("GenerateContent", {"model": "m", "contents": question(1)}, GEMINI, question(1)),
        ("GenerateContent", INSTRUCTED, GEMINI, [SYSTEM, *user(1)]),
        ("translate", {"contents": "Hi", "to": "de"}, ANSWER, '{"contents":"Hi","to":"de"}'),
        ("answer", {"inputs": {"order": 7}}, ANSWER, '{"inputs":{"order":7}}'),
    ],
)
def test_a_frameworks_wrapper_comes_off_and_an_applications_own_object_stays(folder, name, sent, got, expected):
    sent, got = (value if isinstance(value, str) else json.dumps(value) for value in (sent, got))
    attributes = {"openinference.span.kind": "AGENT", "input.value": sent, "output.value": got}
    [request] = read(folder, otlp(span(1, 1, attributes, name=name)))
    assert (request.input, request.output) == (expected, ANSWER)


def test_tools_that_geminis_sdk_ran_itself_are_in_the_turn(folder):
    history = [
        {"role": "user", "parts": [{"text": question(1)}]},
        {"role": "model", "parts": [{"function_call": {"name": "track", "args": {"order": 7}}}]},
        {"role": "user", "parts": [{"function_response": {"name": "track", "response": {"result": "depot"}}}]},
    ]
    attributes = {
        "openinference.span.kind": "LLM",
        "input.value": json.dumps({"model": "m", "contents": question(1)}),
        "output.value": json.dumps(GEMINI | {"automatic_function_calling_history": history}),
        "llm.output_messages.0.message.role": "model",
        "llm.output_messages.0.message.content": ANSWER,
    }
    [request] = read(folder, otlp(span(1, 1, attributes)))
    assert is_the_whole_turn(request)


def record(name, body, number=2, at=0, trace=1, **attributes):
    ids = {"traceId": f"{trace:032x}", "spanId": f"{number:016x}"} if trace else {}
    time = {"timeUnixNano": str((START + at) * 10**9)}
    return {"eventName": f"gen_ai.{name}", "body": typed(body), "attributes": pairs(attributes), **ids, **time}


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}


def two_calls(first, second):
    asked = {"content": question(1)}
    return [
        record("user.message", asked, first),
        record("choice", {"index": 0, "message": {"tool_calls": [CALL]}}, first, 1),
        record("user.message", asked, second, 2),
        record("assistant.message", {"tool_calls": [CALL]}, second, 2),
        record("tool.message", {"id": CALL["id"], "content": "depot"}, second, 2),
        record("choice", {"index": 0, "message": {"content": ANSWER}}, second, 3),
    ]


BARE = {"gen_ai.operation.name": "chat", "gen_ai.usage.input_tokens": 10}
SPANS = otlp(span(1, 1, {}, end=3), span(1, 2, BARE, 1), span(1, 3, BARE, 1, 2, 3))


@pytest.mark.parametrize(
    ("spans", "records", "measured"),
    [
        ([SPANS], two_calls(2, 3), (3000, 20)),
        ([], two_calls(2, 3), (None, None)),
        ([otlp(span(1, 1, {}, end=3))], two_calls(1, 1), (3000, None)),
    ],
    ids=["a span for each call", "no spans", "one span around both calls"],
)
def test_log_records_in_other_files_and_exported_twice_give_the_messages(folder, spans, records, measured):
    folder.write("logs/a.jsonl", [logs(*records[2:]), *spans, logs({"body": typed("Listening.")})])
    folder.write("logs/b.json", json.dumps(logs(*records[:4]), indent=1))
    row, request = only_request(folder, path="logs", format="otel")
    assert (request.input, (row["latency_ms"], row["input_tokens"])) == (user(1), measured)
    assert is_the_whole_turn(request)


def test_spans_that_come_after_their_log_records_revise_the_request(folder):
    folder.write("logs/a.jsonl", [logs(*two_calls(2, 3))])
    folder.configure(logs={"path": "logs", "format": "otel"})
    ingest.run(folder.project)
    folder.write("logs/b.jsonl", [SPANS])
    ingest.run(folder.project)
    assert [(row["latency_ms"], row["input_tokens"]) for row in traffic(folder).values()] == [(3000, 20)]


def test_a_message_that_a_prompt_holds_twice_is_kept_twice(folder):
    said = [("user", "Yes"), ("assistant", "Sure?"), ("user", "Yes")]
    records = logs(*(record(f"{role}.message", {"content": text}) for role, text in said))
    [request] = read(folder, records, records)
    assert [(message["role"], message["content"]) for message in request.input] == said


def test_records_with_no_trace_are_requests_only_if_each_holds_a_whole_call(folder):
    parts = [{"type": "text", "content": ANSWER}]
    details = [record("client.inference.operation.details", {}, trace=0, **chat(user(at), parts)) for at in (1, 2)]
    requests = read(folder, logs(*details))
    assert sorted((one.input[0]["content"], one.output) for one in requests) == [
        (question(at), ANSWER) for at in (1, 2)
    ]
    folder.write("log.jsonl", [logs(record("user.message", {"content": "Hi"}, trace=0))])
    rows, faults = staged(folder)
    assert rows == []
    assert "Set a tracer provider" in faults[1]


def test_records_as_the_sdk_prints_them_are_recognised(folder):
    printed = {"severity_number": 9, "observed_timestamp": "2025-06-15T15:06:40Z", "trace_id": "0xa", "span_id": "0xb"}
    content = {"role": "user", "parts": [{"text": question(1)}]}
    records = [
        printed | {"attributes": {"event.name": "gen_ai.user.message"}, "body": {"content": content}},
        printed | {"event_name": "gen_ai.choice", "body": GEMINI["candidates"][0]},
    ]
    _, request = recognised(folder, "otel", records)
    assert (request.input, request.output) == (user(1), ANSWER)
