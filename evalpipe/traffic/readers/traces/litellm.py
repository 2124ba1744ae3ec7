"""Reads LiteLLM's standard logging payloads, of which there is one for each call."""

from collections.abc import Iterator

from evalpipe.traffic.readers.traces.exchange import asked, last_turn, said
from evalpipe.traffic.readers.traces.span import Document, Format, Span
from evalpipe.traffic.readers.traces.values import amount, first, object_in, seconds, text, whole

_CHAT = ("completion", "responses", "messages", "generate_content", "pass_through")
_LABELS = ("trace_id", "call_type", "model_group", "custom_llm_provider", "cache_hit", "request_tags", "end_user")


def _recognises(document: Document) -> bool:
    return "startTime" in document and any(key in document for key in ("call_type", "response_cost", "messages"))


def _spans(raw: Document) -> Iterator[Span]:
    if not any(kind in (raw.get("call_type") or "completion") for kind in _CHAT):
        return
    failed = raw.get("status") == "failure"
    problem = raw.get("error_str") or first(object_in(raw.get("error_information")), "error_message", "error_class")
    metadata = object_in(raw.get("metadata"))
    caller_metadata = object_in(metadata.get("spend_logs_metadata")) | object_in(metadata.get("requester_metadata"))
    yield Span(
        trace=text(first(raw, "trace_id", "id")),
        id=str(first(raw, "id", "litellm_call_id", "startTime")),
        kind="model",
        name=text(raw.get("call_type")),
        start=seconds(raw["startTime"]),
        # response_time is only the time to the first token of a stream.
        end=seconds(raw.get("endTime")),
        input=raw.get("messages"),
        output=None if failed else raw.get("response"),
        error=str(problem or "error") if failed else None,
        input_tokens=whole(raw.get("prompt_tokens")),
        output_tokens=whole(raw.get("completion_tokens")),
        cost_usd=0.0 if raw.get("cache_hit") in (True, "True") else amount(raw.get("response_cost")),
        model=text(raw.get("model")),
        tools=first(object_in(raw.get("model_parameters")), "tools", "functions"),
        session=text(first(raw, "session_id", "trace_id")),
        metadata={
            key: value
            for key, value in ({key: raw.get(key) for key in _LABELS} | metadata | caller_metadata).items()
            if value
        },
    )


def _requests(spans: list[Span]) -> Iterator[tuple[str | None, list[Span]]]:
    """Split a trace into requests. Retries and tool rounds share a trace_id, but so may a whole session.

    A request takes its first call's id, which no later call can change.
    """
    calls: list[Span] = []
    for span in sorted(spans, key=lambda span: (span.start or 0, span.id)):
        if calls and not _continues(calls[-1], span):
            yield calls[0].id, _apart(calls)
            calls = []
        calls.append(span)
    yield calls[0].id if calls[0].trace else None, _apart(calls)


def _continues(before: Span, span: Span) -> bool:
    if (before.id, before.start) == (span.id, span.start):
        return True
    unfinished = before.error or any(message.get("tool_calls") for message in said(before.output) or [])
    return bool(unfinished) and last_turn(asked(before.input) or "") == last_turn(asked(span.input) or "")


def _apart(calls: list[Span]) -> list[Span]:
    """Give the calls distinct ids, since a retry may carry the id of the call that failed."""
    for call in calls:
        call.id = f"{call.id} {call.start} {bool(call.error)}"
    return calls


FORMAT = Format(_recognises, _spans, _requests)
