"""Splits a conversation into steps: each assistant turn, with all that came before it as its input."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from typing import Any, NamedTuple

import orjson

from evalpipe.conversations.exchange import Exchange
from evalpipe.conversations.messages import Message, as_text, tool_calls_in

REPLY = "reply"
"""The name of a step that calls no tool."""


class Step(NamedTuple):
    """What `traffic` keeps of a step. Of the text there is only `last_words`, to tell the language by."""

    place: int
    """The index of its turn among the conversation's messages."""
    input_digest: int
    """It leaves out the system messages, which may change between the calls of one conversation, as a clock does."""
    input_chars: int
    output_chars: int | None
    name: str
    user_turns: int
    last_words: str
    is_history: bool
    """Whether the row holds it only as a part of a later request's input."""


def steps_of(exchange: Exchange, *, failed: bool = False) -> Iterator[Step]:
    """Yield the steps in one pass, so the time grows with the conversation's length and not with its square.

    A greeting that comes before any other turn has no input, and is no step. A request that `failed` before it was
    answered ends with a step that has no turn.
    """
    messages, history = exchange.messages, hashlib.md5(usedforsecurity=False)
    first_own = len(messages) - len(exchange.turn) if exchange.turn or failed else 0
    unanswered = [{"role": "assistant"}] if failed and messages[-1]["role"] != "assistant" else []
    chars, user_turns, words, has_input = 0, 0, "", False
    for place, message in enumerate([*messages, *unanswered]):
        if message["role"] == "assistant" and has_input:
            digest = int.from_bytes(history.digest()[:8]) >> 1
            written = None if place == len(messages) else _length(message)
            yield Step(place, digest, chars, written, step_name(message), user_turns, words, place < first_own)
        elif message["role"] == "user":
            user_turns, words = user_turns + 1, as_text(message.get("content") or "")[:400]
        has_input = has_input or message["role"] in ("user", "tool")
        chars += len(spelled := orjson.dumps(message, option=orjson.OPT_SORT_KEYS))
        if message["role"] not in ("system", "developer"):
            history.update(spelled)


def at_step(exchange: Exchange, place: int) -> Exchange:
    """Return the exchange of one step, whose turn is that one message."""
    messages = exchange.messages
    return replace(exchange, input=messages[:place], turn=messages[place : place + 1])


def step_name(turn: Message) -> str:
    """Return the first tool that the turn calls.

    >>> step_name({"tool_calls": [{"function": {"name": "book"}}]}), step_name({"content": "Done."})
    ('book', 'reply')
    """
    calls = turn.get("tool_calls")
    return str(calls[0]["function"]["name"]) if calls else REPLY


def as_reference(turn: Message) -> Any:
    """Return a step's logged turn as a reference: its text, or the whole message if it calls a tool."""
    return turn if turn.get("tool_calls") else turn.get("content")


def tools_called(reference: Any) -> set[str]:
    """Return the tools that a reference calls, if it is a logged turn."""
    is_turn = isinstance(reference, dict) and reference.get("role") == "assistant"
    return {str(call["function"]["name"]) for call in tool_calls_in(reference.get("tool_calls"))} if is_turn else set()


def _length(turn: Message) -> int:
    return len(as_text(turn.get("content") or "")) + len(as_text(turn.get("tool_calls") or ""))
