import csv
import io
import json
import random

import polars as pl
import pytest

from evalpipe.traffic.readers.traces import gathering
from evalpipe_tests import traces
from evalpipe_tests.ingesting import only_request, staged, whole
from evalpipe_tests.traces import CALL, DOCUMENT, WRITERS, chat, otlp, payload, question, reply, span, user

HISTORY = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": "Hello"}, *user(1)]
OK = [{"type": "text", "content": "ok"}]


def read(folder, name, documents, **logs):
    folder.write("log.jsonl", documents)
    return only_request(folder, path="log.jsonl", format=name, **logs)


def read_all(folder, name, documents):
    folder.write("log.jsonl", documents)
    return staged(folder, path="log.jsonl", format=name)


@pytest.mark.parametrize("name", WRITERS)
def test_a_trace_spread_over_files_and_exported_twice_is_one_request(folder, name):
    parts = [part for number in (1, 2) for part in WRITERS[name](number)]
    folder.write("logs/a.jsonl", parts[1::2])
    folder.write("logs/b.json", json.dumps(parts[::2] + parts[:2], indent=1))
    rows, faults = staged(folder, path="logs", format=name)
    assert faults == {}
    assert [(row["input_tokens"], row["output_tokens"], row["cost_usd"]) for row in rows] == [(30, 12, None)] * 2
    assert rows[0]["latency_ms"] == (None if name == "openai" else 3000)
    [request] = whole(folder, rows[1:])
    assert (request.input, request.output, request.tool_calls) == (user(2), "On its way.", [CALL])
    assert request.context == (None if name in ("litellm", "openai") else [DOCUMENT])


def test_traces_read_alike_in_one_batch_and_in_many_that_other_processes_take(folder, monkeypatch):
    parts = [part for number in range(1, 41) for part in traces.langsmith(number)] + [{"id": "of no format"}]
    random.Random(0).shuffle(parts)
    rows, faults = read_all(folder, "langsmith", parts)
    assert (len(rows), list(faults)) == (40, [parts.index({"id": "of no format"}) + 1])
    monkeypatch.setattr(gathering, "_BATCH_ROWS", 3)
    assert staged(folder) == (rows, faults)


def test_the_three_message_encodings_and_openinference_read_alike(folder):
    sent = [{"role": ("user", "assistant")[turn % 2], "content": f"turn {turn}"} for turn in range(11)]
    flat = lambda form: {form.format(at, key): one[key] for at, one in enumerate(sent) for key in one}  # noqa: E731
    numbered = dict(sorted(flat("gen_ai.prompt.{}.{}").items())) | {"gen_ai.completion.0.content": "ok"}
    inference = flat("llm.input_messages.{}.message.{}") | {
        "llm.output_messages.0.message.role": "assistant",
        "llm.output_messages.0.message.contents.0.message_content.text": "ok",
    }
    events = [(f"gen_ai.{one['role']}.message", {"content": one["content"]}) for one in sent]
    structured = {key: json.loads(value) for key, value in chat(sent, OK).items() if key.endswith("messages")}
    spans = [span(at, 1, one) for at, one in enumerate([chat(sent, OK), structured, numbered, inference], 1)]
    spans.append(span(5, 1, {}, events=[*events, ("gen_ai.choice", {"message": "ok"})]))
    rows, _ = read_all(folder, "otel", [otlp(*spans[:3]), {"batches": otlp(*spans[3:])["resourceSpans"]}])
    assert [(request.input, request.output) for request in whole(folder, rows)] == [(sent, "ok")] * 5


def test_an_error_counts_only_if_the_application_did_not_get_over_it(folder):
    failed = {"status": {"code": 2, "message": "timeout"}}
    attempt = {key: value for key, value in chat(user(1), OK).items() if "output" not in key}
    retried = [span(1, 1, {}, end=3), span(1, 2, attempt, 1, **failed), span(1, 3, chat(user(1), OK), 1, 1, 2)]
    lost = [span(2, 1, {}, end=3), span(2, 2, chat(user(1), OK), 1), span(2, 3, attempt, 1, 1, 2, **failed)]
    rows, _ = read_all(folder, "otel", [otlp(*retried, *lost, span(3, 1, {"http.route": "/health"}))])
    assert [(one.output, one.error) for one in whole(folder, rows)] == [("ok", None), (None, "timeout")]


def test_a_model_call_made_by_a_tool_counts_beside_the_call_that_ran_it(folder):
    tool = span(1, 2, {"gen_ai.operation.name": "execute_tool"}, 1)
    row, _ = read(folder, "otel", [otlp(span(1, 1, chat(user(1), OK)), tool, span(1, 3, chat(user(2), OK), 2))])
    assert (row["input_tokens"], row["output_tokens"]) == (20, 10)


def test_the_history_comes_from_the_prompt_and_attributes_reach_metadata(folder):
    root = {"openinference.span.kind": "CHAIN", "input.value": json.dumps({"question": question(1), "tone": "warm"})}
    attributes = {"tier": "metadata.app.tier", "tone": "arguments.tone", "turns": "turns"}
    spans = otlp(span(1, 1, root), span(1, 2, chat(HISTORY, OK), 1))
    _, request = read(folder, "otel", [spans], attributes=attributes)
    assert (request.input, request.attributes) == (HISTORY, {"tier": "gold", "tone": "warm", "turns": 2})


