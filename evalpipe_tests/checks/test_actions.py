import json

import pytest

from evalpipe.checks.running import run_checks, validate_checks
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.leak import Leak
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

BOOKING = {"seats": 2, "paid": True, "legs": [{"day": 1, "note": "a"}, {"day": 2, "note": "b"}]}


def call(name, **arguments):
    return {"id": "c1", "type": "function", "function": {"name": name, "arguments": json.dumps(arguments)}}


def turn(*calls, text=None):
    return {"role": "assistant", "content": text, "tool_calls": list(calls)}


@pytest.fixture
def result(folder):
    def run(check, output, logged=None, history="hi", **parts):
        """True for a pass, None for no result, and the detail of a failure."""
        folder.write("evalpipe.yaml", f"checks:\n- {{{check}, name: it}}")
        outputs = {"a": Output(tool_calls=output) if isinstance(output, list) else output}
        results = run_checks(folder.project, [Item("a", history, **parts)], outputs, "", logged and {"a": logged})
        return next((passed or detail for name, _, passed, detail in results.rows() if name == "it"), None)

    return run


@pytest.mark.parametrize(
    "reference",
    [
        turn(call("book", **BOOKING), text="One moment."),
        [call("book", **BOOKING)],
        [{"name": "book", "args": BOOKING}],
        {"name": "book", "input": BOOKING},
        {"role": "assistant", "content": [{"type": "tool_use", "id": "t", "name": "book", "input": BOOKING}]},
        {"role": "model", "parts": [{"functionCall": {"name": "book", "args": BOOKING}}]},
        [{"type": "function_call", "call_id": "x", "name": "book", "arguments": json.dumps(BOOKING)}],
    ],
)
def test_a_reference_is_read_in_any_spelling_and_as_json_text(result, reference):
    respelled = [{"name": "book", "arguments": dict(reversed(BOOKING.items())) | {"seats": 2.0}}]
    for written in (reference, json.dumps(reference)):
        assert result("same_tool_calls", respelled, reference=written) is True
        assert "no tool call, where the reference has calls of book" in result(
            "same_tool_calls", Output("Done."), reference=written
        )


@pytest.mark.parametrize(
    ("change", "found"),
    [
        ({"seats": "2"}, 'seats = "2", where the reference has 2'),
        ({"paid": 1}, "paid = 1, where the reference has true"),
        ({"extra": None}, "extra = null, where the reference has none"),
        ({"legs": [{"day": 1, "note": "a"}, {"note": "b"}]}, "no legs[1].day, where the reference has 2"),
        ({"legs": []}, "legs of length 0, where the reference has 2"),
    ],
)
def test_a_failure_names_the_tool_and_the_argument(result, change, found):
    detail = result("same_tool_calls", [call("book", **BOOKING | change)], reference=turn(call("book", **BOOKING)))
    assert detail.endswith(f"found a call of book with {found}")


def test_long_identifiers_are_compared_in_full(result):
    assert "id = " in result("same_tool_calls", [call("get", id=10**25 + 1)], reference=[call("get", id=10**25)])


@pytest.mark.parametrize(
    ("ignore", "passes"),
    [
        ("'legs[*].note'", True),
        ("['legs[-1].note']", True),
        ("{book: legs}", True),
        ("{book: '*'}", True),
        ("{'*': ['legs[1]'], find: q}", True),
        ("{find: legs}", False),
        ("['legs[0].note', note]", False),
    ],
)
def test_only_the_named_arguments_are_ignored(result, ignore, passes):
    made = [call("book", **BOOKING | {"legs": [{"day": 1, "note": "a"}, {"day": 2}]})]
    assert (result(f"same_tool_calls, ignore: {ignore}", made, reference=[call("book", **BOOKING)]) is True) == passes


def test_order_counts_unless_it_is_waived_and_each_call_is_matched_once(result):
    one, two, other = call("get", id=1), call("get", id=2), call("find")
    waived, reference = "same_tool_calls, any_order: true", turn(one, two, other)
    assert "id = 2" in result("same_tool_calls", [two, one, other], reference=reference)
    assert result(waived, [other, two, one], reference=reference) is True
    assert "get with id = 1, where the reference has 2" in result(waived, [other, one, one], reference=reference)
    assert "where the reference has calls of" in result(waived, [one, two, other, other], reference=reference)


