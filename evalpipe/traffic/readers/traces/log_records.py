"""Turns messages that were sent as OpenTelemetry log records into the model calls that they describe.

A record names its span, which may lie in another file or in none. So it travels as a part of that span until the
trace is whole.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from evalpipe.conversations.json_text import as_text
from evalpipe.conversations.messages import Unreadable
from evalpipe.identity import digest
from evalpipe.traffic.readers.traces.conventions import CHOICE, DETAILS, MESSAGE_EVENTS, Event, describe
from evalpipe.traffic.readers.traces.span import Span
from evalpipe.traffic.readers.traces.values import object_in


class Record(NamedTuple):
    trace: str
    span: str
    time: float | None
    name: str
    body: Any
    attributes: dict[str, Any]
    shared: dict[str, Any]
    """The attributes of the process."""


def as_parts(records: Iterable[Record]) -> Iterator[Span]:
    """Yield a part for each record of one document that holds messages."""
    repeats = Counter[str]()
    for record in records:
        name = record.name or record.attributes.get("event.name")
        name = "gen_ai.system.message" if name == "gen_ai.developer.message" else name
        if name not in MESSAGE_EVENTS and name not in (CHOICE, DETAILS):
            continue
        # A record has no id. Exported twice it is one record, but a prompt may hold one message twice.
        content = digest(record.trace, record.span, record.time, name, as_text([record.body, record.attributes]))
        repeats[content] += 1
        trace = record.trace if record.trace.strip("0") else content if name == DETAILS else None
        yield Span(trace, f"{content} {repeats[content]}", record.span, record=record._replace(name=name))


def requests(spans: list[Span]) -> Iterator[tuple[str | None, list[Span]]]:
    """Yield the trace's one request, with a span for each model call in place of the records."""
    trace, parts = spans[0].trace, {span.id: span.record for span in spans if span.record}
    if not parts:
        yield trace, spans
        return
    if trace is None:
        raise Unreadable(
            "its log records have no trace id, so nothing ties their messages to one request. "
            "Set a tracer provider in the application"
        )
    by_span: dict[str, list[Record]] = defaultdict(list)
    for record in sorted(parts.values(), key=lambda record: record.time or 0):
        by_span[record.span].append(record)
    logged = {span.id: span for span in spans if not span.record}
    calls = [call for name, records in by_span.items() for call in _calls(trace, logged.get(name), records)]
    yield trace, [*(span for span in spans if not span.record), *calls]


def _calls(trace: str, outer: Span | None, records: list[Record]) -> Iterator[Span]:
    """Yield the calls inside one span, of which there are several if the calls have no spans of their own."""
    is_call = outer is not None and outer.kind == "model"
    if outer and is_call and outer.input is not None and outer.output is not None:
        return
    # A library that is between two conventions may say everything in both.
    groups = [[record] for record in records if record.name == DETAILS]
    for record in [] if groups else records:
        if not groups or (groups[-1][-1].name == CHOICE and record.name != CHOICE):
            groups.append([])
        groups[-1].append(record)
    for number, group in enumerate(groups):
        call = Span(trace, f"{group[0].span} {number:06}", group[0].span, start=group[0].time)
        describe(call, group[0].attributes if group[0].name != DETAILS else {}, group[0].shared, [*map(_event, group)])
        call.kind = call.kind or "model"
        if outer:
            # A record's time need not lie inside its span's, and must not change the latency.
            alone = is_call and len(groups) == 1
            call.start = outer.start if alone or not call.start else min(call.start, outer.end or call.start)
            call.end = outer.end
        if outer and is_call:
            call.input, call.output = call.input or outer.input, call.output or outer.output
            call.model = call.model or outer.model
        yield call


def _event(record: Record) -> Event:
    body = object_in(record.body)
    if record.name == DETAILS:
        return Event(DETAILS, body | record.attributes)
    return Event(record.name, body or ({"content": record.body} if record.body else record.attributes))
