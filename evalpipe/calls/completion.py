"""A chat completion in OpenAI's form, which is what both transports give."""

import json
import math
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from evalpipe.calls.failures import Transient
from evalpipe.calls.prices import Usage
from evalpipe.calls.quotas import Quotas

Messages = list[dict[str, Any]]


@dataclass(frozen=True, slots=True)
class Completion:
    text: str
    tool_calls: list[dict[str, Any]] | None
    finish_reason: str | None
    usage: Usage | None
    latency_ms: float
    quotas: Quotas = field(default_factory=dict)
    model: str | None = None
    """The model that the reply names, which may be more exact than the one that was asked for."""
    service_tier: str | None = None
    stated_cost: float | None = None
    message: dict[str, Any] = field(default_factory=dict, compare=False)
    """The reply as it came, for a tool loop to send back."""

    @property
    def why_empty(self) -> str:
        advice = "; raise its token limit under decoding" if self.finish_reason == "length" else ""
        return f"the model's reply was empty (finish_reason: {self.finish_reason}){advice}"


class Refusal(Exception):
    """A reply with an error status."""

    def __init__(self, status: int, text: str, retry_after_s: float | None) -> None:
        super().__init__(status)
        self.status, self.text, self.retry_after_s = status, text, retry_after_s


def read_completion(body: Any, latency_ms: float, quotas: Quotas) -> Completion:
    try:
        choice = body["choices"][0]
        message = choice["message"]
        text = text_of(message.get("content")) or message.get("refusal") or ""
        tool_calls = [_tool_call(call) for call in message.get("tool_calls") or []]
        usage = _usage(body.get("usage"))
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Transient("the reply is not a chat completion") from None
    if choice.get("finish_reason") == "error":
        raise Transient("the provider failed part of the way through its reply")
    model = text_of(body.get("model")) or None
    billing = text_of(body.get("service_tier")) or None, _stated_cost(body.get("usage"))
    return Completion(
        text, tool_calls or None, choice.get("finish_reason"), usage, latency_ms, quotas, model, *billing, message
    )


def text_of(content: Any) -> str:
    """Return the text of a message's content, which may be a list of parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, map(text_of, content)))
    if isinstance(content, dict):
        return text_of(content.get("text"))
    return "" if content is None else str(content)


def _tool_call(call: dict[str, Any]) -> dict[str, Any]:
    """Drop the call's random id, so that equal answers compare equal."""
    function = call.get("function") or call["custom"]
    arguments = function.get("arguments", function.get("input"))
    with suppress(TypeError, ValueError):  # arguments that are not JSON are the model's answer too
        arguments = json.loads(arguments)
    return {"name": function["name"], "arguments": arguments}


def _stated_cost(usage: Any) -> float | None:
    """Read OpenRouter's `cost`. With the user's own key for the provider, that is only its fee."""
    match usage:
        case {"is_byok": True, "cost": int() | float() as fee, "cost_details": {"upstream_inference_cost": upstream}}:
            cost = fee + upstream if isinstance(upstream, int | float) else math.nan
        case {"cost": int() | float() as cost} if not usage.get("is_byok"):
            pass
        case _:
            return None
    return float(cost) if 0 <= cost < math.inf else None


def _usage(usage: dict[str, Any] | None) -> Usage | None:
    if not usage or not usage.get("prompt_tokens") or usage.get("completion_tokens") is None:
        return None
    details = usage.get("prompt_tokens_details") or {}
    cached = details.get("cached_tokens")
    written = usage.get("cache_creation_input_tokens") or details.get("cache_write_tokens")
    return Usage(int(usage["prompt_tokens"]), int(usage["completion_tokens"]), int(cached or 0), int(written or 0))
