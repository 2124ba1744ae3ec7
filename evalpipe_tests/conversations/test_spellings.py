import json
import random
from dataclasses import replace

import pandas as pd
import pytest

from evalpipe.conversations.exchange import Unreadable, read_exchange, read_input, read_reply
from evalpipe.conversations.media import PLACEHOLDER, Media
from evalpipe.conversations.messages import without_thoughts
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe_tests import spellings
from evalpipe_tests.ingesting import staged, whole
from evalpipe_tests.spellings import ANSWER, PICTURE, SPELLINGS, call, text

SHOWN = Media("image", "image/png", PICTURE)


def compact(number, name, arguments):
    return call(f"call0000{number}", name, arguments, separators=(",", ":"), ensure_ascii=False)


CALLS = [compact(1, "track", spellings.FIRST), compact(2, "track", spellings.SECOND)]
INPUT = [
    {"role": "system", "content": spellings.RULES},
    {"role": "user", "content": spellings.ASK},
    {"role": "assistant", "content": spellings.WAIT, "tool_calls": CALLS},
    {"role": "tool", "content": '{"status":"sent","kg":2.5}', "tool_call_id": "call00001"},
    {"role": "tool", "content": spellings.LATE, "tool_call_id": "call00002"},
    {"role": "assistant", "content": spellings.SEEN},
    {"role": "user", "content": f"{spellings.MORE}\n{SHOWN.placeholder}"},
]
LAST_CALLS = [compact(3, "refund", spellings.REFUND)]
TOOLS = [{"type": "function", "function": spellings.TOOL | {"parameters": spellings.SCHEMA}}]


def cell(value):
    return value if isinstance(value, str) else json.dumps(value)


def read(sent, output=None):
    return read_exchange(cell(sent), None if output is None else cell(output))


@pytest.mark.parametrize("name", SPELLINGS)
def test_each_spelling_gives_the_same_messages_tools_and_media(name):
    exchange = read(*SPELLINGS[name])
    assert exchange.input == INPUT
    assert exchange.turn == [{"role": "assistant", "content": ANSWER, "tool_calls": LAST_CALLS}]
    assert exchange.tools == (TOOLS if isinstance(SPELLINGS[name][0], dict) else None)
    assert exchange.media == {SHOWN.placeholder: SHOWN}


def write_table(folder, kind):
    rows = [{"id": name, "input": sent, "output": reply} for name, (sent, reply) in SPELLINGS.items()]
    if kind == "csv":
        pd.DataFrame(rows).to_csv(folder.root / "log.csv", index=False)
    elif kind == "parquet":
        pd.DataFrame(rows).map(cell).to_parquet(folder.root / "log.parquet")
    else:
        folder.write("log.jsonl", rows)
    return {"path": f"log.{kind}"}


def write_traces(folder, _):
    runs = [
        {"id": name, "trace_id": name, "run_type": "llm", "start_time": "2026-01-01T00:00:00"}
        | {"inputs": sent if isinstance(sent, dict) else {"messages": [sent]}}
        | {"outputs": {"output": reply} if isinstance(reply, list) else reply}
        for name, (sent, reply) in SPELLINGS.items()
    ]
    folder.write("log.jsonl", runs)
    return {"path": "log.jsonl", "format": "langsmith"}


@pytest.mark.outside
@pytest.mark.parametrize(
    ("write", "kind"), [(write_table, "jsonl"), (write_table, "csv"), (write_table, "parquet"), (write_traces, "")]
)
def test_one_conversation_gives_the_same_item_in_each_spelling_and_kind_of_file(folder, write, kind):
    rows, faults = staged(folder, **write(folder, kind), attributes={"turns": "turns"})
    assert (len(rows), faults) == (len(SPELLINGS), {})
    assert {(row["attribute_values"][0], row["output_chars"], row["failed"]) for row in rows} <= {
        ("2", len(ANSWER), False)
    }
    maker, items = ItemMaker(b"k" * 32, PrivacyRules.of(folder.project)), set()
    for row, request in zip(rows, whole(folder, rows), strict=True):
        assert (row["request_id"], request.input) == (row["request_id"], INPUT)
        assert (request.output, request.tool_calls) == (ANSWER, LAST_CALLS), row["request_id"]
        assert request.tools == (TOOLS if isinstance(SPELLINGS[row["request_id"]][0], dict) else None)
        items.add(maker.item("r", replace(request, tools=TOOLS)).item_id)
    assert len(items) == 1


