"""A trace's turn, its steps' system prompt and its tools, on generated agents."""

import json
import random

import pytest

from evalpipe.traffic.readers.traces.assembly import Wanted, row_of
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.run import ingest
from evalpipe_tests.ingesting import only_request, traffic, whole
from evalpipe_tests.traces import WRITERS, chat, otlp, pairs, span

QUESTION = {"role": "user", "content": "Where are they?"}
DONE = {"role": "assistant", "content": "Done."}
TOOL = {"type": "function", "function": {"name": "track", "parameters": {"type": "object"}}}


def system(text):
    return {"role": "system", "content": text}


def asks(*calls, text=None):
    listed = [{"id": name, "function": {"name": tool, "arguments": json.dumps(given)}} for name, tool, given in calls]
    return {"role": "assistant", "content": text, "tool_calls": listed}


def result(name, text):
    return {"role": "tool", "tool_call_id": name, "content": text}


class Recorder:
    def __init__(self):
        self.spans = [Span("t", "root", start=1, end=1000, input=QUESTION["content"], output="Done.")]

    def add(self, kind, sent, got, parent="root", **more):
        start = len(self.spans) + 1
        self.spans.append(Span("t", f"s{start}", parent, kind, start=start, end=start + 0.5, **more))
        self.spans[-1].input, self.spans[-1].output = json.dumps(sent), got
        return self.spans[-1].id

    def turn(self):
        return gist(row_of("t", self.spans, Wanted(turn=True))["turn"])


def gist(messages):
    """Each message's text and calls. A result's place ties it to its call."""
    calls = lambda message: (call["function"] for call in message.get("tool_calls", ()))  # noqa: E731
    return [
        (one["role"], one["content"], [(call["name"], json.loads(call["arguments"])) for call in calls(one)])
        for one in messages
    ]


def sub_agent(trace, parent, question):
    sent, inner = [system("You search."), question], asks(("x", "search", {"for": "it"}))
    trace.add("model", sent, inner, parent)
    trace.add("tool", {"for": "it"}, "found", parent, name="search")
    trace.add("model", [*sent, inner, result("x", "found")], {"role": "assistant", "content": "Found."}, parent)


@pytest.mark.parametrize("has_ids", [True, False])
@pytest.mark.parametrize("prompts", ["whole", "last round", "results only", "not logged"])
def test_a_random_agents_turn_is_what_happened(prompts, has_ids):
    for seed in range(60):
        draw, trace, happened, last, number = random.Random(seed), Recorder(), [], [], 0

        def prompt(happened, last):
            if not happened:
                return [QUESTION]
            shown = {"whole": [QUESTION, *happened], "last round": [QUESTION, *last], "results only": last[1:]}
            return shown.get(prompts)

        if draw.random() < 0.3:
            trace.add("model", [{"role": "user", "content": "Name the intent."}], "parcels")
        for _ in range(draw.randint(1, 4)):
            numbers = range(number, number := number + draw.randint(1, 3))
            calls = [(f"c{at}" if has_ids else None, draw.choice(["track", "ask"]), {"order": at}) for at in numbers]
            said = asks(*calls, text=draw.choice([None, "Looking."]))
            trace.add("model", prompt(happened, last), said)
            for _, tool, given in draw.sample(calls, len(calls)):
                ran = trace.add("tool", given, f"at {given['order']}", name=tool)
                if tool == "ask":
                    is_flat = prompts in ("whole", "last round") and draw.random() < 0.5
                    question = draw.choice([QUESTION, {"role": "user", "content": "Find it."}])
                    sub_agent(trace, "root" if is_flat else ran, question)
            last = [said, *(result(name, f"at {given['order']}") for name, _, given in calls)]
            happened += last
        trace.add("model", prompt(happened, last), DONE)
        if draw.random() < 0.3:
            trace.add("model", [QUESTION], asks(("g", "verdict", {})), trace.add("guard", "Done.", "pass"))
        assert trace.turn() == gist([*happened, DONE]), seed


def test_a_reply_that_was_thrown_away_is_not_in_the_turn():
    trace, kept = Recorder(), [asks(("b", "track", {"order": 7})), result("b", "")]
    trace.add("model", [QUESTION], asks(("a", "track", {"order": "?"})))
    trace.add("model", [QUESTION], kept[0])
    trace.add("model", [QUESTION, *kept, {"role": "user", "content": "Remember to be brief."}], DONE)
    assert trace.turn() == gist([*kept, DONE])


