"""Reads Langfuse's traces and observations, from its API in camel case and from its exports in snake case."""

from collections.abc import Iterator
from typing import Any

from evalpipe.conversations.json_text import parsed
from evalpipe.traffic.readers.traces.conventions import tools_among
from evalpipe.traffic.readers.traces.span import Document, Format, Kind, Span
from evalpipe.traffic.readers.traces.values import amount, first, object_in, seconds, text, whole

_KINDS: dict[str, Kind] = {
    "GENERATION": "model",
    "AGENT": "agent",
    "TOOL": "tool",
    "RETRIEVER": "retriever",
    "EMBEDDING": "embedding",
}
_OF_TRACES = ("observations", "projectId", "project_id", "htmlPath", "bookmarked")
_LABELS = {
    "environment": ("environment",),
    "release": ("release",),
    "version": ("version",),
    "user_id": ("userId", "user_id"),
    "trace_name": ("traceName", "trace_name"),
    "prompt_name": ("promptName", "prompt_name"),
    "prompt_version": ("promptVersion", "prompt_version"),
    "tags": ("tags",),
}


def _is_observation(document: Document) -> bool:
    return bool(first(document, "traceId", "trace_id") and first(document, "startTime", "start_time")) and (
        str(document.get("type")).isupper()
    )


def _recognises(document: Document) -> bool:
    if isinstance(page := document.get("data"), list):
        return all(isinstance(entry, dict) and _recognises(entry) for entry in page[:1])
    is_trace = "id" in document and "timestamp" in document and any(key in document for key in _OF_TRACES)
    return is_trace or ("trace" in document and "observations" in document) or _is_observation(document)


def _spans(document: Document) -> Iterator[Span]:
    if _is_observation(document):
        yield _observation(document)
        return
    inner = [*(document.get("data") or []), document.get("trace"), *(parsed(document.get("observations")) or [])]
    # A list of traces names their observations by id alone.
    for entry in inner:
        if isinstance(entry, dict):
            yield from _spans(entry)
    is_score = any(key in document for key in ("dataType", "data_type", "traceId", "trace_id"))
    if "id" in document and not is_score:
        yield _shared(Span(str(document["id"]), "", start=seconds(document.get("timestamp"))), document)


def _observation(raw: Document) -> Span:
    span = Span(
        trace=str(first(raw, "traceId", "trace_id")),
        id=str(raw["id"]),
        parent=text(first(raw, "parentObservationId", "parent_observation_id")),
        kind=_KINDS.get(raw["type"]),
        start=seconds(first(raw, "startTime", "start_time")),
        end=seconds(first(raw, "endTime", "end_time")),
        error=(first(raw, "statusMessage", "status_message") or "error") if raw.get("level") == "ERROR" else None,
        input_tokens=_tokens(raw, "input", "promptTokens"),
        output_tokens=_tokens(raw, "output", "completionTokens"),
        cost_usd=amount(
            first(raw, "totalCost", "total_cost", "calculatedTotalCost")
            or object_in(first(raw, "costDetails", "cost_details")).get("total")
        ),
        model=text(first(raw, "model", "providedModelName", "provided_model_name")),
    )
    return _shared(span, raw)


def _shared(span: Span, raw: Document) -> Span:
    span.name = text(raw.get("name"))
    span.input, span.output = first(raw, "input"), first(raw, "output")
    span.session = text(first(raw, "sessionId", "session_id"))
    labels = {name: parsed(first(raw, *keys)) for name, keys in _LABELS.items()}
    # Spans that came over OpenTelemetry repeat their whole prompt under `attributes`.
    metadata = dict(object_in(raw.get("metadata")))
    attributes = object_in(metadata.pop("attributes", None))
    if span.kind == "model":
        logged = attributes and (attributes.get("ai.prompt.tools") or tools_among(attributes, attributes))
        span.tools = logged or metadata.get("tools")
    span.metadata = {name: value for name, value in labels.items() if value is not None} | metadata
    return span


def _tokens(raw: Document, side: str, older_key: str) -> int | None:
    """Add up one side's tokens. Langfuse keeps cached and reasoning tokens under separate keys."""
    details: dict[str, Any] = object_in(first(raw, "usageDetails", "usage_details"))
    counts = [int(count or 0) for key, count in details.items() if side in key.lower()]
    return sum(counts) or whole(first(raw, f"{side}Usage", older_key) or object_in(raw.get("usage")).get(side))


FORMAT = Format(_recognises, _spans)