def test_parquet_structs_and_their_print_by_pandas_are_read(folder):
    sent = [{"role": "user", "content": "Hi"}, *INPUT[2:6], {"role": "user", "content": "It's late"}]
    pd.DataFrame([{"input": sent, "context": ["one", "two"], "reference": ["a", "b"]}]).to_parquet(
        folder.root / "log.parquet"
    )
    pd.read_parquet(folder.root / "log.parquet").to_csv(folder.root / "log.csv", index=False)
    for path in ("log.parquet", "log.csv"):
        [request] = whole(folder, staged(folder, path=path)[0])
        assert (request.input, request.context, request.reference) == (sent, ["one", "two"], ["a", "b"])


def test_sharegpt_with_no_output_is_cut_after_the_last_user_message():
    said = [
        ("human", "Hi"),
        ("function_call", json.dumps({"name": "track", "arguments": spellings.FIRST})),
        ("observation", json.dumps(spellings.STATUS)),
        ("gpt", ANSWER),
    ]
    exchange = read([{"from": speaker, "value": value} for speaker, value in said])
    assert exchange.input == [{"role": "user", "content": "Hi"}]
    asked = {"role": "assistant", "content": None, "tool_calls": CALLS[:1]}
    assert exchange.turn == [asked, INPUT[3], {"role": "assistant", "content": ANSWER}]
    assert read_input(json.dumps(exchange.messages)).input == exchange.messages


def test_older_and_rarer_calls_keep_their_results():
    legacy = {"role": "assistant", "content": None, "function_call": {"name": "f", "arguments": "{}"}}
    assert read("Hi", legacy).tool_calls == [compact(1, "f", {})]
    histories = [
        [legacy, {"role": "function", "name": "f", "content": "ok"}],
        [
            {"type": "function_call", "id": "fc", "callId": "c1", "name": "f", "arguments": "{}"},
            {"type": "function_call_result", "callId": "c1", "name": "f", "output": text("ok")},
        ],
        [
            {"type": "custom_tool_call", "call_id": "c1", "name": "f", "input": "{}"},
            {"type": "custom_tool_call_output", "call_id": "c1", "output": "ok"},
        ],
        [{"type": "mcp_call", "id": "m", "name": "f", "arguments": "{}", "output": "ok", "error": None}],
    ]
    for history in histories:
        assert read([{"role": "user", "content": "Hi"}, *history]).input[1:] == [
            {"role": "assistant", "content": None, "tool_calls": [compact(1, "f", {})]},
            {"role": "tool", "content": "ok", "tool_call_id": "call00001"},
        ]


def test_results_stay_with_their_calls_when_they_come_in_another_order_or_ids_repeat():
    def round_of(*ids):
        asked = {"role": "assistant", "tool_calls": [call(one, one, {}) for one in sorted(ids)]}
        return [asked, *({"role": "tool", "tool_call_id": one, "content": one} for one in ids)]

    messages = read([{"role": "user", "content": "Hi"}, *round_of("b", "a"), *round_of("a")]).input
    tied = [(message["content"], message["tool_call_id"]) for message in messages if message["role"] == "tool"]
    assert tied == [("b", "call00002"), ("a", "call00001"), ("a", "call00003")]


def test_langchains_chunks_are_joined_but_not_with_the_messages_around_them():
    def message(name, content):
        return {
            "lc": 1,
            "type": "constructor",
            "id": ["langchain_core", "messages", name],
            "kwargs": {"content": content},
        }

    assert read("Hi", [message("AIMessageChunk", piece) for piece in ("It", " is")]).text == "It is"
    history = [message("HumanMessage", "Hi"), message("AIMessageChunk", "Hello"), message("HumanMessage", "Bye")]
    assert [turn["content"] for turn in read(history).input] == ["Hi", "Hello", "Bye"]


def test_no_digit_of_an_argument_is_lost():
    written = '{"id":123456789012345678901234,"price":12.50,"share":0.12345678901234567890123}'
    use = f'{{"role": "assistant", "content": [{{"type": "tool_use", "id": "a", "name": "f", "input": {written}}}]}}'
    assert read("Hi", use).tool_calls[0]["function"]["arguments"] == written


