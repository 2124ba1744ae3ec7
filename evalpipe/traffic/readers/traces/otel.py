"""Reads OpenTelemetry spans and log records, in the envelopes of OTLP, Tempo and Jaeger or as the SDKs print them."""

import base64
from collections.abc import Iterator
from typing import Any

from evalpipe.traffic.readers.traces.conventions import Event, describe
from evalpipe.traffic.readers.traces.log_records import Record, as_parts, requests
from evalpipe.traffic.readers.traces.span import Document, Format, Span
from evalpipe.traffic.readers.traces.values import first, object_in, seconds, text

_ENVELOPES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_LOG_ENVELOPES = ("resourceLogs", "resource_logs")
_LOG_SCOPES = ("scopeLogs", "scope_logs")
_MODEL_KEYS = ("gen_ai.", "openinference.", "llm.")


def _recognises(document: Document) -> bool:
    return (
        any(key in document for key in (*_ENVELOPES, *_SCOPES, *_LOG_ENVELOPES, *_LOG_SCOPES, "resourceMetrics"))
        or _is_printed_record(document)
        or ("traceID" in document and "spans" in document)
        or any(_recognises(entry) for entry in _inner(document)[:1])
        or (document.get("data") == [] and len(document) < 6)
        or ("attributes" in document and "trace_id" in object_in(document.get("context")))
        or any(key.startswith(_MODEL_KEYS) for key in document)
    )


def _is_printed_record(document: Document) -> bool:
    return "severity_number" in document and "observed_timestamp" in document and "span_id" in document


def _inner(document: Document) -> list[Document]:
    """Unwrap the traces that Jaeger's API puts in `data` or `result`, and Tempo's in `trace`."""
    inner = first(document, "data", "result", "trace")
    return [entry for entry in (inner if isinstance(inner, list) else [inner]) if isinstance(entry, dict)]


def _spans(document: Document) -> Iterator[Span]:
    if any(key in document for key in (*_ENVELOPES, *_SCOPES)):
        for resource in first(document, *_ENVELOPES) or [document]:
            shared = _attributes((resource.get("resource") or {}).get("attributes"))
            for scope in first(resource, *_SCOPES) or []:
                yield from (_otlp(span, shared) for span in scope.get("spans") or [])
    elif any(key in document for key in (*_LOG_ENVELOPES, *_LOG_SCOPES)):
        yield from as_parts(_records(document))
    elif _is_printed_record(document):
        yield from as_parts([_printed_record(document)])
    elif "traceID" in document:
        yield from (_jaeger(span, document.get("processes") or {}) for span in document["spans"])
    elif "attributes" in document:
        yield _printed(document)
    elif any(key.startswith(_MODEL_KEYS) for key in document):
        yield describe(Span(text(document.get("gen_ai.response.id")), "span"), document, {}, [])
    else:
        for inner in _inner(document):
            yield from _spans(inner)


def _otlp(raw: Document, shared: dict[str, Any]) -> Span:
    parent, status = first(raw, "parentSpanId", "parent_span_id"), raw.get("status") or {}
    span = Span(
        trace=_hex(first(raw, "traceId", "trace_id")),
        id=_hex(first(raw, "spanId", "span_id")),
        parent=parent and _hex(parent),
        name=raw.get("name"),
        start=seconds(first(raw, "startTimeUnixNano", "start_time_unix_nano")),
        end=seconds(first(raw, "endTimeUnixNano", "end_time_unix_nano")),
        error=(status.get("message") or "error") if status.get("code") in (2, "2", "STATUS_CODE_ERROR") else None,
    )
    events = [Event(event.get("name", ""), _attributes(event.get("attributes"))) for event in raw.get("events") or []]
    return describe(span, _attributes(raw.get("attributes")), shared, events)


