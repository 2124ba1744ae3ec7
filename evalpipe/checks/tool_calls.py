"""Reads the tool calls that a reference expects, and finds where an output's calls differ from them."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from evalpipe.checks.subject import EVERY, ItemLacks, Steps, shown
from evalpipe.conversations.json_text import nested
from evalpipe.conversations.messages import ToolCall, calls_in
from evalpipe.conversations.spellings import messages_in
from evalpipe.conversations.steps import tools_called

if TYPE_CHECKING:
    from evalpipe.tasksets.output import Output

_ARGUMENTS = {"arguments", "args", "input"}
_ABSENT: Any = object()


def expected_calls(reference: Any) -> list[ToolCall]:
    """Return the calls of a reference: a call, a message, a list of either, or JSON text of one. Other text has none.

    >>> expected_calls('[{"name": "book", "args": {"seats": 2}}]'), expected_calls('{"name": "Ada"}')
    ([ToolCall(name='book', arguments={'seats': 2})], [])
    """
    if reference is None:
        raise ItemLacks("no reference in the item: set logs.turns to all, or map logs.fields.reference")
    value = nested(reference)
    entries, is_text = value if isinstance(value, list) else [value], isinstance(reference, str)
    if all(_is_call(entry, may_be_bare=isinstance(value, list) or not is_text) for entry in entries):
        return calls_in(entries)
    if (messages := messages_in(value)) is not None:
        return [call for message in messages for call in calls_in(message.get("tool_calls"))]
    if is_text:
        return []
    raise ItemLacks(f"the reference {shown(reference)}, which is neither text, a message nor a list of tool calls")


def expects_text(reference: Any, logged: "Output | None" = None) -> bool | None:
    """Return whether an item is answered in text, by its reference and its logged output. None if neither tells.

    A step that calls a tool needs no text, even if the logged turn had some words beside the call.

    >>> expects_text("Done."), expects_text([{"name": "book", "arguments": {}}]), expects_text(None)
    (True, False, None)
    """
    if tools_called(reference):
        return False
    if logged and logged.answered and not logged.only_calls_tools:
        return True
    try:
        return None if reference is None else not expected_calls(reference)
    except ItemLacks:
        return True


def _is_call(entry: Any, *, may_be_bare: bool) -> bool:
    """A name with no arguments is a call only where it cannot be a reply that happens to be JSON."""
    if not isinstance(entry, dict) or "role" in entry:
        return False
    if isinstance(entry.get("function"), dict):
        return "name" in entry["function"]
    is_bare = may_be_bare and entry.keys() <= {"name", "id", "type"}
    return isinstance(entry.get("name"), str) and (is_bare or bool(entry.keys() & _ARGUMENTS))


def difference(actual: Any, wanted: Any, ignored: Sequence[Steps] = (), path: str = "") -> str | None:
    """Describe the first place at which two JSON values differ, apart from the ignored paths.

    >>> difference({"legs": [{"day": 2.0, "note": "x"}]}, {"legs": [{"day": 2}]}, [("legs", "*", "note")])
    >>> difference({"legs": [{"day": "2"}]}, {"legs": [{"day": 2}]})
    'legs[0].day = "2", where the reference has 2'
    """
    if () in ignored:
        return None
    if isinstance(actual, str) and isinstance(wanted, str) and actual != wanted:
        actual, wanted = nested(actual), nested(wanted)
    places: list[tuple[str | int, str, Any, Any]]
    if isinstance(actual, dict) and isinstance(wanted, dict):
        places = [
            (key, f"{path}.{key}" if path else key, actual.get(key, _ABSENT), wanted.get(key, _ABSENT))
            for key in wanted | actual
        ]
    elif isinstance(actual, list) and isinstance(wanted, list):
        if len(actual) != len(wanted):
            return f"{path or 'arguments'} of length {len(actual)}, where the reference has {len(wanted)}"
        places = [(index, f"{path}[{index}]", actual[index], wanted[index]) for index in range(len(actual))]
    elif actual == wanted and isinstance(actual, bool) == isinstance(wanted, bool):
        return None
    else:
        given = f"no {path}" if actual is _ABSENT else f"{path or 'arguments'} = {shown(actual)}"
        return f"{given}, where the reference has {'none' if wanted is _ABSENT else shown(wanted)}"
    for step, inner_path, inner_actual, inner_wanted in places:
        spellings = (step, EVERY, step - len(places)) if isinstance(step, int) else (step, EVERY)
        below = [steps[1:] for steps in ignored if steps[0] in spellings]
        if found := difference(inner_actual, inner_wanted, below, inner_path):
            return found
    return None