def test_plain_messages_stay_as_they_were_written():
    sent = [{"content": "Be brief.", "role": "developer"}, {"role": "customer", "content": "Hi", "sent_at": 1.5}]
    assert json.dumps(read(sent).input) == json.dumps(sent)


@pytest.mark.parametrize(
    "own",
    [
        '{"message": "Hi"}',
        '{"type": "user"}',
        '{"type": "user", "content": "x"}',
        '{"role": "admin", "name": "x"}',
        '[{"role": "user", "permissions": []}]',
        '{"question": "Which?", "choices": [{"text": "a"}, {"text": "b"}]}',
        '{"candidates": [{"name": "x", "content": "a CV"}]}',
        '{"error": {"code": "no_stock", "message": "Sold out."}}',
        '{"from": "EUR", "value": "12"}',
        '{"input": "2 + 2",  "output": "4"}',
        '{"messages": [{"role": "user", "content": "Hi"}], "customer": 7}',
        '{"model": "Corolla", "prompt": "Sell it", "year": 2020}',
        '["user", "admin"]',
        '{"input": {"parts": [{"name": "wheel"}]}}',
        '[{"done": true, "message": {"from": "billing"}}]',
        "HumanMessage(content='Hi')",
        "['one', 'two']",
        "[]",
        '{"answer": "cut sho',
        'data: {"rows": 3}',
        '{"role": "user", "content": "Hi"} is how a message looks. Why?',
    ],
)
def test_an_applications_own_json_stays_text(own):
    exchange = read(own, own)
    assert (exchange.input, exchange.text, exchange.error, read_reply(own)) == (own, own, None, None)


UNREADABLE = [
    (json.dumps(SPELLINGS["chat"][0])[:200], "Hi", "its input cannot be read: it begins as a conversation"),
    ([{"role": "user", "content": "Hi"}, {"type": "item_reference", "id": "x"}], "Hi", "message 2 has no known role"),
    ([{"role": "user", "content": [{"type": "hologram"}]}], "Hi", "a part of an unknown kind"),
    ({"model": "m", "messages": []}, "Hi", "no message but instructions"),
    ("Hi", {"object": "chat.completion", "choices": []}, "its output cannot be read: the response holds no message"),
    ("Hi", {"object": "response", "status": "queued", "output": []}, "was not finished"),
    ("Hi", SPELLINGS["anthropic_streamed"][1][:-20], "a chunk of the stream is not valid JSON"),
    ("Hi", "ChatCompletion(id='chatcmpl-1', choices=[])", "model_dump_json"),
    ("Hi", {"role": "assistant", "tool_calls": [{"id": "a"}]}, "a tool call has no name"),
]
ERRORS = [
    {"error": {"message": "Slow down.", "type": "tokens", "param": None, "code": "rate_limit_exceeded"}},
    {"type": "error", "error": {"type": "overloaded_error", "message": "Slow down."}},
    [{"error": {"code": 429, "message": "Slow down.", "status": "RESOURCE_EXHAUSTED"}}],
    {"Error": {"Code": "ThrottlingException", "Message": "Slow down."}, "ResponseMetadata": {"HTTPStatusCode": 429}},
    {
        "object": "response",
        "status": "failed",
        "output": [],
        "error": {"code": "server_error", "message": "Slow down."},
    },
    [*SPELLINGS["converse_streamed"][1][:2], {"throttlingException": {"message": "Slow down."}}],
]


@pytest.mark.parametrize("turns", ["last", "all"])
def test_ingest_rejects_what_it_cannot_read_and_marks_an_error_body_as_failed(folder, turns):
    rows = [{"input": sent, "output": reply} for sent, reply, _ in UNREADABLE]
    folder.write("log.jsonl", [*rows, *({"input": f"Hi {at}", "output": body} for at, body in enumerate(ERRORS))])
    rows, faults = staged(folder, path="log.jsonl", turns=turns)
    assert [reason in faults[line] for line, (*_, reason) in enumerate(UNREADABLE, 1)] == [True] * len(UNREADABLE)
    assert [(row["failed"], row["output_chars"]) for row in rows] == [(True, None)] * len(ERRORS)
    assert all(request.output is None and request.error.endswith("Slow down.") for request in whole(folder, rows))


