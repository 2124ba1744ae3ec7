"""Recognises the words by which providers say that a reply ended before the model had finished it."""

import re

_LIMITS = (
    "length", "limit", "max_tokens", "max_output_tokens", "max_completion_tokens", "max_length", "token_limit",
    "time_limit", "error_limit", "model_length", "model_context_window_exceeded", "incomplete", "truncated",
    "pause_turn", "compaction", "continuation",
)  # fmt: skip
_FILTERS = (
    "content_filter", "content_filtered", "guardrail_intervened", "refusal", "safety", "recitation", "blocklist",
    "prohibited_content", "spii", "sensitive", "error_toxic",
)  # fmt: skip
_FAULTS = ("error", "network_error", "abort", "aborted", "cancelled", "timeout")


def _letters(reason: str) -> str:
    return re.sub("[^a-z]", "", reason.lower()).removeprefix("finishreason")


_CUT_SHORT = frozenset(map(_letters, (*_LIMITS, *_FILTERS, *_FAULTS)))


def means_cut_short(finish_reason: str | None) -> bool:
    """Tell whether a limit, a filter or a fault ended the reply. Case and separators do not count.

    >>> [means_cut_short(reason) for reason in ("length", "MAX_TOKENS", "maxTokens", "end_turn", None)]
    [True, True, True, False, False]
    """
    return finish_reason not in (None, "stop") and _letters(finish_reason or "") in _CUT_SHORT
