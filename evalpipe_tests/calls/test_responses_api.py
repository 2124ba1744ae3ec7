"""Models that need OpenAI's Responses API. What is sent is held to the types of OpenAI's own library."""

from dataclasses import replace

import pytest
from pydantic import TypeAdapter

from evalpipe.calls import responses_api
from evalpipe.calls.batches import transport
from evalpipe.calls.missing import Missing
from evalpipe.calls.route import route_to
from evalpipe.calls.usage import CallUsage
from evalpipe.config.callables import System
from evalpipe.tasksets.item import Item
from evalpipe_tests.batch_endpoint import BatchEndpoint
from evalpipe_tests.calling import COST, PRICE, cases, items, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

NO_CHAT = "openai/gpt-5.5-pro"
REFUND = {"name": "refund", "parameters": {"type": "object", "properties": {"order": {"type": "integer"}}}}
TOOLS = [{"type": "function", "function": REFUND}]
CALL = {"id": "call_a", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
REFERRAL = "Function tools with reasoning_effort are not supported for it. To use function tools, use /v1/responses."


def assert_well_formed(body):
    from openai.types.responses import FunctionToolParam, ResponseInputItemParam, ResponseTextConfigParam
    from openai.types.responses.response_create_params import ResponseCreateParamsBase

    assert body.keys() <= ResponseCreateParamsBase.__annotations__.keys()
    lists = {"input": ResponseInputItemParam, "tools": FunctionToolParam}
    for name, form in {"text": ResponseTextConfigParam, **{name: list[form] for name, form in lists.items()}}.items():
        if name in body:
            assert TypeAdapter(form).validate_python(body[name]) == body[name]


def test_a_model_with_no_chat_endpoint_gets_its_tools_history_and_decoding_there(tmp_path):
    history = [
        {"role": "user", "content": "Refund it."},
        {"role": "assistant", "content": None, "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "call_a", "content": "refused"},
    ]
    decoding = {
        "max_tokens": 50,
        "reasoning_effort": "high",
        "reasoning": {"summary": "auto"},
        "verbosity": "low",
        "tool_choice": {"type": "function", "function": {"name": "refund"}},
    }
    with Endpoint(Reply("Again.", tool_calls={"refund": {"order": 8}}, cached_tokens=80)) as endpoint:
        config = model_at(endpoint, model=NO_CHAT, tools=TOOLS, decoding=decoding, price=PRICE | {"cached_input": 100})
        (output,) = run(system_in(tmp_path, **config), [Item("i0", history)])
    assert (output.text, output.tool_calls) == ("Again.", [{"name": "refund", "arguments": {"order": 8}}])
    assert output.cost_usd == pytest.approx((20 * 1000 + 80 * 100 + 10 * 10_000) / 1e6)
    (request,) = endpoint.requests
    assert request.path == "/v1/responses"
    assert request.body == {
        "model": "gpt-5.5-pro",
        "store": False,
        "input": [
            {"role": "user", "content": "Refund it."},
            {"type": "function_call", "call_id": "call_a", "name": "refund", "arguments": '{"order": 7}'},
            {"type": "function_call_output", "call_id": "call_a", "output": "refused"},
        ],
        "tools": [{"type": "function", "strict": False, **REFUND}],
        "tool_choice": {"type": "function", "name": "refund"},
        "max_output_tokens": 50,
        "reasoning": {"summary": "auto", "effort": "high"},
        "text": {"verbosity": "low"},
    }


@pytest.mark.outside
def test_what_is_sent_fits_the_types_of_openais_library():
    parts = [
        {"type": "text", "text": "See.", "prompt_cache_breakpoint": {"mode": "explicit"}},
        {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}},
        {"type": "file", "file": {"filename": "a.pdf", "file_data": "data:application/pdf;base64,AAAA"}},
    ]
    custom = {"id": "call_b", "type": "custom", "custom": {"name": "sql", "input": "select 1"}}
    messages = [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": parts, "name": "ada"},
        {"role": "assistant", "content": [{"type": "text", "text": "Wait."}], "tool_calls": [CALL, custom]},
        {"role": "tool", "tool_call_id": "call_a", "name": "refund", "content": parts[:1]},
        {"role": "tool", "tool_call_id": "call_b", "content": "1"},
    ]
    form = {"type": "json_schema", "json_schema": {"name": "a", "strict": True, "schema": {"type": "object"}}}
    request = {"messages": messages, "tools": TOOLS, "response_format": form, "max_completion_tokens": 20}
    body = responses_api.request_body(route_to(System(model=NO_CHAT), "here"), request)
    assert_well_formed(body)
    assert body["input"][-1]["type"] == "custom_tool_call_output"


@pytest.mark.parametrize(
    ("model", "request_", "needed"),
    [
        ("openai/gpt-6-sol", {"tools": TOOLS}, True),
        ("openai/gpt-5.6-luna", {"tools": TOOLS}, True),
        ("openai/gpt-5.4-mini", {"tools": TOOLS, "reasoning_effort": "low"}, True),
        ("openai/responses/my-model", {}, True),
        ("openai/gpt-6-sol", {}, False),
        ("openai/gpt-6-sol", {"tools": TOOLS, "reasoning_effort": "none"}, False),
        ("openai/gpt-5.4-mini", {"tools": TOOLS}, False),
        ("openai/gpt-5.2", {"tools": TOOLS, "reasoning_effort": "low"}, False),
        ("azure/gpt-35-turbo", {"tools": TOOLS}, False),
        ("litellm_proxy/gpt-5.5-pro", {"tools": TOOLS}, False),
    ],
)
def test_it_is_used_only_where_chat_completions_would_refuse(monkeypatch, model, request_, needed):
    for name in ("OPENAI_BASE_URL", "OPENAI_API_BASE"):
        monkeypatch.delenv(name, raising=False)
    assert responses_api.is_needed(route_to(System(model=model), "here"), request_) == needed


@pytest.mark.parametrize(
    "refusal",
    [Reply(REFERRAL, 400), Reply("This model is only supported in v1/responses and not in v1/chat/completions.", 404)],
)
def test_an_endpoint_that_refers_to_it_is_followed_from_then_on(tmp_path, refusal):
    with Endpoint(lambda request: "Hi" if request.path.endswith("/responses") else refusal) as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, tools=TOOLS, concurrency=1)), items(3))
    assert [output.text for output in outputs] == ["Hi"] * 3
    assert [request.path for request in endpoint.requests] == ["/v1/chat/completions", *["/v1/responses"] * 3]