def test_the_language_is_that_of_the_last_user_message_in_any_spelling(folder):
    german = "Wo bleibt denn meine Bestellung? Ich warte schon seit einer Woche darauf."
    rows = [{"input": cell(sent).replace(spellings.MORE, german)} for sent, _ in SPELLINGS.values()]
    folder.write("log.jsonl", rows)
    rows, _ = staged(folder, path="log.jsonl", attributes={"language": "detected_language"})
    assert [row["attribute_values"][0] for row in rows] == ["de"] * len(SPELLINGS)


def test_media_are_placeholders_that_differ_and_hold_neither_data_nor_address():
    parts = [
        {"type": "image_url", "image_url": {"url": "https://example.org/maria-lopez.png"}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,QUJD"}},
        {"type": "input_audio", "input_audio": {"data": "QUJE", "format": "wav"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,QUJF"}},
        {"type": "input_file", "file_id": "file-1"},
        {"fileData": {"mimeType": "video/mp4", "fileUri": "gs://bucket/a.mp4"}},
        {"document": {"format": "pdf", "name": "a", "source": {"bytes": "QUJG"}}},
    ]
    exchange = read([{"role": "user", "content": parts}])
    assert exchange.input[0]["content"].split("\n") == list(exchange.media)
    assert all(map(PLACEHOLDER.fullmatch, exchange.media))
    assert [(media.kind, media.data or media.url or media.file_id) for media in exchange.media.values()] == [
        ("image", "https://example.org/maria-lopez.png"),
        *(("image", "QUJD"), ("audio", "QUJE"), ("file", "QUJF"), ("file", "file-1")),
        *(("video", "gs://bucket/a.mp4"), ("file", "QUJG")),
    ]


@pytest.mark.parametrize(
    "result",
    [
        [text("Here."), {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": PICTURE}}],
        json.dumps({"content": [{"type": "image", "data": PICTURE, "mimeType": "image/png"}]}),
        json.dumps({"screenshot": spellings.URL}),
    ],
)
def test_a_picture_in_a_tools_result_is_a_placeholder_too(result):
    exchange = read([{"role": "user", "content": [{"type": "tool_result", "tool_use_id": "a", "content": result}]}])
    assert SHOWN.placeholder in exchange.input[0]["content"]
    assert PICTURE not in json.dumps(exchange.input)
    assert exchange.media == {SHOWN.placeholder: SHOWN}


def test_the_pseudonymiser_leaves_placeholders_alone(folder):
    leads = ["My name is", "Dear", "my password is", "api_key =", "Regards,\n", "token:", ""]
    pictures = [Media("image", data=str(number)).placeholder for number in range(210)]
    sent = [{"role": "user", "content": f"{leads[at % 7]} {picture}"} for at, picture in enumerate(pictures)]
    folder.write("log.jsonl", [{"input": sent}])
    [request] = whole(folder, staged(folder, path="log.jsonl")[0])
    assert ItemMaker(b"k" * 32, PrivacyRules.of(folder.project)).item("r", request).input == sent


@pytest.mark.parametrize(
    ("written", "answer"),
    [
        ("\n<think>a\nb</think>\n\nYes", "Yes"),
        ("So it is.</think>Yes", "Yes"),
        ("<think>So it", ""),
        ("Write <think>, then </think>\nand go on.", None),
        ("Close it with `</think>` at the end.", None),
        ('{"reply": "a</think>b"}', None),
    ],
)
def test_only_a_leading_think_block_is_removed(written, answer):
    assert without_thoughts(written) == (written if answer is None else answer)


def damaged(value, rng):
    if rng.random() < 0.04:
        return rng.choice([None, 3, "x", [], {}, ["x"], {"type": []}, True])
    if isinstance(value, dict):
        return {key: damaged(inner, rng) for key, inner in value.items() if rng.random() > 0.02}
    return [damaged(inner, rng) for inner in value] if isinstance(value, list) else value


def test_a_damaged_body_is_read_or_refused_and_never_a_crash():
    rng, refused = random.Random(1), 0
    for _ in range(1500):
        sent, reply = (damaged(body, rng) for body in rng.choice(list(SPELLINGS.values())))
        try:
            exchange = read(*rng.choice([(sent, None), ("Hi", reply)]))
        except Unreadable:
            refused += 1
        else:
            assert all(isinstance(message["content"], str | None) for message in exchange.messages)
            json.dumps([exchange.messages, exchange.tools])
    assert 100 < refused < 1400
