"""What a feature was sent and what it did about it, read from the columns of one logged request."""

from dataclasses import dataclass, field
from typing import Any

from evalpipe.conversations.alike import Alike
from evalpipe.conversations.bodies import Reply, Sent, reply_in, request_in
from evalpipe.conversations.definitions import definitions_in
from evalpipe.conversations.json_text import nested
from evalpipe.conversations.media import Media
from evalpipe.conversations.messages import (
    Message,
    Unreadable,
    after_last_turn,
    final_text,
    tool_calls_in,
    without_thoughts,
)
from evalpipe.conversations.parts import MEDIA
from evalpipe.conversations.spellings import ROLES

__all__ = ["Exchange", "Unreadable", "read_exchange", "read_input", "read_reply"]

_OF_TOOLS = ("tool", "function", "function_call", "observation")
_NOT_TEXT = frozenset(
    (
        "tool_calls",
        "invalid_tool_calls",
        "toolCalls",
        "function_call",
        "parts",
        "toolInvocations",
        "experimental_attachments",
        "images",
        MEDIA,
    )
)


@dataclass(frozen=True, slots=True)
class Exchange:
    input: str | list[Message]
    turn: list[Message]
    """The assistant's messages and the tools' results that followed. It is empty if the log does not say."""
    tools: list[dict[str, Any]] | None = None
    """The definitions of the tools that the model was offered, in OpenAI's form."""
    error: str | None = None
    """The error that a provider's response holds in place of a reply."""
    media: dict[str, Media] = field(default_factory=dict)
    """The pictures, sound and files, by the placeholders that stand for them in the messages."""
    finish_reason: str | None = None

    @property
    def messages(self) -> list[Message]:
        """The whole conversation."""
        sent = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        return [*sent, *self.turn]

    @property
    def text(self) -> str | None:
        return final_text(self.turn)

    @property
    def tool_calls(self) -> list[dict[str, Any]] | None:
        return [call for message in self.turn for call in message.get("tool_calls", ())] or None


def read_exchange(sent: str, output: str | None, tool_calls: Any = None, tools: Any = None) -> Exchange:
    """Read a row's cells. Text that is no conversation and no reply stays as it is. Raise Unreadable otherwise.

    A conversation that ends with the assistant's message, and has no output, is cut after the user's last message.
    """
    alike = Alike()
    asked, offered = _read_input(sent, alike)
    reply = _read_output(output, tool_calls_in(nested(tool_calls)))
    turn = alike.rewritten(reply.turn)
    has_no_reply = not (output or tool_calls) and isinstance(asked, list) and asked[-1]["role"] == "assistant"
    if has_no_reply and isinstance(asked, list) and (cut := after_last_turn(asked)):
        asked, turn = asked[:cut], asked[cut:]
    defined = definitions_in({"tools": nested(tools)}) or offered
    return Exchange(asked, turn, defined or None, reply.error, alike.media, reply.finish_reason)


def read_input(sent: str) -> Exchange:
    """Read an input that is to be answered as it stands, whoever has its last message."""
    alike = Alike()
    asked, offered = _read_input(sent, alike)
    return Exchange(asked, [], offered or None, media=alike.media)


def read_reply(value: Any) -> Exchange | None:
    """Read a provider's reply, parsed or as text, as an exchange with no input. Return None for any other value."""
    if (reply := reply_in(value)) is None:
        return None
    alike = Alike()
    return Exchange([], alike.rewritten(_named(reply.turn)), None, reply.error, alike.media, reply.finish_reason)


def _read_input(sent: str, alike: Alike) -> tuple[str | list[Message], list[dict[str, Any]]]:
    if (plain := _plain_chat(sent)) is not None:
        return plain, []
    try:
        request: Sent | None = request_in(sent)
        return (alike.rewritten(_named(request.messages)), request.tools) if request else (sent, [])
    except Unreadable as fault:
        raise Unreadable(f"its input cannot be read: {fault}") from None


def _read_output(output: str | None, calls: list[dict[str, Any]]) -> Reply:
    try:
        reply = reply_in(output) or Reply([] if output is None else [{"role": "assistant", "content": output}])
        _named(reply.turn)
        # A column of tool calls repeats those of a response, if that has any.
        if calls and not any(message.get("tool_calls") for message in reply.turn):
            last = reply.turn[-1] if reply.turn else {"role": "assistant", "content": None}
            reply = Reply([*reply.turn[:-1], last | {"tool_calls": calls}], reply.finish_reason, reply.error)
    except Unreadable as fault:
        raise Unreadable(f"its output cannot be read: {fault}") from None
    return reply


def _named(messages: list[Message]) -> list[Message]:
    if not all(call["function"]["name"] for message in messages for call in message.get("tool_calls", ())):
        raise Unreadable("a tool call has no name")
    return messages


def _plain_chat(sent: str) -> list[Message] | None:
    """Return messages that hold only text as they were written, with any keys and roles of the application's own."""
    if '"tool_call_id":"' in sent or not sent.lstrip().startswith("[") or not isinstance(value := nested(sent), list):
        return None
    messages = []
    for written in value:
        if not (isinstance(written, dict) and isinstance(written.get("content"), str)):
            return None
        # Parquet gives every message the keys of all the others.
        message = {key: held for key, held in written.items() if held is not None}
        role = message.get("role")
        if not isinstance(role, str) or role in _OF_TOOLS or any(map(message.get, _NOT_TEXT & message.keys())):
            return None
        message["role"] = role if role == "developer" else ROLES.get(role.lower(), role)
        if message["role"] == "assistant":
            message["content"] = without_thoughts(message["content"])
        messages.append(message)
    return messages or None
