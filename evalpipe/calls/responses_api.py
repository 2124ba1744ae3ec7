"""OpenAI's Responses API, for the models that take tools, or any request, only there.

A request is reworded from a chat completion's and the reply back into one, so nothing above the transport differs.
"""

import json
import re
from collections.abc import Iterator
from typing import Any

from evalpipe.calls.completion import Refusal
from evalpipe.calls.failures import Transient
from evalpipe.calls.prices import listing_of
from evalpipe.calls.route import Route
from evalpipe.conversations.messages import Message, text_of
from evalpipe.conversations.spellings import messages_in

_PREFIX = "responses/"
"""LiteLLM's way to ask for this API, as in openai/responses/NAME."""
_REFERRAL = re.compile(r"(use|only supported in) /?v1/responses")
# Azure writes GPT-3.5 as gpt-35.
_GPT = re.compile(r"gpt-(?!35)(\d+)(?:\.(\d+))?")
_REASONS_BY_DEFAULT, _NO_TOOLS_WHILE_REASONING = (5, 6), (5, 4)
_FINISH_REASONS = {"max_output_tokens": "length"}
_ERROR_STATUS = {"server_error": 500, "vector_store_timeout": 500, "rate_limit_exceeded": 429}


def is_needed(route: Route, request: dict[str, Any]) -> bool:
    """Return whether chat completions are known to refuse this request."""
    if route.provider not in ("openai", "azure"):
        return False
    listed = listing_of(route.provider, route.name)
    if route.name.startswith(_PREFIX) or listed.get("mode") == "responses":
        return True
    # A gateway may take tools in a chat completion whatever the model, and may have no other API.
    is_first_hand = route.provider == "azure" or route.api_base is None or "api.openai.com" in route.api_base
    if not (is_first_hand and request.get("tools") and (gpt := _GPT.match(route.name))):
        return False
    version = int(gpt[1]), int(gpt[2] or 0)
    effort = request.get("reasoning_effort")
    reasons = effort != "none" if effort else version >= _REASONS_BY_DEFAULT
    return reasons and version >= _NO_TOOLS_WHILE_REASONING


def is_demanded_by(refusal: Refusal) -> bool:
    """Return whether a refused chat completion is referred to this API, as for a model that is newer than LiteLLM."""
    return refusal.status in (400, 404) and bool(_REFERRAL.search(refusal.text))


def request_body(route: Route, request: dict[str, Any]) -> dict[str, Any]:
    """Reword a chat completion's request. A parameter with no other name here is sent as it is."""
    # By default OpenAI would keep each response for 30 days, beyond the reach of `forget`.
    body = {"model": route.name.removeprefix(_PREFIX), "store": False, **request}
    custom_calls: set[str] = set()
    body["input"] = [item for message in body.pop("messages") for item in _items(message, custom_calls)]
    for name in ("max_tokens", "max_completion_tokens"):
        if name in body:
            body["max_output_tokens"] = body.pop(name)
    for name, (group, key) in {
        "reasoning_effort": ("reasoning", "effort"),
        "verbosity": ("text", "verbosity"),
        "response_format": ("text", "format"),
    }.items():
        if name in body:
            body[group] = {**(body.get(group) or {}), key: _flat(body.pop(name))}
    if "tools" in body:
        body["tools"] = [_tool(tool) for tool in body["tools"]]
    if isinstance(body.get("tool_choice"), dict):
        choice = body["tool_choice"] = _flat(body["tool_choice"])
        if "tools" in choice:
            choice["tools"] = [_flat(tool) for tool in choice["tools"]]
    return body


def as_chat_completion(reply: Any) -> dict[str, Any]:
    """Raises Refusal for a response that failed, and Transient for one that is not over or is no response."""
    match reply:
        case {"status": "failed", "error": {"code": str(code)} as error}:
            raise Refusal(_ERROR_STATUS.get(code, 400), json.dumps(error), None)
        case {"status": "completed" | "incomplete" as status, "output": list(output)} if all(
            isinstance(entry, dict) for entry in [*output, reply.get("usage") or {}]
        ):
            pass
        case _:
            raise Transient("the reply is not a finished response")
    if any(item.get("phase") == "final_answer" for item in output):
        output = [item for item in output if item.get("phase") != "commentary"]
    turn = [message for message in messages_in(output) or [] if message["role"] == "assistant"]
    calls = [call for message in turn for call in message.get("tool_calls", ())]
    text = "\n".join(message["content"] for message in turn if message["content"])
    finish_reason = "tool_calls" if calls else "stop"
    if status == "incomplete":
        reason = (reply.get("incomplete_details") or {}).get("reason") or "length"
        finish_reason = _FINISH_REASONS.get(reason, reason)
    usage = reply.get("usage") or {}
    return {
        "model": reply.get("model"),
        "service_tier": reply.get("service_tier"),
        "choices": [
            {"message": {"role": "assistant", "content": text, "tool_calls": calls}, "finish_reason": finish_reason}
        ],
        # The output's tokens include those of the reasoning.
        "usage": {
            **usage,
            "prompt_tokens": usage.get("input_tokens"),
            "completion_tokens": usage.get("output_tokens"),
            "prompt_tokens_details": usage.get("input_tokens_details"),
        },
    }


def _flat(value: Any) -> Any:
    """Chat completions nest a thing's fields under its type, and this API does not.

    >>> _flat({"type": "function", "function": {"name": "refund"}})
    {'type': 'function', 'name': 'refund'}
    """
    if not (isinstance(value, dict) and isinstance(fields := value.get(str(value.get("type"))), dict)):
        return value
    return {name: inner for name, inner in value.items() if name != value["type"]} | fields


def _tool(tool: dict[str, Any]) -> Any:
    """Unless told otherwise this API makes a function strict, and so each of its optional arguments required."""
    flat = _flat(tool)
    if "format" in flat:
        flat = flat | {"format": _flat(flat["format"])}
    return {"strict": False, "parameters": None} | flat if "function" in tool else flat


def _items(message: Message, custom_calls: set[str]) -> Iterator[dict[str, Any]]:
    """Yield a message's input items. `custom_calls` gathers the ids of custom tools' calls, whose results differ."""
    role, content = message["role"], message.get("content")
    if isinstance(content, list):
        content = text_of(content) if role == "assistant" else [_part(part) for part in content]
    if role == "tool":
        call_id = message.get("tool_call_id")
        kind = "custom_tool_call_output" if call_id in custom_calls else "function_call_output"
        yield {"type": kind, "call_id": call_id, "output": content or ""}
    elif content or not message.get("tool_calls"):
        yield {"role": role, "content": content or ""}
    for call in message.get("tool_calls") or ():
        if "custom" in call:
            custom_calls.add(call["id"])
            yield {"type": "custom_tool_call", "call_id": call["id"], **call["custom"]}
        else:
            yield {"type": "function_call", "call_id": call.get("id"), **call["function"]}


def _part(part: dict[str, Any]) -> Any:
    match part:
        case {"type": "text"}:
            return part | {"type": "input_text"}
        case {"type": "image_url", "image_url": {"url": url} as image}:
            return {"type": "input_image", "image_url": url, "detail": image.get("detail", "auto")}
        case {"type": "file"}:
            return _flat(part) | {"type": "input_file"}
    return part
