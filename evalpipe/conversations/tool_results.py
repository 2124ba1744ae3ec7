"""Pairs each tool call of a conversation with its result."""

from collections.abc import Iterable, Iterator
from typing import Any

from evalpipe.conversations.messages import Message, as_text


def answered_calls(messages: Iterable[Message]) -> Iterator[dict[str, Any]]:
    """Yield the `name`, `arguments` and `result` of each call that has a result.

    Ids may repeat or be absent, so a result belongs to the oldest call that is still waiting under its id.

    >>> call = {"id": "1", "function": {"name": "stock", "arguments": "{}"}}
    >>> list(answered_calls([{"tool_calls": [call]}, {"role": "tool", "tool_call_id": "1", "content": "7"}]))
    [{'name': 'stock', 'arguments': '{}', 'result': '7'}]
    """
    waiting: list[dict[str, Any]] = []
    for message in messages:
        if message.get("role") != "tool":
            waiting = list(message.get("tool_calls") or ()) or waiting
            continue
        call_id = message.get("tool_call_id")
        named = (call for call in waiting if call_id in (None, call.get("id"), call.get("function", call).get("name")))
        if (call := next(named, None)) is not None:
            waiting.remove(call)
            function = call.get("function", call)
            result = "" if message.get("content") is None else as_text(message["content"])
            yield {"name": function.get("name"), "arguments": function.get("arguments"), "result": result}
