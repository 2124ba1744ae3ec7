"""Finds the messages in a value, in any provider's or framework's spelling, and converts them to chat messages.

Stored traffic is found again by a digest of what this makes of a trace, so a change to that must be a correction.
"""

from typing import Any

from evalpipe.conversations.json_text import parsed, verbatim
from evalpipe.conversations.messages import Message, Unreadable, without_thoughts
from evalpipe.conversations.parts import is_item, messages_of
from evalpipe.conversations.streams import is_stream, joined

ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
SPEAKERS = ROLES | {"gpt": "assistant", "chatgpt": "assistant", "observation": "tool", "function_response": "tool"}
"""The roles by the names that ShareGPT's `from` gives them."""
# Keys under which requests, replies and frameworks keep their messages.
_WRAPPERS = (
    *("messages", "contents", "new_message", "message", "output", "outputs", "input", "content"),
    *("conversations", "lc_kwargs"),
)
_ALTERNATIVES = ("choices", "candidates", "generations")
_INSTRUCTIONS = ("system", "system_instruction", "systemInstruction", "instructions")


def messages_in(value: Any, *, strict: bool = False) -> list[Message] | None:
    """Return the value as chat messages, or None if it is not a conversation.

    If `strict`, the value is known to be one, and whatever in it cannot be read raises Unreadable.

    >>> messages_in({"contents": [{"role": "model", "parts": [{"text": "Hi"}]}]})
    [{'role': 'assistant', 'content': 'Hi'}]
    """
    if isinstance(value, list):
        return _listed(value, strict)
    if not isinstance(value, dict):
        return None
    if value.get("role") in ("function_call", "observation"):
        # LLaMA-Factory also takes ShareGPT's turns under OpenAI's keys.
        return _from_sharegpt(value["role"], value.get("content"), strict)
    if value.get("lc") and isinstance(value.get("kwargs"), dict):
        return messages_in({"type": value["id"][-1], **value["kwargs"]}, strict=strict)
    source = value["data"] if isinstance(value.get("data"), dict) else value
    if role := role_of(value):
        return messages_of(role, source, strict=strict)
    speaker, said = str(value.get("from")).lower(), value.get("value")
    if said is not None and (messages := _from_sharegpt(speaker, said, strict)) is not None:
        return messages
    if is_item(value):
        return messages_of("assistant", {"content": [value]}, strict=strict)
    return _unwrapped(value, strict)


def role_of(message: dict[str, Any]) -> str | None:
    """Return the chat role of a message that names one, as its role or, in LangChain, as its type."""
    named = message.get("role") or message.get("type")
    if named == "chat" and isinstance(message.get("data"), dict):
        named = message["data"].get("role")
    return ROLES.get(str(named).lower().removesuffix("chunk").removesuffix("message"))


def instructions_in(request: dict[str, Any], *, strict: bool = False) -> list[Message]:
    """Return the system message that a request holds beside its messages, if it does."""
    config = request.get("config")
    places = (request, config) if isinstance(config, dict) else (request,)
    system = next((place[key] for place in places for key in _INSTRUCTIONS if place.get(key)), None)
    if system is None:
        return []
    if isinstance(system, dict) and (system.get("parts") or system.get("role") == "system"):
        return messages_of("system", system, strict=strict)
    return messages_of("system", {"content": system}, strict=strict)


def _listed(values: list[Any], strict: bool) -> list[Message] | None:
    if len(values) == 2 and isinstance(values[0], str) and values[0] in ROLES:
        return messages_of(ROLES[values[0]], {"content": values[1]}, strict=strict)
    if is_stream(values):
        return messages_in(joined(values), strict=strict)
    read = [messages_in(value, strict=strict) for value in values]
    if strict and None in read:
        raise Unreadable(f"message {read.index(None) + 1} has no known role or type")
    if all(messages is None for messages in read):
        return None
    return [message for messages in read for message in messages or []]


def _from_sharegpt(speaker: str, said: Any, strict: bool) -> list[Message] | None:
    if speaker in ("function_call", "tool_call"):
        calls = verbatim(without_thoughts(said) if isinstance(said, str) else said, from_python=True)
        if isinstance(calls, dict | list):
            return messages_of("assistant", {"tool_calls": calls}, strict=strict)
        if strict:
            raise Unreadable("a function_call turn is not JSON")
    return messages_of(SPEAKERS[speaker], {"content": said}, strict=strict) if speaker in SPEAKERS else None


def _unwrapped(value: dict[str, Any], strict: bool) -> list[Message] | None:
    for key in _ALTERNATIVES:
        if isinstance(value.get(key), list) and value[key]:
            best = value[key][0][0] if isinstance(value[key][0], list) and value[key][0] else value[key][0]
            if isinstance(best, dict):
                message = best.get("message") or best.get("delta") or best.get("content")
                if isinstance(message, dict) and not message.keys() & {"type", "lc"} and not message.get("role"):
                    best = message | {"role": "assistant"}
                return messages_in(best, strict=strict) or messages_of("assistant", {"content": best.get("text")})
    for key in _WRAPPERS:
        if (inner := value.get(key)) is None:
            continue
        if key == "contents" and isinstance(inner, list):
            # Gemini takes a turn with no role as the user's.
            inner = [turn | {"role": turn.get("role") or "user"} if _has_parts(turn) else turn for turn in inner]
        if (messages := messages_in(parsed(inner) if key == "conversations" else inner, strict=strict)) is not None:
            # A trace's other instructions are added when its item is made, as stored digests do not cover them.
            beside = {name: value.get(name) for name in ("system", "system_instruction")}
            return [*instructions_in(beside, strict=strict), *messages]
    return None


def _has_parts(turn: Any) -> bool:
    return isinstance(turn, dict) and bool(turn.get("parts"))
