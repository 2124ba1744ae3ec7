"""The names and ids that tie calls to their tools and results. They are no personal data, whatever they look like."""

import re
from collections.abc import Iterable
from typing import Any

from evalpipe.conversations.messages import Message

_IDENTIFIER = re.compile(r"[A-Za-z_][\w.:/-]{0,127}")


def tool_words(calls: Iterable[dict[str, Any]] | None) -> set[tuple[str, str]]:
    """Return the names and ids of these calls or definitions, each with a key that may hold it.

    >>> tool_words([{"name": "ask_maria", "arguments": {"name": "Maria"}}])
    {('name', 'ask_maria')}
    """
    words = set()
    for call in calls or ():
        function = call["function"] if isinstance(call.get("function"), dict) else call
        words |= {
            (key, word)
            for key, word in (("name", function.get("name")), ("id", call.get("id")), ("tool_call_id", call.get("id")))
            if isinstance(word, str) and _IDENTIFIER.fullmatch(word)
        }
    return words


def calls_of(messages: str | Iterable[Message]) -> list[dict[str, Any]]:
    listed = () if isinstance(messages, str) else (message.get("tool_calls") for message in messages)
    return [call for calls in listed if isinstance(calls, list) for call in calls if isinstance(call, dict)]
