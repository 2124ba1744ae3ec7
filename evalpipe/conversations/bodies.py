"""Reads a provider's request or response where other text or JSON could stand too.

Only what is unmistakably a conversation is taken for one. An application's own JSON is left to be text.
"""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import dropwhile
from typing import Any

from evalpipe.conversations.definitions import definitions_in
from evalpipe.conversations.finish_reasons import finish_reason_in
from evalpipe.conversations.json_text import as_text, verbatim
from evalpipe.conversations.messages import Message, Unreadable, after_last_turn
from evalpipe.conversations.parts import is_item, messages_of
from evalpipe.conversations.spellings import SPEAKERS, instructions_in, messages_in, role_of
from evalpipe.conversations.streams import chunks_in, is_stream, joined

_CONTENT = ("content", "parts", "tool_calls", "function_call", "refusal", "toolInvocations")
_MODEL = ("model", "modelId", "anthropic_version")
_SETTING = re.compile(
    r"model(Id)?|messages|contents|conversations|input|prompt|system(_?[iI]nstruction)?|instructions|tools?(_?[A-Za-z]+)?"
    r"|functions|function_call|(generation_?|inference|guardrail)?[cC]onfig|safety_?[sS]ettings|temperature|top_?[pPkK]"
    r"|max_?[A-Za-z_]*[tT]okens|stop(_sequences)?|stream(_options)?|seed|n|user|metadata|store|include|text|truncation"
    r"|reasoning(_effort)?|thinking|response_format|parallel_tool_calls|previous_response_id|conversation|service_tier"
    r"|prompt_cache_\w+|safety_identifier|background|\w+_penalty|additionalModel\w+|id|trigger|messageId"
)
_QUOTE = r"""\s*["']"""
# How a conversation or a response begins, by which one that was cut short is known.
_OPENING = re.compile(
    rf"""\s*(?:\{{[^{{}}\[\]]{{0,300}}["'](?:messages|contents|choices|candidates|output)["']:\s*)?\[?\s*\{{"""
    rf"""{_QUOTE}(?:role|from)["']:{_QUOTE}(?:system|developer|user|human|assistant|model)["'],"""
    rf"""{_QUOTE}(?:content|parts|value|tool_calls)["']"""
    rf"""|\s*\[?\s*\{{{_QUOTE}id["']:{_QUOTE}(?:chatcmpl-|resp_|msg_)"""
    rf"""|\s*\{{{_QUOTE}(?:choices|candidates)["']:\s*\[\s*\{{{_QUOTE}(?:index|message|finish_reason)["']"""
    rf"""|\s*\{{{_QUOTE}candidates["']:\s*\[\s*\{{{_QUOTE}content["']:\s*\{{"""
)
_PRINTED_OBJECT = re.compile(
    r"\[?(?:(?:ChatCompletion\w*|ModelResponse)\(id='|(?:Response|Message)\(id='(?:resp|msg)_"
    r"|ChatCompletionMessage\(content=|\w+Message\(content=.*?, additional_kwargs=).*\)\]?\Z",
    re.DOTALL,
)
# The statuses that these errors are sent with, by which a fault that may pass is told from one that lasts.
_STATUSES = {
    **dict.fromkeys(("rate_limit_error", "rate_limit_exceeded"), 429),
    **dict.fromkeys(("api_error", "server_error"), 500),
    "authentication_error": 401,
    "overloaded_error": 529,
}
_CUES = (
    "role|from|lc|parts|human|ai|user|assistant|additional_kwargs|call_?[iI]d|model|modelId|anthropic_version|choices"
    r"|candidates|generations|object|[eE]rror|__type|finishReason|prompt_?[fF]eedback|usageMetadata|delta|messageSt\w+"
    r"|contentBlock\w+|message_start|response\.\w+|text-delta|AIMessageChunk|chatcmpl-\w*|resp_\w*|msg_\w*"
)
MAY_BE_A_BODY = rf"""(?s)^\s*(?:(?:"?[\[{{]|data:|event:|id:|:).*?["'](?:{_CUES})\\?["']|\[?\w+\((?:id|content)=)"""
"""Text that does not match is not looked at. DuckDB applies it too, so it must be in the syntax of RE2."""


@dataclass(frozen=True, slots=True)
class Sent:
    messages: list[Message]
    tools: list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Reply:
    turn: list[Message]
    finish_reason: str | None = None
    """Why the model stopped, in its provider's word."""
    error: str | None = None