def test_an_answer_in_json_keeps_its_spelling(folder):
    answer = '{"answer": "yes",  "why": "because"}'
    root = {"openinference.span.kind": "CHAIN", "input.value": "Well?", "output.value": answer}
    _, request = read(folder, "otel", [otlp(span(1, 1, root))])
    assert request.output == answer


def test_a_cost_that_is_known_for_only_some_calls_is_unknown(folder):
    some, every = traces.langfuse(1), traces.langfuse(2)
    for observation in (some[1], every[1], every[2]):
        observation["total_cost"] = 0.25
    some[2]["total_cost"] = 0
    assert [row["cost_usd"] for row in read_all(folder, "langfuse", some + every)[0]] == [None, 0.5]


def test_retries_are_one_request_and_a_sessions_turns_are_several(folder):
    failure = {"status": "failure", "error_str": "429", "prompt_tokens": 0, "completion_tokens": 0}
    calls = [
        payload("s", "a", user(1), {}, **failure),
        payload("s", "b", user(1), reply("first"), 1, 2, response_cost=0.5),
        payload("s", "c", HISTORY, reply("second"), 5, 6),
        payload("s", "d", user(3), {}, 9, 10, **failure),
        payload("s", "e", ["some text"], {}, call_type="aembedding"),
    ]
    rows, _ = read_all(folder, "litellm", calls)
    assert [(row["request_id"], row["latency_ms"], row["cost_usd"]) for row in rows] == [
        ("a", 2000, 0.5), ("c", 1000, None), ("d", 1000, None),
    ]  # fmt: skip
    assert [(one.output, one.error) for one in whole(folder, rows)] == [
        ("first", None),
        ("second", None),
        (None, "429"),
    ]
    assert len({row["session_digest"] for row in rows}) == 1


@pytest.mark.parametrize(
    ("name", "document"),
    [
        ("litellm", payload(1, "a", [{"role": "user", "content": "redacted-by-litellm"}], reply("x"))),
        ("otel", otlp(span(1, 1, {"openinference.span.kind": "LLM", "input.value": "__REDACTED__"}))),
        ("openai", traces.openai(1)[1]),
    ],
)
def test_hidden_text_is_never_an_input(folder, name, document):
    assert read_all(folder, name, [document]) == ([], {1: "it has no input"})


def test_both_kinds_of_batch_failure_are_kept_and_a_reused_id_is_not_guessed_at(folder):
    asked = [traces.openai(number)[0] for number in (1, 2, 3)]
    refused = {"status_code": 400, "body": {"error": {"message": "too long"}}}
    rows, faults = read_all(
        folder,
        "openai",
        [
            *asked,
            {"custom_id": "2", "response": refused, "error": None},
            {"custom_id": "1", "response": None, "error": {"code": "batch_expired"}},
            traces.openai(4)[0] | {"custom_id": "3"},
        ],
    )
    assert [one.error for one in whole(folder, rows)] == ["batch_expired", "too long"]
    assert "another input" in faults[3]


def test_a_chat_file_is_cut_at_the_last_user_turn_and_its_repeats_count(folder):
    rounds = [
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "content": "x", "tool_call_id": "call00001"},
    ]
    rows, _ = read_all(
        folder, "openai", [{"messages": [*HISTORY, *rounds, {"role": "assistant", "content": "ok"}]}] * 2
    )
    assert [(one.input, one.tool_calls, one.output) for one in whole(folder, rows)] == [(HISTORY, [CALL], "ok")] * 2


@pytest.mark.outside
@pytest.mark.parametrize("name", ["langfuse", "langsmith"])
def test_exports_as_csv_and_parquet_read_as_json_does(folder, name):
    flat = [
        {key: json.dumps(value) if isinstance(value, dict) else value for key, value in row.items()}
        for row in WRITERS[name](1)
    ]
    text = io.StringIO()
    writer = csv.DictWriter(text, list(dict.fromkeys(key for row in flat for key in row)))
    writer.writeheader()
    writer.writerows(flat)
    folder.write("log.csv", text.getvalue())
    pl.DataFrame(flat).write_parquet(folder.root / "log.parquet")
    _, expected = read(folder, name, WRITERS[name](1))
    for path in ("log.csv", "log.parquet"):
        row, request = only_request(folder, path=path, format=name)
        assert (request, row["input_tokens"]) == (expected, 30)


def test_an_envelope_around_many_traces_is_read_one_at_a_time(folder):
    page = {"data": traces.langfuse(1)[1:], "meta": {"page": 1}}
    folder.write("pages.json", json.dumps(page, indent=1) + json.dumps({"data": traces.langfuse(2)[1:]}, indent=1))
    rows, faults = staged(folder, path="pages.json", format="langfuse")
    assert ([(row["request_id"], row["line"]) for row in rows], faults) == ([("1", 1), ("2", 5)], {})


def test_a_line_of_another_format_or_shape_is_set_aside_by_number(folder):
    rows, faults = read_all(folder, "otel", [*traces.otel(1), traces.litellm(2)[0], {"resourceSpans": [7]}])
    assert len(rows) == 1
    assert "logs.format should be litellm" in faults[3]
    assert "another type" in faults[4]
