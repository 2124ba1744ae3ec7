"""No output and no judgment rests on a prompt that Ollama has cut."""

import pytest

from evalpipe.calls.failures import Failed
from evalpipe.calls.missing import Missing
from evalpipe.calls.ollama import request_body
from evalpipe.calls.route import route_to
from evalpipe.config.callables import System
from evalpipe.errors import EvalpipeError
from evalpipe.tasksets.item import Item
from evalpipe_tests.calling import COST, PRICE, cases, judge, judge_in, model_at, run, system_in
from evalpipe_tests.endpoint import Endpoint, Reply, verdict

LONG = "word " * 5000


def ollama(answer, version="0.24.0"):
    """Like the real server, it answers a prompt that does not fit unless it is told not to cut it."""

    def reply(request):
        if request.path == "/api/version":
            return Reply(json={"version": version})
        fits = len(request.text) / 4 < request.body.get("options", {}).get("num_ctx", 4096)
        if fits or request.body.get("truncate", True):
            return answer
        return Reply(status=400, json={"error": "the input length exceeds the context length"})

    return Endpoint(reply)


def served(endpoint, **more):
    return {"model": "ollama/small", "api_base": endpoint.openai, "price": PRICE, **more}


def test_a_prompt_beyond_the_default_window_stops_the_run_until_num_ctx_makes_room(tmp_path):
    with ollama(verdict("held")) as endpoint:
        with pytest.raises(EvalpipeError, match=r"does not fit.*num_ctx"):
            judge(judge_in(tmp_path, **served(endpoint)), cases(1, LONG))
        assert (
            judge(judge_in(tmp_path, **served(endpoint, decoding={"num_ctx": 8192})), cases(1, LONG))[0].label == "held"
        )
    assert endpoint.requests[-1].body["format"]["properties"]["label"]["enum"] == ["broken", "slips", "held"]


def test_a_prompt_beyond_num_ctx_is_no_judgment_and_no_answer(tmp_path):
    with ollama(verdict("held")) as endpoint:
        config = served(endpoint, decoding={"num_ctx": 2048, "truncate": True})
        (judgment,) = judge(judge_in(tmp_path / "a", **config), cases(1, LONG))
        long, short = run(system_in(tmp_path / "b", **config), [Item("long", LONG), Item("short", "Hi")])
    assert isinstance(judgment, Missing)
    assert "num_ctx: 2048" in judgment.why
    assert (long.answered, short.answered) == (False, True)


def test_tools_their_history_and_decoding_are_put_in_its_words(tmp_path):
    call = {"id": "a", "type": "function", "function": {"name": "refund", "arguments": '{"order": 7}'}}
    history = [
        {"role": "user", "content": "Refund it."},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "a", "content": "refused"},
    ]
    tools = [{"type": "function", "function": {"name": "refund"}}]
    decoding = {"max_tokens": 9, "stop": "END", "options": {"num_ctx": 512}, "reasoning_effort": "none"}
    with ollama(Reply("Again.", tool_calls={"refund": {"order": 8}})) as endpoint:
        (output,) = run(system_in(tmp_path, **served(endpoint, tools=tools, decoding=decoding)), [Item("i", history)])
    assert (output.text, output.tool_calls) == ("Again.", [{"name": "refund", "arguments": {"order": 8}}])
    assert output.cost_usd == pytest.approx(COST)
    body = endpoint.requests[-1].body
    assert body["options"] == {"num_predict": 9, "stop": ["END"], "num_ctx": 512}
    assert (body["tools"], body["think"], body["stream"], body["shift"]) == (tools, False, False, False)
    assert body["messages"][1]["tool_calls"][0]["function"] == {"name": "refund", "arguments": {"order": 7}}
    assert body["messages"][2]["tool_name"] == "refund"


def test_a_picture_is_sent_beside_the_text_and_a_part_that_it_cannot_take_is_not_dropped():
    def sent(part):
        return request_body({"messages": [{"role": "user", "content": [{"type": "text", "text": "See."}, part]}]})

    picture = {"type": "image_url", "image_url": {"url": "data:image/png;base64,AAAA"}}
    assert sent(picture)["messages"] == [{"role": "user", "content": "See.", "images": ["AAAA"]}]
    with pytest.raises(Failed, match="of type file"):
        sent({"type": "file", "file": {"file_id": "a"}})


def test_a_server_too_old_to_refuse_is_not_asked(tmp_path):
    with ollama("Hi", "0.12.5") as endpoint, pytest.raises(EvalpipeError, match=r"Upgrade it to 0\.12\.6"):
        run(system_in(tmp_path, **served(endpoint)))
    assert [request.path for request in endpoint.requests] == ["/api/version"]


def test_its_compatible_endpoint_is_recognised_under_another_name(tmp_path):
    reply = Reply(json={"system_fingerprint": "fp_ollama", "choices": [{"message": {"content": "Hi"}}]})
    with Endpoint(reply) as endpoint, pytest.raises(EvalpipeError, match="Write model: ollama/local"):
        run(system_in(tmp_path, **model_at(endpoint)))


def test_what_its_compatible_endpoint_gave_earlier_has_another_identity():
    route = route_to(System(model="ollama/small", api_base="http://localhost:1"), "here")
    assert route.identity != ("ollama", "small", "http://localhost:1")
