"""Turns what a function returned, a command printed or a URL sent into an output."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any

from evalpipe.calls.failures import Failed
from evalpipe.calls.reply_size import MAX_REPLY_BYTES, ReplyTooLarge
from evalpipe.config.callables import ANSWER_FIELDS
from evalpipe.conversations.exchange import Unreadable, read_reply
from evalpipe.conversations.json_text import unpacked
from evalpipe.conversations.messages import ToolCall, calls_in, tool_calls_in, without_thoughts
from evalpipe.conversations.trajectory import trajectory_of
from evalpipe.systems.plain import plain
from evalpipe.tasksets.output import Output

_CALL_KEYS = ("tool_calls", "toolCalls", "invalid_tool_calls", "function_call", "function_calls", "functionCalls")


def from_value(value: Any) -> Output:
    """A mapping is an envelope if it has an answer and no key but ours, or both `output` and `tool_calls`.

    Any other value is the answer itself.

    >>> from_value({"output": "Hi", "cost_usd": 0.01}).text, from_value({"output": "Hi", "tone": "warm"}).text
    ('Hi', '{"output": "Hi", "tone": "warm"}')
    """
    return from_fields(value if _is_envelope(value) else {"output": value})


def from_text(text: str) -> Output:
    """An answer that is JSON keeps its exact spelling, since a check may be about that."""
    try:
        value = json.loads(text)
    except ValueError:
        return _answer(text)
    return from_fields(value) if _is_envelope(value) else _answer(text)


def from_fields(fields: Mapping[str, Any]) -> Output:
    answer, cost, calls = fields.get("output"), fields.get("cost_usd"), plain_json(fields.get("tool_calls"))
    if calls is not None and not (isinstance(calls, list) and all(isinstance(call, dict) for call in calls)):
        raise Failed("tool_calls is not a list of objects")
    if cost is not None and (cost := amount(cost)) is None:
        raise Failed("cost_usd is not a number of dollars")
    text = answer if answer is None or isinstance(answer, str) else _json_text(answer)
    if text and len(text) > MAX_REPLY_BYTES:
        raise ReplyTooLarge
    reason = fields.get("finish_reason") or None
    # It is stored as it is, so it must be a provider's word and not the users' text.
    if reason is not None and not (isinstance(reason, str) and re.fullmatch(r"[A-Za-z_-]{1,40}", reason)):
        raise Failed("finish_reason is not one word, such as stop or length")
    read = _answer(text)
    calls, reason = calls or read.tool_calls, reason or read.finish_reason
    return replace(
        read, context=plain_json(fields.get("context")), tool_calls=calls, cost_usd=cost, finish_reason=reason
    )


def _answer(text: str | None) -> Output:
    """Take the answer out of a provider's response, a message or a whole turn. Any other text is the answer itself."""
    try:
        reply = read_reply(text)
    except Unreadable as fault:
        raise Failed(f"its reply cannot be read: {fault}") from None
    if reply is None:
        text = text and without_thoughts(text)
        return Output(
            text, tool_calls=plain_json([call.as_json() for call in _calls_within(unpacked(text or ""))] or None)
        )
    if reply.error:
        return Output(error=reply.error)
    calls = [call.as_json() for call in calls_in(reply.tool_calls)]
    output = Output(reply.text, tool_calls=calls or None, finish_reason=reply.finish_reason)
    return replace(output, trajectory=trajectory_of(reply.turn))


def _calls_within(answer: Any, depth: int = 3) -> list[ToolCall]:
    """Find the calls that a system's own JSON carries: under a provider's key for them, or in a response within it."""
    if not (isinstance(answer, dict) and depth):
        return []
    if listed := [call for key in _CALL_KEYS for call in _named_calls(answer.get(key))]:
        return listed
    for inner in answer.values():
        with suppress(Unreadable):
            reply = read_reply(inner) if isinstance(inner, dict | list) else None
            if calls := calls_in(reply.tool_calls) if reply else _calls_within(inner, depth - 1):
                return calls
    return []


def _named_calls(value: Any) -> list[ToolCall]:
    return calls_in([call for call in tool_calls_in(value) if call["function"]["name"]])


def amount(written: Any) -> float | None:
    """Return a cost or a latency as a number, or None if it cannot be one."""
    try:
        number = float(written)
    except (TypeError, ValueError):
        return None
    return number if 0 <= number < math.inf else None


def plain_json(value: Any) -> Any:
    """Return the value as plain JSON. Integers beyond 64 bits, which the store cannot hold, become text."""
    if value is None:
        return None
    return json.loads(_json_text(value), parse_int=lambda digits: int(digits) if len(digits) < 19 else digits)


def _is_envelope(value: Any) -> bool:
    if not isinstance(value, Mapping):
        return False
    if all(key in ANSWER_FIELDS for key in value):
        return "output" in value or bool(value.get("tool_calls"))
    if not value.keys() >= {"output", "tool_calls"}:
        return False
    calls = plain_json(value["tool_calls"])
    return calls is None or (isinstance(calls, list) and len(_named_calls(calls)) == len(calls))


def _json_text(value: Any) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=plain)
    except (TypeError, ValueError) as error:
        raise Failed(f"it returned something that is neither text nor JSON: {error}") from None