def _records(document: Document) -> Iterator[Record]:
    for resource in first(document, *_LOG_ENVELOPES) or [document]:
        shared = _attributes((resource.get("resource") or {}).get("attributes"))
        for scope in first(resource, *_LOG_SCOPES) or []:
            for raw in first(scope, "logRecords", "log_records") or []:
                yield Record(
                    trace=_hex(first(raw, "traceId", "trace_id") or ""),
                    span=_hex(first(raw, "spanId", "span_id") or ""),
                    time=seconds(first(raw, "timeUnixNano", "time_unix_nano"))
                    or seconds(first(raw, "observedTimeUnixNano", "observed_time_unix_nano")),
                    name=first(raw, "eventName", "event_name") or "",
                    body=_value(raw.get("body") or {}),
                    attributes=_attributes(raw.get("attributes")),
                    shared=shared,
                )


def _printed_record(raw: Document) -> Record:
    return Record(
        trace=(raw.get("trace_id") or "").removeprefix("0x"),
        span=(raw["span_id"] or "").removeprefix("0x"),
        time=seconds(first(raw, "timestamp", "observed_timestamp")),
        name=raw.get("event_name") or "",
        body=raw.get("body"),
        attributes=object_in(raw.get("attributes")),
        shared=object_in(raw.get("resource")).get("attributes", {}),
    )


def _jaeger(raw: Document, processes: Document) -> Span:
    tags, process = _tags(raw.get("tags")), raw.get("process") or processes.get(raw.get("processID", ""), {})
    failed = tags.get("error") in (True, "true") or tags.get("otel.status_code") == "ERROR"
    span = Span(
        trace=raw["traceID"].lower().zfill(32),
        id=raw["spanID"].lower().zfill(16),
        parent=next((entry["spanID"].lower().zfill(16) for entry in raw.get("references") or []), None),
        name=raw.get("operationName"),
        start=int(raw["startTime"]) / 1e6,
        end=(int(raw["startTime"]) + int(raw["duration"])) / 1e6,
        error=(tags.get("otel.status_description") or "error") if failed else None,
    )
    events = [
        Event(entry.get("event", ""), entry) for entry in (_tags(log.get("fields")) for log in raw.get("logs") or [])
    ]
    return describe(span, tags, {"service.name": process.get("serviceName"), **_tags(process.get("tags"))}, events)


def _printed(raw: Document) -> Span:
    context, status = object_in(raw["context"]), object_in(raw.get("status"))
    span = Span(
        trace=context["trace_id"].removeprefix("0x"),
        id=context["span_id"].removeprefix("0x"),
        parent=(raw.get("parent_id") or "").removeprefix("0x") or None,
        name=raw.get("name"),
        start=seconds(raw.get("start_time")),
        end=seconds(raw.get("end_time")),
        error=(status.get("description") or "error") if (status or raw).get("status_code") == "ERROR" else None,
    )
    events = [Event(event.get("name", ""), event.get("attributes") or {}) for event in raw.get("events") or []]
    return describe(span, object_in(raw["attributes"]), object_in(raw.get("resource")).get("attributes", {}), events)


def _hex(written: str) -> str:
    """Return an id in lower-case hexadecimal, whether it was written in that or in base64.

    >>> _hex("ziprJqtLsl8="), _hex("CE2A6B26AB4BB25F")
    ('ce2a6b26ab4bb25f', 'ce2a6b26ab4bb25f')
    """
    return base64.urlsafe_b64decode(written).hex() if written.endswith("=") else written.lower()


def _tags(tags: list[Document] | None) -> dict[str, Any]:
    return {tag["key"]: tag.get("value") for tag in tags or []}


def _attributes(pairs: list[Document] | None) -> dict[str, Any]:
    return {pair["key"]: _value(pair.get("value") or {}) for pair in pairs or []}


def _value(typed: Document) -> Any:
    for kind, value in typed.items():
        if kind in ("intValue", "int_value"):
            return int(value)
        if kind in ("arrayValue", "array_value"):
            return [_value(inner) for inner in value.get("values") or []]
        return _attributes(value.get("values")) if kind in ("kvlistValue", "kvlist_value") else value
    return None


FORMAT = Format(_recognises, _spans, requests)
