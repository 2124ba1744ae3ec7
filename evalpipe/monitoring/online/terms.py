"""Decides which requests a metric counts. One whose outcome has not had time to arrive is pending.

Good news and bad news do not arrive equally fast, so age alone makes a request count. Age is measured to the last
request that the joined files speak of, and not to today: an export that has stopped must not turn the rest negative.
"""

from collections.abc import Mapping, Sequence

from evalpipe.monitoring.online.metrics import Metric
from evalpipe.monitoring.online.periods import DAY_S
from evalpipe.monitoring.online.summaries import Term
from evalpipe.monitoring.results import UnavailableMetric
from evalpipe.store.engine import Connection
from evalpipe.traffic.measures import Span


def terms_of(
    connection: Connection,
    metrics: Sequence[Metric],
    columns: Mapping[str, str],
    spans: Mapping[str, Span],
    *,
    timed: bool,
) -> tuple[list[Term], list[UnavailableMetric]]:
    """Write each metric as SQL, or say why it is unavailable. `columns` maps each part to its column of `served`."""
    extent = "select count(*) - count({0}), min({0}) from served"
    extents = {part: connection.execute(extent.format(column)).fetchall()[0] for part, column in columns.items()}
    terms, unavailable = [], []
    for metric in metrics:
        if reason := _why_not(metric, extents, spans, timed):
            unavailable.append(UnavailableMetric(metric.name, reason, extents.keys() >= set(metric.parts)))
            continue
        y, *per = (columns[part] for part in metric.parts)
        # Metrics that count the same requests have the same SQL, and DuckDB sums it once.
        known = [f"{columns[part]} is not null" for part in metric.parts if extents[part][0]]
        counts, pending = " and ".join(known) or "true", "false"
        for first, last in (spans[part] for part in metric.parts if part in spans):
            if last is None:
                counts, pending = "false", "true"
            elif timed:
                pending = f"at_s > {last - metric.wait_days * DAY_S}"
                # Before the export began, that a request has no row says nothing.
                counts += f" and not {pending} and day >= {int((first or 0) // DAY_S)}"
        terms.append(Term(metric.name, metric.kind, y, per[0] if per else "1", counts, pending))
    return terms, unavailable


def _why_not(
    metric: Metric, extents: Mapping[str, Sequence[float]], spans: Mapping[str, Span], timed: bool
) -> str | None:
    late = [part for part in metric.parts if part in spans]
    if any(part not in extents for part in metric.parts):
        return f"Set {metric.needs}."
    awaited = [part for part in late if spans[part][1] is None]
    if any(extents[part][1] is None and part not in awaited for part in metric.parts):
        return f"No request has a value for it. See {metric.needs}."
    if late and metric.wait_days and not timed:
        return "With no time for a request, none is known to be old enough. Set logs.fields.timestamp, or wait_days: 0."
    unknown, least = extents[metric.per or metric.of]
    if late and unknown and least == 1:
        return (
            "It is true wherever it is known, and unknown for a request with no row in logs.join. If no row means "
            f"false, write coalesce(..., false) in {metric.needs.split()[0]}."
        )
    return None
