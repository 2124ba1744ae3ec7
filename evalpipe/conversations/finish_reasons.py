"""Recognises the words by which providers say that a reply ended before the model had finished it."""

import re
from collections.abc import Mapping
from typing import Any

_LIMITS = (
    "length", "limit", "max_tokens", "max_output_tokens", "max_completion_tokens", "max_length", "token_limit",
    "time_limit", "error_limit", "model_length", "model_context_window_exceeded", "incomplete", "truncated",
    "pause_turn", "compaction", "continuation",
)  # fmt: skip
_FILTERS = (
    "content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety", "recitation", "blocklist",
    "prohibited_content", "spii", "sensitive", "error_toxic", "language", "model_armor", "escalation", "image_safety",
    "image_prohibited_content", "image_recitation", "image_other",
)  # fmt: skip
_FAULTS = (
    "error", "network_error", "abort", "aborted", "cancelled", "canceled", "user_cancel", "timeout", "failed",
    "insufficient_system_resource", "malformed_function_call", "malformed_response", "malformed_model_output",
    "malformed_tool_use", "unexpected_tool_call", "too_many_tool_calls", "missing_thought_signature", "no_image",
)  # fmt: skip
_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "reason")
_NATIVE_KEYS = ("native_finish_reason", "rawFinishReason")


def _letters(reason: str) -> str:
    return re.sub("[^a-z]", "", reason.lower()).removeprefix("finishreason")


_CUT_SHORT = frozenset(map(_letters, (*_LIMITS, *_FILTERS, *_FAULTS)))


def means_cut_short(finish_reason: str | None) -> bool:
    """Tell whether a limit, a filter or a fault ended the reply. Case and separators do not count.

    >>> [means_cut_short(reason) for reason in ("length", "MAX_TOKENS", "maxTokens", "end_turn", None)]
    [True, True, True, False, False]
    """
    # Gemini's OTHER is a block. The AI SDK says "other" whenever its provider gave no reason that it knows.
    if finish_reason == "OTHER":
        return True
    return finish_reason not in (None, "stop") and _letters(finish_reason or "") in _CUT_SHORT


def finish_reason_in(*places: Any) -> str | None:
    """Return the reason that these parts of a response give. Gateways turn some faults into "stop", so a fault wins.

    >>> finish_reason_in({"finish_reason": "stop", "native_finish_reason": "MALFORMED_FUNCTION_CALL"})
    'MALFORMED_FUNCTION_CALL'
    """
    held = [place for place in places if isinstance(place, Mapping)]
    stated = [place.get(key) for place in held for key in _KEYS]
    natives = [place.get("provider_specific_fields") or place for place in held]
    native = [place.get(key) for place in (*held, *natives) if isinstance(place, Mapping) for key in _NATIVE_KEYS]
    return next(filter(means_cut_short, _words([*stated, *native])), next(iter(_words(stated)), None))


def _words(reasons: list[Any]) -> list[str]:
    """A reason is stored as it is, so it must be a provider's word and not the users' text."""
    texts = (reason.removeprefix("FinishReason.") for reason in reasons if isinstance(reason, str))
    return [text for text in texts if re.fullmatch(r"[A-Za-z_-]{1,40}", text)]
