"""Measures the ways in which logged traffic differs from what people want. Each comes with its alarms or warnings."""

from typing import Any

from evalpipe.monitoring.online.periods import DAY_S, Calendar, Pair, Period
from evalpipe.monitoring.results import Abandonment, Alarm, Bias, Feedback, Unlogged
from evalpipe.monitoring.run.online_traffic import Served
from evalpipe.monitoring.shift import SampledInput, shift
from evalpipe.monitoring.survivorship import abandonment, abandonment_warnings
from evalpipe.monitoring.unlogged import unlogged, unlogged_alarms
from evalpipe.store.engine import Connection, connect
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run.sampled_inputs import texts_at
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.gateway import read_counts
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run import ingest

_SAMPLE = 600
_SHIFT_LEVEL = 0.001
"""The level is low because the test is made again each day."""


def survivorship(
    connection: Connection, workspace: Workspace, calendar: Calendar, served: Served
) -> tuple[Bias[Abandonment], list[Alarm]]:
    settings = workspace.config.monitor
    failures = [f"{served.columns[name]} = 1" for name in ("failed", "format_failure") if name in served.columns]
    if not (calendar.timed and served.has_sessions):
        return Bias("Set logs.fields.session and logs.fields.timestamp.", []), []
    if not failures:
        return Bias("Set logs.fields.error or monitor.format_failure.", []), []
    went_wrong, recent = f"({' or '.join(failures)}) is true", calendar.recent(settings.window_days)
    rows = abandonment(connection, recent, calendar.newest, went_wrong, by_stratum=served.by_stratum)
    if not rows:
        return Bias("No request has failed.", []), []
    return Bias(None, rows), list(abandonment_warnings(rows, settings.max_abandonment))


def missing_requests(workspace: Workspace, calendar: Calendar) -> tuple[Bias[Unlogged], list[Alarm]]:
    settings = workspace.config.monitor
    if settings.gateway_counts is None:
        return Bias("Set monitor.gateway_counts.", []), []
    if not calendar.timed:
        return Bias("Set logs.fields.timestamp.", []), []
    counts, today = read_counts(workspace, settings.gateway_counts), int(now().timestamp() // DAY_S)
    rows = unlogged(counts, calendar, settings.window_days, today)
    if not rows:
        return Bias("monitor.gateway_counts has no whole day of the window.", []), []
    return Bias(None, rows), list(unlogged_alarms(rows, settings.max_missing))


def input_shift(workspace: Workspace, pair: Pair | None, period: Period | None) -> tuple[Bias[Feedback], list[Alarm]]:
    """Test whether people ask the candidate other things than the incumbent, which means that it shapes its traffic."""
    if not (pair and period):
        return Bias("It takes two systems to compare.", []), []
    sides = [_sample(workspace, system, period) for system in (pair.incumbent, pair.candidate)]
    texts = texts_at(workspace, {request_id: Location(*place) for side in sides for request_id, _, *place in side})
    before, after = (
        [SampledInput(texts[request_id], session) for request_id, session, *_ in side if request_id in texts]
        for side in sides
    )
    if (change := shift(before, after)) is None:
        return Bias("The logs hold too few sessions of one of the two systems.", []), []
    shifted = change.exceeds(workspace.config.monitor.max_input_shift, _SHIFT_LEVEL)
    row = Feedback(pair.incumbent, pair.candidate, change.share, change.interval, shifted, change.risen, change.fallen)
    message = (
        f"At least {change.share:.0%} of the inputs under {pair.candidate} are unlike those under {pair.incumbent}. "
        "People may be adapting to it, so a task set drawn from the one's traffic may not stand for the other's."
    )
    return Bias(None, [row]), [Alarm("feedback", message)] if shifted else []


def _sample(workspace: Workspace, system: str, period: Period) -> list[tuple[Any, ...]]:
    """Each request is drawn with its day's weight, so that both samples have the same mix of days."""
    weights = {day: weight for (name, day), weight in period.weights.items() if name == system}
    files = [shown(workspace, path) for path in matching_files(workspace, LogMapping.of(workspace).logs.path)]
    with connect() as connection:
        return connection.execute(
            f"""
            select request_id, session_digest, file, line, input_digest
            from ({ingest.traffic_relation(workspace)})
            inner join (select unnest($days::int[]) as day, unnest($weights::double[]) as weight)
                on day = floor(coalesce(epoch("timestamp"), 0) / {DAY_S})::int
            where system = $system and file in (select unnest($files::varchar[]))
            order by hash(request_id) / weight limit {_SAMPLE}
            """,
            {"days": list(weights), "weights": list(weights.values()), "system": system, "files": files},
        ).fetchall()
