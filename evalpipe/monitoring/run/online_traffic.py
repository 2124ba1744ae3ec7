"""Joins `traffic` and its measures into one thin table, `served`, which the online metrics are taken from."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

from evalpipe.monitoring.online.metrics import Metric, metrics_of
from evalpipe.monitoring.online.periods import DAY_S, UNNAMED, Calendar, Day, Period
from evalpipe.monitoring.online.summaries import Term
from evalpipe.monitoring.online.terms import terms_of
from evalpipe.monitoring.results import UnavailableMetric
from evalpipe.monitoring.run import request_metrics
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.population import attribute_value, length_band
from evalpipe.tasksets.run import set_topics, task_sets
from evalpipe.tasksets.strata import OTHER
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.measures import measures_of

_MEMORY = "1100MB"
_MOST_STRATA = 200


@dataclass(frozen=True)
class Served:
    terms: list[Term]
    unavailable: list[UnavailableMetric]
    metrics: list[Metric]
    """The metrics that are available."""
    columns: Mapping[str, str]
    by_stratum: bool
    has_sessions: bool


@contextmanager
def timed_traffic(workspace: Workspace) -> Iterator[tuple[Connection, Calendar]]:
    """Open a connection with the view `timed`. If any request has a time, those with none are left out."""
    with connect() as connection:
        connection.execute(f"set memory_limit = '{_MEMORY}'; set preserve_insertion_order = false")
        traffic = set_topics.traffic_relation(workspace, task_sets.newest_topics(workspace))
        connection.execute(f"create temp view traffic as {traffic}")
        has_times = connection.execute('from traffic where "timestamp" is not null limit 1').fetchall()
        connection.execute(f"""
            create temp view timed as
            select * replace (coalesce(system, {literal(UNNAMED)}) as system),
                   {'epoch("timestamp")' if has_times else "0::double"} as at_s, floor(at_s / {DAY_S})::int as day
            from traffic where at_s <= epoch(now()) + {DAY_S}
        """)
        days = "select system, day, count(*), min(at_s), max(at_s) from timed group by system, day"
        yield connection, Calendar(Day(*row) for row in connection.execute(days).fetchall())


def serve(
    connection: Connection, workspace: Workspace, calendar: Calendar, periods: Sequence[Period], only: str | None = None
) -> Served:
    """Make `served` from the requests of these periods. With `only`, for that one metric and with no strata."""
    systems = sorted({system for period in periods for system, _ in period.weights} | {UNNAMED})
    first, last = min(period.days[0] for period in periods), max(period.days[1] for period in periods)
    named = ", ".join(map(literal, systems))
    connection.execute(f"create type systems as enum ({named})")
    connection.execute(
        f"create temp view wanted as from timed where day between {first} and {last} and system in ({named})"
    )
    stratum = None if only else _stratum(connection, workspace)
    measures = measures_of(workspace.config.monitor)
    columns = {measure.name: f"measure_{at}" for at, measure in enumerate(measures)}
    types = {measure.name: "tinyint" if measure.kind == "flag" else "double" for measure in measures}
    numbers = "".join(f", {request_metrics.value_of(name)}::{kind} as {columns[name]}" for name, kind in types.items())
    # Joined on a 64-bit hash, ten million ids take a fraction of the memory that their text would.
    measured = f"select hash(request_id) as id {numbers} from ({request_metrics.current(workspace)}) as request_metrics"
    connection.execute(f"""
        create temp table served as
        select * exclude (id)
        from (
            select hash(request_id) as id, system::systems as system, {stratum or "null"} as stratum, at_s, day,
                   coalesce(session_digest, (id >> 1)::bigint) as session, session_digest is not null as has_session,
                   failed::tinyint as failed, latency_ms, cost_usd
            from wanted
        ) {f"left join ({measured}) using (id)" if measures else ""}
    """)
    columns |= {name: name for name in _logged(connection, workspace)}
    metrics = [metric for metric in metrics_of(workspace.config.monitor) if only in (None, metric.name)]
    spans = request_metrics.spans(workspace)
    terms, unavailable = terms_of(connection, metrics, columns, spans, timed=calendar.timed)
    available = [metric for metric in metrics if metric.name in {term.name for term in terms}]
    has_sessions = bool(connection.execute("from served where has_session limit 1").fetchall())
    return Served(terms, unavailable, available, columns, stratum is not None, has_sessions)


def _logged(connection: Connection, workspace: Workspace) -> list[str]:
    """List the columns of `traffic` that the logs give. With no `error` field, all requests would seem to succeed."""
    logs = LogMapping.of(workspace).logs
    [(latency, cost, failed)] = connection.execute(
        "select count(latency_ms), count(cost_usd), max(failed) from served"
    ).fetchall()
    known = {
        "latency_ms": latency,
        "cost_usd": cost,
        "failed": failed or "error" in logs.fields or logs.format != "table",
    }
    return [name for name, is_known in known.items() if is_known]


def _stratum(connection: Connection, workspace: Workspace) -> str | None:
    """Return SQL for a request's stratum, without `failed` and the outcome: a system must not pick its stratum."""
    attributes, parts = LogMapping.of(workspace).attributes, []
    for name in workspace.config.task_set.strata:
        if name in attributes or name == "input_length":
            value = attribute_value(name) if name in attributes else length_band(_length_cuts(connection, workspace))
            parts.append(f"{literal(f'{name}=')} || ({value})")
    if not parts:
        return None
    name = " || ',' || ".join(parts)
    largest = f"select {name} from wanted group by 1 order by count(*) desc, 1 limit {_MOST_STRATA}"
    names = [OTHER, *(stratum for (stratum,) in connection.execute(largest).fetchall())]
    connection.execute(f"create type stratum_names as enum ({', '.join(map(literal, names))})")
    return f"coalesce(try_cast({name} as stratum_names), '{OTHER}'::stratum_names)"


def _length_cuts(connection: Connection, workspace: Workspace) -> Sequence[int]:
    frozen = task_sets.as_stored(workspace).about.length_cuts if task_sets.versions(workspace) else None
    thirds = "select quantile_disc(input_chars, [1 / 3, 2 / 3]) from wanted"
    return list(frozen or connection.execute(thirds).fetchall()[0][0])
