"""Messages as text, for a person or a prompt to read."""

import json

from evalpipe.conversations.messages import Message, text_of


def said(message: Message) -> str:
    r"""Return a message's text, and below it its tool calls.

    >>> said({"content": "One moment.", "tool_calls": [{"name": "stock"}]})
    'One moment.\n[{"name": "stock"}]'
    """
    calls = message.get("tool_calls")
    return "\n".join(filter(None, [text_of(message.get("content")), calls and json.dumps(calls, ensure_ascii=False)]))
