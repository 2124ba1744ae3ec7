"""The numbers that `monitor` asks of each request, and the columns that they are taken from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

from evalpipe.config.monitor import Monitor
from evalpipe.config.project import Project
from evalpipe.store.engine import Connection
from evalpipe.traffic.fields import Field, parse_field
from evalpipe.traffic.joining import Join

FLAGS = ("accepted", "retried", "escalated", "resolved", "safety_violation", "format_failure")
EDIT_DISTANCE = "edit_distance"
OWN = "own."
"""The name of a measure that the user defined begins with this."""
Span = tuple[float | None, float | None]
"""The times, in epoch seconds, of the first and the last request for which a measure's joined columns have a value."""


@dataclass(frozen=True, slots=True)
class Measure:
    """One number for each request."""

    name: str
    kind: Literal["flag", "number", "text"]
    sql: str
    role: str


def measures_of(settings: Monitor) -> list[Measure]:
    flags = [Measure(name, "flag", sql, f"monitor.{name}") for name in FLAGS if (sql := getattr(settings, name))]
    sent = [Measure(EDIT_DISTANCE, "text", settings.sent, "monitor.sent")] if settings.sent else []
    custom = [
        Measure(OWN + name, "number", metric.sql, f"monitor.metrics.{name}")
        for name, metric in settings.metrics.items()
    ]
    return [*flags, *sent, *custom]


def late_columns(connection: Connection, project: Project, measures: Sequence[Measure]) -> list[frozenset[str]]:
    """Return for each measure the columns that it may take from `logs.join`."""
    fields, join = measure_fields(connection, measures), Join.of(project)
    return [field.joined for field in (join.offered_to(fields) if join else fields).values()]


def measure_fields(connection: Connection, measures: Sequence[Measure]) -> dict[str, Field]:
    fields = (parse_field(connection, measure.sql, measure.role) for measure in measures)
    # A plain column is taken as written, which is right for text and wrong for a spreadsheet's 1.234,5.
    return {
        f"measure_{at}": replace(field, plain=field.plain and measure.kind == "text")
        for at, (measure, field) in enumerate(zip(measures, fields, strict=True))
    }