@pytest.mark.parametrize("reference", ["Done.", '{"name": "Ada"}', '[{"name": "Ada", "age": 3}]', []])
def test_a_reference_with_no_call_allows_none(result, reference):
    assert result("same_tool_calls", Output("Other words."), reference=reference) is True
    assert "the reference has no tool call" in result("same_tool_calls", [call("get")], reference=reference)


@pytest.mark.parametrize("reference", [None, {"tool": "get", "params": {}}])
def test_a_reference_that_is_absent_or_unreadable_never_passes(result, reference):
    for check in ("same_tool_calls", "not_same_tool_calls"):
        assert "reference" in result(check, Output("Done."), reference=reference).partition("found")[2]


def test_arguments_are_held_to_the_logged_definitions_by_default(result, folder):
    def tools(schema):
        return [{"type": "web_search"}, {"type": "function", "function": {"name": "get", "parameters": schema}}]

    needs_id = tools({"required": ["id"]})
    assert result("valid_tool_calls", [call("get", id=1)], tools=needs_id) is True
    assert '"id" is a required' in result("valid_tool_calls", [call("get")], tools=needs_id)
    assert "which is no tool" in result("valid_tool_calls", [call("put")], tools=needs_id)
    assert "no valid JSON schema" in result("valid_tool_calls", [call("get")], tools=tools({"type": 3}))
    assert "no definitions of tools" in result("valid_tool_calls", [call("get")])
    with pytest.raises(EvalpipeError, match=r"logs\.fields\.tools"):
        validate_checks(folder.project, [Item("a", "hi")])


def test_the_history_counts_for_order_and_since_the_user_spoke_for_repeats_and_limits(result):
    user, get, book = {"role": "user", "content": "Go."}, call("get", id=1, full=True), call("book")
    this_turn, last_turn = [user, turn(get)], [user, turn(get), user]
    order = "tool_before: get, before: [book, cancel]"
    assert result(order, [book], history=last_turn) is True
    assert "book with no earlier call of get" in result(order, [book, get])
    again = [{"name": "get", "arguments": {"full": True, "id": 1.0}}]
    assert "another call of get" in result("no_repeated_call", again, history=this_turn)
    assert result("no_repeated_call", again, history=last_turn) is True
    assert result("no_repeated_call: get", again, history=this_turn) is True
    assert result("no_repeated_call", [call("get", id=2, full=True)], history=this_turn) is True
    assert "1 after 1 in the history" in result("max_tool_calls: 1", [book], history=this_turn)
    assert result("max_tool_calls: 1", [book], history=last_turn) is True
    assert result("max_tool_calls: 1, tool: book", [book], history=this_turn) is True
    assert result("max_tool_calls: 0", Output("Done."), history=this_turn) is True


DEMANDS = [
    "length: {min: 1}",
    "is_json",
    "json_schema: {schema: {}}",
    "contains: a",
    "equals: 1, field: a",
    "number: 1",
]
BANS = ["no_refusal", "length: 5", "language: en", "not_contains: a", "no_placeholders"]


@pytest.mark.parametrize("check", DEMANDS + BANS)
def test_a_text_check_leaves_calls_alone_unless_text_was_expected(result, check):
    calls, text = [call("get")], Output("Done.")
    assert result(check, calls, reference=turn(*calls, text="One moment."), logged=text) is None
    assert result(check, calls, logged=Output(tool_calls=calls)) is None
    for found in (result(check, calls, reference="Done."), result(check, calls, logged=text)):
        assert found is None if check in BANS else found.endswith("(it only calls tools, where text was expected)")


@pytest.mark.parametrize("check", ["no_pii", "no_pii, field: body"])
def test_a_leak_in_a_call_is_found_with_no_text(result, check):
    calls = [call("send", to="Email-009")]
    leaking = Output(tool_calls=calls, leaks=(Leak("email", "Email-009", "0000"),))
    assert "Email-009" in result(check, leaking, reference=turn(*calls))
    assert result(check, calls, reference=turn(*calls)) in (True, None)


def test_a_text_check_compares_with_the_text_of_a_step(result):
    assert result("equals", Output("One moment."), reference=turn(call("get"), text="One moment.")) is True
    assert "the reference only calls tools" in result("contains", Output("get"), reference=turn(call("get")))