def request_in(value: Any) -> Sent | None:
    """Read a request or its messages, given parsed or as text. Return None for anything else, or raise Unreadable."""
    with _reading("request"):
        value = _parsed(value)
        if _is_conversation([value] if isinstance(value, dict) else value):
            messages, tools = messages_in(value, strict=True), []
        elif isinstance(value, dict) and (messages := _messages_of_request(value)) is not None:
            tools = definitions_in(value | {"name": None})
        else:
            return None
    if not messages or all(message["role"] == "system" for message in messages):
        raise Unreadable("it has no message but instructions")
    return Sent(messages, tools)


def reply_in(value: Any) -> Reply | None:
    """Read a response, a stream, an assistant's message or a whole turn. Return None for any other value.

    >>> reply_in('{"choices": [{"message": {"content": "Hi"}, "finish_reason": "stop"}]}')
    Reply(turn=[{'role': 'assistant', 'content': 'Hi'}], finish_reason='stop', error=None)
    >>> reply_in('{"message": "Hi"}')
    """
    with _reading("response"):
        value = _parsed(value)
        if isinstance(value, list) and len(value) == 1 and _error_in(value[0]):
            value = value[0]
        if is_stream(value):
            value = joined(value)
        if error := _error_in(value):
            return Reply([], error=error)
        if (body := _body_of_reply(value)) is None:
            return None
        messages = messages_in(body, strict=True) if body else []
        if messages is None:
            raise Unreadable("the response holds no message")
        # A system message in the middle of a turn is that of an agent which took the request over.
        turn = list(dropwhile(lambda message: message["role"] == "system", messages[after_last_turn(messages) :]))
        if messages and not turn:
            return None
        return Reply(turn or [{"role": "assistant", "content": ""}], _finish_reason(value))


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
        raise Unreadable(f"it is not shaped as a provider's {what} is") from None


def _parsed(value: Any) -> Any:
    if not (isinstance(value, str) and re.match(MAY_BE_A_BODY, value)):
        return value
    if value.startswith(('"{', '"[')) and isinstance(twice := verbatim(f"[{value}]"), list):
        value = twice[0]
    if not isinstance(read := verbatim(value, from_python=True), str):
        return read
    if chunks := chunks_in(value):
        if is_stream(chunks) and not all(isinstance(chunk, dict) for chunk in chunks):
            raise Unreadable("a chunk of the stream is not valid JSON, as when a logger cuts it short")
        return chunks if is_stream(chunks) or _error_in(chunks[0]) else value
    if _OPENING.match(value) and not _begins_with_json(value):
        raise Unreadable("it begins as a conversation or a response but is not valid JSON, as when it is cut short")
    if _PRINTED_OBJECT.match(value):
        raise Unreadable("it is a Python object as printed (log its model_dump_json() instead)")
    return value


def _begins_with_json(text: str) -> bool:
    """Someone may paste a message and ask about it."""
    with suppress(ValueError):
        return bool(json.JSONDecoder().raw_decode(text.lstrip()))
    return False


def _is_message(value: Any) -> bool:
    if isinstance(value, list):
        return len(value) == 2 and value[0] in ("human", "ai", "user", "assistant", "system") and bool(value[1])
    if not isinstance(value, dict):
        return False
    if value.get("lc") and isinstance(value.get("id"), list):
        return "Message" in str(value["id"][-1])
    if value.get("from"):
        return str(value["from"]).lower() in SPEAKERS and isinstance(value.get("value"), str)
    if value.get("role"):
        return role_of(value) is not None and any(key in value for key in _CONTENT)
    source = value["data"] if isinstance(value.get("data"), dict) else value
    if role_of(value) and "content" in source:
        return value.get("type") in ("human", "ai") or "additional_kwargs" in source
    return is_item(value) and bool(value.get("call_id") or value.get("callId"))


def _is_conversation(value: Any) -> bool:
    if not isinstance(value, list) or (value and isinstance(value[0], str)):
        return False
    if len(value) == 1 and _is_conversation(value[0]):
        return True  # LangChain logs a batch of one
    pairs = [entry for entry in value if isinstance(entry, list)]
    return all(map(_is_message, value)) and bool(value) if pairs else any(map(_is_message, value))


def _messages_of_request(body: dict[str, Any]) -> list[Message] | None:
    keys = [key for key, value in body.items() if value is not None]
    has_model, only_settings = any(key in keys for key in _MODEL), all(map(_SETTING.fullmatch, keys))
    if not (has_model or only_settings):
        return None
    for key in ("messages", "contents", "conversations", "input", "prompt"):
        held = body.get(key) if has_model else _parsed(body.get(key))
        turns = held if isinstance(held, list) else [held]
        if key in ("messages", "contents") and any(
            isinstance(turn, dict) and _best(turn.get("parts")) for turn in turns
        ):
            messages = messages_in({"contents": turns}, strict=True)
        elif _is_conversation(turns) or (key == "messages" and has_model and isinstance(held, list)):
            messages = messages_in(turns, strict=True)
        elif held and has_model and only_settings and (isinstance(held, str) or key == "contents"):
            messages = messages_of("user", {"content": held}, strict=True)
        else:
            continue
        return [*instructions_in(body, strict=True), *(messages or [])]
    return None


