"""Converts the many spellings of a conversation to OpenAI's chat messages."""

from typing import Any

import orjson

from evalpipe.conversations.json_text import loaded

Message = dict[str, Any]

_HIDDEN = ("redacted-by-litellm", "__REDACTED__")
_ROLES = {
    **dict.fromkeys(("user", "human"), "user"),
    **dict.fromkeys(("assistant", "ai", "model"), "assistant"),
    **dict.fromkeys(("system", "developer"), "system"),
    **dict.fromkeys(("tool", "function"), "tool"),
}
_CALLS = ("tool_call", "tool_use", "function_call")
_RESULTS = ("tool_call_response", "tool_result", "function_call_output")
_THOUGHTS = ("reasoning", "thinking", "redacted_thinking")
# Keys under which requests, replies and frameworks keep their messages.
_WRAPPERS = ("messages", "contents", "new_message", "message", "output", "outputs", "input", "content")
_ALTERNATIVES = ("choices", "candidates", "generations")


def parsed(value: Any) -> Any:
    """Parse a value that may have been saved as JSON text, even twice over. Redacted text becomes None."""
    while isinstance(value, str):
        if not value or value in _HIDDEN:
            return None
        if value[0] not in '[{"' and value != "null":
            break
        try:
            value = loaded(value)
        except ValueError:
            break
    return value


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value, default=str).decode()


def messages_in(value: Any) -> list[Message] | None:
    """Return the value as chat messages, or None if it is not a conversation.

    >>> messages_in({"contents": [{"role": "model", "parts": [{"text": "Hi"}]}]})
    [{'role': 'assistant', 'content': 'Hi'}]
    """
    if isinstance(value, list):
        if len(value) == 2 and isinstance(value[0], str) and value[0] in _ROLES:
            return _message(_ROLES[value[0]], {"content": value[1]})
        nested = [messages_in(inner) for inner in value]
        return (
            [message for messages in nested for message in messages or []]
            if any(messages is not None for messages in nested)
            else None
        )
    if not isinstance(value, dict):
        return None
    if "lc" in value and "kwargs" in value:
        return messages_in({"type": value["id"][-1], **value["kwargs"]})
    kind = str(value.get("role") or value.get("type")).lower().removesuffix("chunk").removesuffix("message")
    if kind in _ROLES:
        return _message(_ROLES[kind], value["data"] if isinstance(value.get("data"), dict) else value)
    if kind in _CALLS or kind in _RESULTS or kind in _THOUGHTS:
        return _message("assistant", {"content": [value]})
    return _unwrapped(value)


def tool_calls_in(value: Any) -> list[dict[str, Any]]:
    calls = value if isinstance(value, list) else [value]
    return [_tool_call(call) for call in calls if isinstance(call, dict)]


def _unwrapped(value: dict[str, Any]) -> list[Message] | None:
    for key in _ALTERNATIVES:
        if isinstance(value.get(key), list) and value[key]:
            best = value[key][0][0] if isinstance(value[key][0], list) and value[key][0] else value[key][0]
            if isinstance(best, dict):
                return messages_in(best) or _message("assistant", {"content": best.get("text")})
    for key in _WRAPPERS:
        if (messages := messages_in(value.get(key))) is not None:
            system = value.get("system") or value.get("system_instruction")
            return [*_message("system", {"content": system}), *messages] if system else messages
    return None


def _message(role: str, source: dict[str, Any]) -> list[Message]:
    """Make a chat message. Tool results that a provider put inside it come out as messages of their own."""
    content = next((source[key] for key in ("content", "parts", "contents") if source.get(key)), source.get("refusal"))
    listed = source.get("tool_calls") or (source.get("additional_kwargs") or {}).get("tool_calls")
    calls, texts, results = tool_calls_in(parsed(listed or source.get("function_call"))), [], []
    for part in content if isinstance(content, list) else [] if content is None else [as_text(content)]:
        if not isinstance(part, dict):
            texts.append(as_text(part))
        elif call := _call_in(part):
            calls += [] if listed else [_tool_call(call)]
        elif result := _result_in(part):
            results.append(result)
        elif part.get("type") not in _THOUGHTS and not part.get("thought"):
            texts.append(_words(part.get("message_content", part)))
    words = "\n".join(text for text in texts if text and text not in _HIDDEN)
    message: Message = {"role": role, "content": words or None}
    if calls:
        message["tool_calls"] = calls
    if role == "tool":
        if not source.get("tool_call_id") and '"parameters"' in words and words.startswith('{"type":"function"'):
            return []  # LangChain's handler logs the tools' definitions as messages
        message["tool_call_id"] = source.get("tool_call_id") or source.get("id")
    return [*results, message] if words or calls else results


def _words(part: dict[str, Any]) -> str:
    words = part.get("text", part.get("content", part.get("refusal")))
    if isinstance(words, str) and part.get("type") not in ("blob", "file", "uri"):
        return words
    # A picture or a file cannot be pseudonymised, so only its place is kept.
    kind = part.get("type") or next((key for key in ("inline_data", "inlineData", "file_data") if part.get(key)), None)
    return f"[{kind}]" if kind else as_text(part)


def _call_in(part: dict[str, Any]) -> Any:
    if part.get("type") in _CALLS:
        return part
    return part.get("function_call") or part.get("functionCall") or part.get("toolUse")


def _result_in(part: dict[str, Any]) -> Message | None:
    inner = part.get("function_response") or part.get("functionResponse") or part.get("toolResult")
    if not (result := part if part.get("type") in _RESULTS else inner):
        return None
    body = next((result[key] for key in ("response", "result", "output", "content") if key in result), "")
    if isinstance(body, list) and all(isinstance(entry, dict) and "text" in entry for entry in body):
        body = "\n".join(map(_words, body))
    return {"role": "tool", "content": as_text(body), "tool_call_id": _call_id(result)}


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    call = call.get("tool_call", call)
    function = call["function"] if isinstance(call.get("function"), dict) else call
    arguments: Any = next(
        (function[key] for key in ("arguments", "args", "input") if function.get(key) is not None), {}
    )
    spelled = {"name": function.get("name"), "arguments": as_text(arguments)}
    failed = call.get("error") or call.get("is_error") or call.get("status") in ("error", "failed")
    outcome = {"error": True} if failed else {}
    return {"id": _call_id(call) or spelled["name"], "type": "function", "function": spelled, **outcome}


def _call_id(source: dict[str, Any]) -> Any:
    """Return what ties a result to its call. For Gemini that is the tool's name."""
    return next((source[key] for key in ("call_id", "tool_use_id", "toolUseId", "id", "name") if source.get(key)), None)
