"""One value has one pseudonym in a conversation's messages, arguments and results."""

import json
import re
from dataclasses import replace

import pytest

from evalpipe.conversations.exchange import read_exchange
from evalpipe.conversations.trajectory import answered_calls, trajectory_of
from evalpipe.identity import digest
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.systems.replay import Replay
from evalpipe.tasksets.output import Output, cleaned
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.traffic.requests import Request

KEY, RULES = b"key", PrivacyRules(patterns={"zip": r"\b787\d\d\b"})
ARGUMENTS = {"user": "noah_li_3668", "email": "n.li@example.org", "zip": 78750}
CALL = {"id": "c1", "type": "function", "function": {"name": "ask_noah", "arguments": json.dumps(ARGUMENTS)}}
ASKED = [{"role": "user", "content": "I am noah_li_3668, n.li@example.org."}]
TURN = [
    {"role": "assistant", "content": None, "tool_calls": [CALL]},
    {"role": "tool", "tool_call_id": "c1", "content": '{"first_name": "Noah", "last_name": "Li"}'},
    {"role": "assistant", "content": "Thank you, Noah."},
]


def request(messages, turn=(), **more):
    return replace(Request(messages, None, None, None, None, None, {}, []), turn=turn, **more)


def tool(description, **properties):
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return {"type": "function", "function": {"name": "ask_noah", "description": description, "parameters": parameters}}


def test_a_call_made_with_pseudonyms_finds_its_result_and_equals_the_reference():
    item = ItemMaker(KEY, RULES).item("r1", request(ASKED, TURN, reference=TURN))
    user, email = re.findall(r"I am (\S+), (\S+)\.", item.input[0]["content"])[0]
    replay = Replay(item)
    result = replay.call_tool("ask_noah", {"zip": "Zip-001", "user": user, "email": email})
    assert (user, json.loads(result)) == ("name-001_name-002_3668", {"first_name": "Name-001", "last_name": "Name-002"})
    logged = cleaned(Output("Hi", trajectory=trajectory_of(TURN)), item, KEY, rules=RULES)
    assert replay.trajectory == answered_calls(item.reference) == logged.trajectory
    assert not logged.leaks


def test_a_definition_loses_only_personal_values():
    plain = tool("Give a first name, such as Noah.", Noah={"type": "string", "enum": ["economy"]})
    personal = tool("Writes for n.li@example.org.", to={"enum": ["Noah Li"]})
    item = ItemMaker(KEY, RULES).item("r1", request(ASKED, TURN, tools=[plain, personal]))
    assert item.tools == [plain, tool("Writes for Email-001.", to={"enum": ["Name-001 Name-002"]})]


def test_an_item_with_no_definitions_and_no_results_keeps_its_id():
    item = ItemMaker(KEY, RULES).item("r1", request("Hi", TURN[:1]), {"failed": False})
    assert item.item_id == digest("r1", "Hi", None, None, {"failed": False})


def steps(maker, messages):
    whole = request(messages)
    places = [place for place, message in enumerate(messages) if message["role"] == "assistant"]
    return [
        (messages[at], maker.item("r", request(messages[:at], [messages[at]], conversation=whole))) for at in places
    ]


def test_a_conversation_is_searched_once_and_a_step_holds_nothing_that_follows_it(monkeypatch):
    searches, clean = [], Pseudonymiser.clean
    monkeypatch.setattr(Pseudonymiser, "clean", lambda *given: searches.append(1) or clean(*given))
    (_, first), (_, second) = steps(ItemMaker(KEY, RULES), ASKED + TURN)
    assert (len(searches), len(first.input), first.tool_results, second.reference) == (
        1,
        1,
        None,
        "Thank you, Name-001.",
    )
    assert second.input[:2] == [*first.input, first.reference]


@pytest.mark.outside
def test_on_real_airline_transcripts_no_customers_name_is_left_and_every_call_finds_its_result(shared_data):
    rules, calls = PrivacyRules(), 0
    for line in (shared_data / "tau_airline/conversations.jsonl").read_text(encoding="utf-8").splitlines():
        messages = read_exchange(json.dumps(json.loads(line)["messages"]), "Goodbye.").input
        names = {word for name in re.findall(r"user_id\W+([a-z]+)_([a-z]+)_\d", str(messages)) for word in name}
        for turn, item in steps(ItemMaker(KEY, rules), messages):
            assert names.isdisjoint(re.findall("[a-z]+", json.dumps([item.input, item.reference]).lower()))
            output = cleaned(Output(turn["content"], None, turn.get("tool_calls")), item, KEY, rules=rules)
            assert item.reference in (output.text, turn | {"content": output.text, "tool_calls": output.tool_calls})
            assert item.input[0] == messages[0]
        item = ItemMaker(KEY, rules).item("r", request(messages[:2], messages[2:], reference=messages[2:]))
        replay = Replay(item)
        for call, raw in zip(answered_calls(item.reference), answered_calls(messages), strict=True):
            assert (call["name"], list(call["arguments"])) == (raw["name"], list(raw["arguments"]))
            assert replay.call_tool(call["name"], call["arguments"]) == call["result"]
            calls += 1
    assert calls == 282
