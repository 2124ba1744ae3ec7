"""A chat completion in OpenAI's form, which is what both transports give."""

import math
from dataclasses import dataclass, field
from typing import Any

from evalpipe.calls.failures import Transient
from evalpipe.calls.prices import Usage
from evalpipe.calls.quotas import Quotas
from evalpipe.conversations.finish_reasons import finish_reason_in
from evalpipe.conversations.messages import calls_in, text_of, without_thoughts
from evalpipe.conversations.parts import messages_of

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
        said = messages_of("assistant", message)
        text = without_thoughts(text_of([turn["content"] for turn in said if turn["role"] == "assistant"]))
        tool_calls = [call.as_json() for turn in said for call in calls_in(turn.get("tool_calls"))]
        usage = _usage(body.get("usage"))
    except (LookupError, TypeError, AttributeError, ValueError):
        raise Transient("the reply is not a chat completion") from None
    if choice.get("finish_reason") == "error":
        raise Transient("the provider failed part of the way through its reply")
    model = text_of(body.get("model")) or None
    billing = text_of(body.get("service_tier")) or None, _stated_cost(body.get("usage"))
    return Completion(
        text, tool_calls or None, finish_reason_in(choice), usage, latency_ms, quotas, model, *billing, message
    )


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