def test_a_judge_is_held_to_its_schema_there_and_in_a_batch(tmp_path, monkeypatch):
    monkeypatch.setattr(transport, "FIRST_POLL_S", 0.002)
    with BatchEndpoint(verdict("held")) as endpoint:
        config, in_a_batch = model_at(endpoint, model=NO_CHAT), replace(CallUsage(), batch=True)
        judgments = judge(judge_in(tmp_path / "a", **config))
        judgments += judge(judge_in(tmp_path / "b", **config), cases(1), in_a_batch)
    assert [judgment.label for judgment in judgments] == ["held"] * 2
    (request,), (batched,) = endpoint.requests, endpoint.billed
    assert (batched.path, batched.body) == ("/v1/responses", request.body)
    assert request.body["text"]["format"].keys() == {"type", "name", "strict", "schema"}
    assert in_a_batch.cost_usd == pytest.approx(COST / 2)


def test_a_reply_that_is_incomplete_says_so_and_still_costs(tmp_path):
    script = [Reply(None, finish_reason="length"), Reply("Dear", finish_reason="content_filter")]
    with Endpoint(script) as endpoint:
        outputs = run(system_in(tmp_path, **model_at(endpoint, model=NO_CHAT, concurrency=1)), items(2))
    by_reason = {output.finish_reason: output for output in outputs}
    assert "raise its token limit" in by_reason["length"].error
    assert by_reason["content_filter"].text == "Dear"
    assert [output.cost_usd for output in outputs] == pytest.approx([COST] * 2)


def message(text, kind="output_text", **more):
    part = {"type": kind, "refusal" if kind == "refusal" else "text": text}
    return {"type": "message", "role": "assistant", "content": [part], **more}


@pytest.mark.parametrize(
    ("output", "text"),
    [
        ([message("I cannot.", "refusal")], "I cannot."),
        ([message('{"role": "user", "content": "Hi"}')], '{"role": "user", "content": "Hi"}'),
        ([message("Let me look.", phase="commentary"), message("Yes.", phase="final_answer")], "Yes."),
        ([{"type": "web_search_call", "id": "ws_0", "status": "completed"}, message("Yes.")], "Yes."),
    ],
)
def test_the_answer_is_the_final_message(tmp_path, output, text):
    with Endpoint(Reply(json={"status": "completed", "output": output})) as endpoint:
        assert run(system_in(tmp_path, **model_at(endpoint, model=NO_CHAT)))[0].text == text


@pytest.mark.parametrize(
    "body",
    [
        {"status": "failed", "error": {"code": "server_error", "message": "Try again."}, "output": [message("Ha")]},
        {"status": "in_progress", "output": [message("Ha")]},
        {"status": "completed", "output": [7], "usage": 7},
        [],
    ],
)
def test_a_response_that_did_not_finish_is_no_answer(tmp_path, body):
    with Endpoint(Reply(json=body)) as endpoint:
        assert isinstance(run(system_in(tmp_path, **model_at(endpoint, model=NO_CHAT, retries=0)))[0], Missing)
