"""The model of a conversation. A message is JSON in OpenAI's chat form, as items store it and users' code gets it."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import dropwhile, takewhile
from typing import Any

from evalpipe.conversations.json_text import as_text as as_text
from evalpipe.conversations.json_text import unpacked

Message = dict[str, Any]

_ARGUMENTS = ("arguments", "args", "input", "action", "operation")
_CALL_IDS = ("call_id", "callId", "tool_use_id", "toolUseId", "toolCallId", "id", "name")
# Where the chat template opens the block, the reply holds only its end. A tag that is quoted or named is no such end.
_END_OF_THOUGHT = re.compile(r"""(?<![`'" ])</think>|</think>(?=[ \t]*(?:\r?\n|\Z))""")


class Unreadable(Exception):
    """Why a conversation or a trace cannot be read. It quotes nothing."""


@dataclass(frozen=True, slots=True)
class ToolCall:
    name: str
    arguments: Any
    """The parsed arguments, or their text if that is not a JSON object or list."""

    @classmethod
    def of(cls, call: Mapping[str, Any]) -> "ToolCall":
        """Read a call in any spelling.

        >>> ToolCall.of({"function": {"name": "find", "arguments": '{"id": 7}'}})
        ToolCall(name='find', arguments={'id': 7})
        """
        name, arguments = _name_and_arguments(_unwrapped(call))
        return cls(str(name), unpacked({} if arguments == "" else arguments))

    def as_json(self) -> dict[str, Any]:
        """Return the call as a system's output holds it: without an id, so that equal answers compare equal."""
        return {"name": self.name, "arguments": self.arguments}


def calls_in(value: Any) -> list[ToolCall]:
    """Read a call or a list of calls in any spelling, with their arguments as values."""
    return [ToolCall.of(call) for call in (value if isinstance(value, list) else [value]) if isinstance(call, dict)]


def tool_calls_in(value: Any) -> list[dict[str, Any]]:
    """Return a call or a list of calls in OpenAI's form. One that is marked as failed has `error`."""
    calls = value if isinstance(value, list) else [value]
    return [_in_chat_form(_unwrapped(call)) for call in calls if isinstance(call, dict)]


def call_id_of(source: Mapping[str, Any]) -> Any:
    """Return what ties a result to its call. For Gemini that is the tool's name."""
    return next((source[key] for key in _CALL_IDS if source.get(key)), None)


def text_of(content: Any) -> str:
    """Return the text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text"))
    return "" if content is None else str(content)


def after_last_turn(messages: list[Message]) -> int:
    """Return the index that follows the user's last message."""
    return max((place for place, message in enumerate(messages, 1) if message["role"] == "user"), default=0)


def final_text(messages: list[Message]) -> str | None:
    """Return what the assistant said last. The Responses API lists a turn's calls after its text, as messages."""
    from_last = dropwhile(lambda message: message["role"] != "assistant", reversed(messages))
    contents = [message["content"] for message in takewhile(lambda message: message["role"] == "assistant", from_last)]
    return next((content for content in contents if content is not None), None)


def without_thoughts(answer: str) -> str:
    r"""Remove the reasoning that some models write before their answer. A block that is never closed leaves nothing.

    >>> [without_thoughts(text) for text in ("<think>Hm.</think> Yes", "Hm.\n</think>\n\nYes", "<think>Hm")]
    ['Yes', 'Yes', '']
    """
    if "think>" not in answer:
        return answer
    if answer.lstrip().startswith("<think>"):
        return answer.partition("</think>")[2].lstrip()
    end = _END_OF_THOUGHT.search(answer)
    if end and "<think>" not in answer[: end.start()] and isinstance(unpacked(answer), str):
        return answer[end.end() :].lstrip()
    return answer


def _unwrapped(call: Mapping[str, Any]) -> Mapping[str, Any]:
    keys = ("tool_call", "functionCall", "function_call", "toolUse")
    return next((call[key] for key in keys if isinstance(call.get(key), dict)), call)


def _name_and_arguments(call: Mapping[str, Any]) -> tuple[Any, Any]:
    function = next((call[key] for key in ("function", "custom") if isinstance(call.get(key), dict)), call)
    arguments: Any = next((function[key] for key in _ARGUMENTS if function.get(key) is not None), {})
    return function.get("name") or function.get("toolName"), arguments


def _in_chat_form(call: Mapping[str, Any]) -> dict[str, Any]:
    name, arguments = _name_and_arguments(call)
    failed = call.get("error") or call.get("is_error") or call.get("status") in ("error", "failed")
    function = {"name": name, "arguments": as_text(arguments)}
    return {"id": call_id_of(call) or name, "type": "function", "function": function} | (
        {"error": True} if failed else {}
    )
