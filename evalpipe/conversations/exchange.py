"""What a feature was sent and what it did about it, read from the columns of one logged request."""

from dataclasses import dataclass
from typing import Any

from evalpipe.conversations.json_text import nested
from evalpipe.conversations.messages import Message, messages_in, tool_calls_in


class Unreadable(Exception):
    """Why a conversation or a trace cannot be read. It quotes nothing."""


@dataclass(frozen=True, slots=True)
class Exchange:
    input: str | list[Message]
    turn: list[Message]
    """The assistant's messages and the tools' results that followed. It is empty if the log does not say."""
    tools: list[dict[str, Any]] | None = None
    """The definitions of the tools that the model was offered, in OpenAI's form."""
    error: str | None = None
    """The error that a provider's response holds in place of a reply."""

    @property
    def messages(self) -> list[Message]:
        """The whole conversation."""
        sent = [{"role": "user", "content": self.input}] if isinstance(self.input, str) else self.input
        return [*sent, *self.turn]

    @property
    def text(self) -> str | None:
        return next((message["content"] for message in reversed(self.turn) if message["role"] == "assistant"), None)

    @property
    def tool_calls(self) -> list[dict[str, Any]] | None:
        return [call for message in self.turn for call in message.get("tool_calls", ())] or None


def read_exchange(sent: str, output: str | None, tool_calls: Any = None, tools: Any = None) -> Exchange:
    """Read a row's cells. Text that is no conversation and no reply stays as it is. Raise Unreadable otherwise."""
    value, reply = nested(sent), nested(output)
    is_chat = isinstance(value, list) and all(isinstance(message, dict) and "role" in message for message in value)
    # Parquet gives every message the keys of all the others.
    messages = [{k: v for k, v in turn.items() if v is not None or k == "content"} for turn in value] if is_chat else []
    if isinstance(reply, dict) and reply.get("role") == "assistant" and isinstance(reply.get("content"), str | None):
        output, tool_calls = reply.get("content"), tool_calls or reply.get("tool_calls")
    elif isinstance(reply, list) and all(isinstance(message, dict) and "role" in message for message in reply):
        return Exchange(messages or sent, messages_in(reply) or [], tools)
    calls = tool_calls_in(tool_calls)
    turn = {"role": "assistant", "content": output} | ({"tool_calls": calls} if calls else {})
    return Exchange(messages or sent, [turn] if output is not None or calls else [], tools)
