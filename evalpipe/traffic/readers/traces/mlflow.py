"""Reads the traces of MLflow 2 and 3: as `Trace.to_json` writes them, as rows of `search_traces`, or as pages."""

from collections.abc import Iterator
from typing import Any

from evalpipe.conversations.json_text import nested, parsed
from evalpipe.traffic.readers.traces.conventions import describe
from evalpipe.traffic.readers.traces.span import Document, Format, Span
from evalpipe.traffic.readers.traces.values import first, object_in, seconds, text

_TRACE_ID = "mlflow.traceRequestId"
_STATES = ("state", "status")
_METADATA = ("trace_metadata", "request_metadata")
_KEPT = ("mlflow.trace.user", "mlflow.modelId", "mlflow.source.git.")


def _recognises(document: Document) -> bool:
    if isinstance(page := document.get("traces"), list):
        return all(isinstance(entry, dict) and _recognises(entry) for entry in page[:1])
    info = document.get("info", document)
    if isinstance(info, dict) and any(key in info for key in _METADATA) and any(key in info for key in _STATES):
        return "info" in document or "spans" in document
    spans = document.get("spans")
    return isinstance(spans, list) and any(
        _TRACE_ID in object_in(object_in(raw).get("attributes")) for raw in spans[:1]
    )


def _spans(document: Document) -> Iterator[Span]:
    if "traces" in document:
        for entry in document["traces"]:
            yield from _spans(entry)
        return
    # A row of version 3 has the whole trace as JSON, where a CSV file has the other columns as Python prints them.
    whole = object_in(document.get("trace"))
    document = whole if "info" in whole else document
    info = document.get("info", document)
    listed = nested(object_in(document.get("data", document)).get("spans")) or []
    trace = str(first(info, "trace_id", "request_id") or parsed(_attributes(listed[0])[_TRACE_ID]))
    labels = _mapping(first(info, *_METADATA)) | _mapping(info.get("tags"))
    session = text(labels.get("mlflow.trace.session"))
    labels = {key: value for key, value in labels.items() if not key.startswith("mlflow.") or key.startswith(_KEPT)}
    if client_id := info.get("client_request_id"):
        labels["client_request_id"] = client_id
    # An export without its spans has only shortened previews, so it must be rejected and not passed over.
    yield Span(trace, "", kind=None if listed else "agent", session=session, metadata=labels)
    yield from (_span(raw, trace) for raw in listed)


def _span(raw: Document, trace: str) -> Span:
    status = object_in(raw.get("status"))
    failed = "ERROR" in str(status.get("code") or raw.get("status_code"))
    span = Span(
        trace=trace,
        id=str(raw.get("span_id") or raw["context"]["span_id"]),
        parent=text(first(raw, "parent_span_id", "parent_id")),
        name=text(raw.get("name")),
        start=seconds(first(raw, "start_time_unix_nano", "start_time")),
        end=seconds(first(raw, "end_time_unix_nano", "end_time")),
        error=str(status.get("message") or raw.get("status_message") or "error") if failed else None,
    )
    # An input or output keeps its JSON, which tells the text "7" from the number.
    attributes = {key: held if key.startswith("mlflow.") else parsed(held) for key, held in _attributes(raw).items()}
    return describe(span, {_TRACE_ID: trace} | attributes, {}, [])


def _attributes(raw: Document) -> dict[str, Any]:
    return _mapping(raw.get("attributes"))


def _mapping(value: Any) -> dict[str, Any]:
    """Parquet gives each object the keys of all the others."""
    return {key: held for key, held in (nested(value) or {}).items() if held is not None}


FORMAT = Format(_recognises, _spans)
