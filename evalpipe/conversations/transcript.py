"""Messages as text, for a person or a prompt to read."""

import json
from contextlib import suppress

from evalpipe.conversations.messages import Message, Unreadable, text_of
from evalpipe.conversations.spellings import messages_in


def said(message: Message) -> str:
    r"""Return a message's text, and below it its tool calls.

    >>> said({"content": "One moment.", "tool_calls": [{"name": "stock"}]})
    'One moment.\n[{"name": "stock"}]'
    """
    # An item that an earlier release stored may hold a message in its provider's spelling.
    if isinstance(message.get("content"), list) or "function_call" in message:
        with suppress(Unreadable):
            return "\n".join(filter(None, map(_text_and_calls, messages_in([message]) or [message])))
    return _text_and_calls(message)


def _text_and_calls(message: Message) -> str:
    calls = message.get("tool_calls")
    return "\n".join(filter(None, [text_of(message.get("content")), calls and json.dumps(calls, ensure_ascii=False)]))
