"""A turn as a trajectory: each tool call with its result, and the text in between, in order and without call ids."""

from collections.abc import Iterable, Sequence
from typing import Any

from evalpipe.conversations.json_text import as_text, nested
from evalpipe.conversations.messages import Message

Entry = dict[str, Any]
"""Either a `text`, or a call's `name` and `arguments`, with its `result` if it got one."""
UNLOGGED = "unlogged"
"""The key that marks a call for which the log held no result."""


def entries_of(messages: Iterable[Message]) -> list[Entry]:
    """Ids may repeat or be absent, so a result belongs to the first of the latest calls that waits under its id.

    >>> call = {"id": "1", "function": {"name": "stock", "arguments": "{}"}}
    >>> entries_of([{"role": "assistant", "tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "7"}])
    [{'name': 'stock', 'arguments': {}, 'result': '7'}]
    """
    entries: list[Entry] = []
    waiting: list[tuple[Any, Entry]] = []
    for message in messages:
        content = message.get("content")
        if message.get("role") == "assistant":
            calls = [(call.get("id"), _entry(call)) for call in message.get("tool_calls") or ()]
            entries += [*([{"text": as_text(content)}] if content else ()), *(entry for _, entry in calls)]
            waiting = [*calls, *(pair for pair in waiting if "result" not in pair[1])]
        elif message.get("role") == "tool":
            for call_id, entry in waiting:
                if "result" not in entry and message.get("tool_call_id") in (None, call_id, entry["name"]):
                    entry["result"] = "" if content is None else as_text(content)
                    break
    return entries


def answered_calls(messages: Iterable[Message]) -> list[Entry]:
    return [entry for entry in entries_of(messages) if "result" in entry]


def trajectory_of(turn: Sequence[Message]) -> list[Entry] | None:
    """Return what led up to the turn's final text, or None if the turn is a single message."""
    entries = entries_of(turn) if len(turn) > 1 else []
    return (entries[:-1] if entries and "text" in entries[-1] else entries) or None


def results_in(trajectory: Iterable[Entry] | None) -> list[str]:
    return [entry["result"] for entry in trajectory or () if "result" in entry]


def _entry(call: dict[str, Any]) -> Entry:
    function = call.get("function") or call
    return {"name": function.get("name"), "arguments": nested(function.get("arguments"))}
