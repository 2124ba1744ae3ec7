"""Ollama's own chat API, which can be told to refuse a prompt that does not fit.

Its OpenAI-compatible endpoint ignores `num_ctx`, drops what does not fit, and answers as if it had read it all.
"""

import re
from typing import Any

from evalpipe.calls.completion import Messages, Refusal
from evalpipe.calls.failures import Failed, Transient
from evalpipe.calls.route import Route
from evalpipe.conversations.json_text import nested
from evalpipe.errors import EvalpipeError

_FIRST_TO_REFUSE = (0, 12, 6)
_BESIDE_OPTIONS = ("tools", "format", "think", "keep_alive", "logprobs", "top_logprobs")
_TOO_LONG = re.compile(r"context (length|size)", re.IGNORECASE)


def require_version(route: Route, about: Any) -> None:
    """Stop on a server that would ignore `truncate`. A build from source calls itself 0.0.0."""
    version = str(about.get("version") if isinstance(about, dict) else None)
    numbers = tuple(map(int, re.findall(r"\d+", version)[:3]))
    if numbers != (0, 0, 0) and numbers < _FIRST_TO_REFUSE:
        raise EvalpipeError(
            f"{route.where}: Ollama {version} cuts a long prompt without saying so. "
            f"Upgrade it to {'.'.join(map(str, _FIRST_TO_REFUSE))} or later."
        )


def refuse_compatible_endpoint(route: Route, reply: Any) -> None:
    """Stop if a chat completion came from Ollama, reached under another provider's name."""
    if isinstance(reply, dict) and reply.get("system_fingerprint") == "fp_ollama":
        raise EvalpipeError(
            f"{route.where}: this server is Ollama, whose OpenAI-compatible endpoint cuts a long prompt without "
            f"saying so. Write model: ollama/{route.name}, with Ollama's own address as api_base."
        )


def request_body(request: dict[str, Any]) -> dict[str, Any]:
    """Reword a chat completion's request. What is not a field of Ollama's request is one of its options."""
    options = dict(request)
    body = {"messages": _messages(options.pop("messages"))}
    body |= {name: options.pop(name) for name in _BESIDE_OPTIONS if name in options}
    reworded: dict[str, Any] = {}
    match options.pop("response_format", None):
        case {"json_schema": {"schema": schema}}:
            reworded["format"] = schema
        case {"type": "json_object"}:
            reworded["format"] = "json"
    if effort := options.pop("reasoning_effort", None):
        reworded["think"] = effort != "none" and effort
    if options.pop("tool_choice", None) == "none":
        body.pop("tools", None)
    for name in ("max_tokens", "max_completion_tokens"):
        if name in options:
            options["num_predict"] = options.pop(name)
    if isinstance(options.get("stop"), str):
        options["stop"] = [options["stop"]]
    if isinstance(options.get("options"), dict):
        options |= options.pop("options")
    return {**body, **reworded, "options": options, "stream": False, "truncate": False, "shift": False}


def as_chat_completion(reply: Any) -> dict[str, Any]:
    if not (isinstance(reply, dict) and reply.get("done")):
        raise Transient("Ollama did not finish its reply")
    usage = {
        "prompt_tokens": reply.get("prompt_eval_count"),
        "completion_tokens": reply.get("eval_count"),
        "prompt_tokens_details": {"cached_tokens": reply.get("prompt_eval_cached_count")},
    }
    choice = {"message": reply.get("message"), "finish_reason": reply.get("done_reason")}
    return {"model": reply.get("model"), "choices": [choice], "usage": usage}


def meaning(route: Route, body: dict[str, Any], refusal: Refusal) -> Exception:
    """The server's default window is no part of an id, so a prompt that is too long for it is nobody's error."""
    if not _TOO_LONG.search(refusal.text):
        return refusal
    if window := body["options"].get("num_ctx"):
        return Failed(f"the prompt does not fit in the model's context window (num_ctx: {window})")
    return EvalpipeError(
        f"{route.where}: a prompt does not fit in Ollama's default context window. "
        "Give it a larger one, as in decoding: {num_ctx: 32768}."
    )


def _messages(messages: Messages) -> Messages:
    reworded: Messages = []
    tool_names: dict[str, str] = {}
    for message in messages:
        content = message.get("content") or ""
        parts = content if isinstance(content, list) else [{"type": "text", "text": content}]
        new = {
            "role": "system" if message["role"] == "developer" else message["role"],
            "content": "\n".join(part["text"] for part in parts if part.get("type") == "text"),
        }
        if images := [_image(part) for part in parts if part.get("type") != "text"]:
            new["images"] = images
        if calls := message.get("tool_calls"):
            tool_names |= {call.get("id"): call["function"]["name"] for call in calls}
            new["tool_calls"] = [{"id": call.get("id"), "function": _function(call["function"])} for call in calls]
        if call_id := message.get("tool_call_id"):
            new |= {"tool_call_id": call_id, "tool_name": tool_names.get(call_id, "")}
        reworded.append(new)
    return reworded


def _function(function: dict[str, Any]) -> dict[str, Any]:
    return {"name": function["name"], "arguments": nested(function.get("arguments") or "{}")}


def _image(part: dict[str, Any]) -> str:
    match part:
        case {"image_url": {"url": str(url)}} if url.startswith("data:"):
            return url.partition(",")[2]
    raise Failed(f"Ollama takes only text and embedded pictures, and this input has a part of type {part.get('type')}")