def test_an_earlier_turn_with_the_same_question_is_not_this_one():
    trace, earlier = Recorder(), [QUESTION, asks(("a", "track", {"order": 1})), result("a", "old"), DONE]
    sent = [*earlier, {"role": "user", "content": "Answer politely: Where are they?"}]
    now = [asks(("b", "track", {"order": 2})), result("b", "new")]
    trace.add("model", sent, now[0])
    trace.add("model", [*sent, *now], DONE)
    assert trace.turn() == gist([*now, DONE])


def test_tools_that_a_model_asks_for_in_plain_text_are_rounds_in_their_order():
    trace = Recorder()
    trace.add("model", [QUESTION], "Action: track")
    trace.add("tool", {"input": {"order": 7}, "options": None}, None, name="track", error="timeout")
    trace.add("model", [QUESTION], "Action: track")
    trace.add("tool", {"args": [], "order": 7}, {"output": "depot"}, name="track")
    trace.add("model", [QUESTION], "Final Answer: Done.")
    trace.add("guard", "Done.", "pass", name="toxicity")
    call = asks((None, "track", {"order": 7}))
    assert trace.turn() == gist([call, result(None, "timeout"), call, result(None, "depot"), DONE])


def test_each_step_holds_the_system_prompt_of_the_agent_that_made_it(folder):
    def call(number, instructions, part):
        attributes = chat([QUESTION], [part]) | {"gen_ai.system_instructions": instructions}
        return span(1, number, attributes, 1, number, number + 1)

    root = {"openinference.span.kind": "AGENT", "input.value": QUESTION["content"]}
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.id": "c", "gen_ai.tool.call.result": "ok"}
    spans = [
        span(1, 1, root, end=9),
        call(2, "You route.", {"type": "tool_call", "id": "c", "name": "to_clerk"}),
        span(1, 3, tool, 1, 3, 4),
        call(4, "You are the clerk.", {"type": "text", "content": "Done."}),
    ]
    folder.write("log.jsonl", [otlp(*spans)])
    assert only_request(folder, path="log.jsonl", format="otel")[1].input == QUESTION["content"]
    folder.configure(logs={"path": "log.jsonl", "format": "otel", "turns": "all"})
    ingest.run(folder.project)
    first, second = sorted(whole(folder, traffic(folder).values()), key=lambda step: len(step.input))
    assert first.input == [system("You route."), QUESTION]
    assert [message["content"] for message in second.input[2:]] == [None, "ok", "You are the clerk."]
    assert second.output == "Done."


def with_attributes(attributes):
    return lambda parts: parts[0]["resourceSpans"][0]["scopeSpans"][0]["spans"][1]["attributes"].extend(
        pairs(attributes)
    )


NUMBERED = {"llm.request.functions.0.name": "track", "llm.request.functions.0.parameters": '{"type": "object"}'}
FLATTENED = {"llm.tools.0.tool.json_schema": json.dumps(TOOL)}


@pytest.mark.parametrize(
    ("name", "offer"),
    [
        ("otel", with_attributes({"gen_ai.tool.definitions": json.dumps([TOOL])})),
        ("otel", with_attributes(FLATTENED)),
        ("otel", with_attributes(NUMBERED)),
        ("langfuse", lambda parts: parts[1].update(input={"messages": json.loads(parts[1]["input"]), "tools": [TOOL]})),
        ("langfuse", lambda parts: parts[1].update(metadata={"attributes": FLATTENED})),
        ("langsmith", lambda parts: parts[1].update(extra={"invocation_params": {"tools": [TOOL]}})),
        ("litellm", lambda parts: [part.update(model_parameters={"tools": [TOOL]}) for part in parts]),
        ("openai", lambda parts: parts[0]["body"].update(tools=[TOOL])),
    ],
)
def test_a_request_has_the_tools_that_its_model_was_offered(folder, name, offer):
    offer(parts := WRITERS[name](1))
    folder.write("log.jsonl", parts)
    assert only_request(folder, path="log.jsonl", format=name)[1].tools == [TOOL]