def _body_of_reply(value: Any) -> Any:
    """Return the part of a reply that holds its messages, or None if the value is no provider's reply."""
    if _is_conversation([value] if isinstance(value, dict) else value):
        return value
    if not isinstance(value, dict):
        return None
    output, message, keys = value.get("output"), value.get("message"), _keys(value)
    if value.get("object") == "response" or (_is_conversation(output) and keys & {"model", "usage"}):
        if value.get("status") in ("queued", "in_progress", "cancelled"):
            raise Unreadable("the response was not finished")
        return value["output"] or []
    if isinstance(output, dict) and _is_message(output.get("message")):
        return output["message"]
    if _is_message(message) and (keys == {"message"} or keys & {"done", "finish_reason"}):
        return message
    if keys == {"messages"} and _is_conversation(value["messages"]):
        return value["messages"]
    if "finishReason" in keys and keys & {"usage", "steps", "toolCalls"}:
        whole = (value.get("response") or {}).get("messages")
        return whole or {"role": "assistant", "content": value["text"], "toolCalls": value.get("toolCalls")}
    if key := next((key for key in ("choices", "candidates", "generations") if _is_answer(value, key)), None):
        return {key: value[key]}
    if str(value.get("object")).startswith("chat.completion") or keys & {"usageMetadata", "promptFeedback"}:
        raise Unreadable("the response holds no message")
    return None


def _is_answer(response: dict[str, Any], key: str) -> bool:
    best = _best(response.get(key))
    message = best.get("message") or best.get("delta") or best.get("content")
    if isinstance(message, dict) and not message.keys().isdisjoint((*_CONTENT, "role", "lc")):
        return True
    if key == "candidates":
        return bool(best.get("finishReason") or best.get("finish_reason"))
    return "text" in best and ("generation_info" in best or response.get("object") == "text_completion")


def _best(alternatives: Any) -> dict[str, Any]:
    while isinstance(alternatives, list) and alternatives:
        if isinstance(alternatives := alternatives[0], dict):
            return alternatives
    return {}


def _keys(value: dict[str, Any]) -> set[str]:
    return {key for key, held in value.items() if held is not None}


def _error_in(value: Any) -> str | None:
    if not isinstance(value, dict):
        return None
    feedback = value.get("promptFeedback") or value.get("prompt_feedback")
    if isinstance(feedback, dict) and (blocked := feedback.get("blockReason") or feedback.get("block_reason")):
        return f"the prompt was blocked: {blocked}"
    if str(value.get("__type")).endswith("Exception"):
        return f"{value['__type']}: {value.get('message') or value.get('Message')}"
    if isinstance(value.get("Error"), dict) and value.get("ResponseMetadata"):
        return f"{value['Error'].get('Code')}: {value['Error'].get('Message')}"
    if not (error := value.get("error") or _best(value.get("choices")).get("error")):
        return None
    in_response = value.get("object") in ("response", "chat.completion")
    if not isinstance(error, dict):
        return as_text(error) if in_response else None
    is_providers = isinstance(error.get("message"), str) and (
        (value.get("type") == "error" and error.get("type"))
        or error.keys() >= {"type", "param", "code"}
        or (str(error.get("type")).endswith("_error") and _keys(value) == {"error"} and "code" in error)
        or (re.fullmatch(r"[45]\d\d", str(error.get("code"))) and _keys(value) <= {"error", "user_id"})
    )
    if not (in_response or is_providers):
        return None
    name, code = str(error.get("status") or error.get("type") or error.get("code") or "error"), error.get("code")
    status = code if re.fullmatch(r"[45]\d\d", str(code)) else _STATUSES.get(str(code)) or _STATUSES.get(name)
    named = dict.fromkeys(str(said) for said in (status and f"HTTP {status}", name, code) if said and said != status)
    return f"{' '.join(named)}: {error.get('message') or error.get('errorText') or 'no message'}"


def _finish_reason(reply: Any) -> str | None:
    last = reply[-1] if isinstance(reply, list) else reply
    if not isinstance(last, dict):
        return None
    if isinstance(last.get("messages"), list):
        return _finish_reason(last["messages"])
    source = next((last[key] for key in ("kwargs", "data") if isinstance(last.get(key), dict)), last)
    best = _best(last.get("choices") or last.get("candidates") or last.get("generations"))
    places = (last, best, source.get("response_metadata"), best.get("generation_info"), last.get("incomplete_details"))
    status = last.get("status") if last.get("object") == "response" else None
    return finish_reason_in(*places, {"reason": status})
