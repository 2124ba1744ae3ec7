"""The ways in which logged traffic differs from what people want, where they can be measured."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.periods import DAY_S, Calendar, Pair, Period
from evalpipe.monitoring.run import feedback
from evalpipe.monitoring.run.online_traffic import Served
from evalpipe.monitoring.survivorship import abandonment, abandonment_warnings
from evalpipe.monitoring.unlogged import unlogged, unlogged_alarms
from evalpipe.store.engine import Connection
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.gateway import read_counts

Part = tuple[dict[str, Any], list[Alarm]]


def run(
    connection: Connection, workspace: Workspace, calendar: Calendar, served: Served
) -> tuple[dict[str, Any], list[Alarm], list[Alarm]]:
    """The key `biases`, its alarms and its warnings. Each bias has `unavailable`: None, or why it is not measured."""
    survivorship, warnings = _survivorship(connection, workspace, calendar, served)
    missing, alarms = _missing(workspace, calendar)
    return {"survivorship": survivorship, "missing": missing}, alarms, warnings


def shift_in_inputs(workspace: Workspace, pair: Pair | None, period: Period | None) -> Part:
    """The key `feedback`, and its warnings."""
    if not (pair and period):
        return _rows([], "It takes two systems to compare."), []
    found = list(filter(None, [feedback.measure(workspace, pair, period)]))
    too_few = "The logs hold too few sessions of one of the two systems."
    return _rows(found, too_few), [one.warning for one in found if one.shifted]


def _survivorship(connection: Connection, workspace: Workspace, calendar: Calendar, served: Served) -> Part:
    settings = workspace.config.monitor
    failures = [served.columns[name] for name in ("failed", "format_failure") if name in served.columns]
    if not (calendar.timed and connection.execute("from served where has_session limit 1").fetchall()):
        return _rows([], "Set logs.fields.session and logs.fields.timestamp."), []
    if not failures:
        return _rows([], "Set logs.fields.error or monitor.format_failure."), []
    went_wrong, recent = (
        f"({' or '.join(f'{one} = 1' for one in failures)}) is true",
        calendar.recent(settings.window_days),
    )
    found = abandonment(connection, recent, calendar.newest, went_wrong, by_stratum=served.by_stratum)
    return _rows(found, "No request has failed."), list(abandonment_warnings(found, settings.max_abandonment))


def _missing(workspace: Workspace, calendar: Calendar) -> Part:
    settings = workspace.config.monitor
    if settings.gateway_counts is None:
        return _rows([], "Set monitor.gateway_counts."), []
    if not calendar.timed:
        return _rows([], "Set logs.fields.timestamp."), []
    counts, today = read_counts(workspace, settings.gateway_counts), int(now().timestamp() // DAY_S)
    found = unlogged(counts, calendar, settings.window_days, today)
    no_day = "monitor.gateway_counts has no whole day of the window."
    return _rows(found, no_day), list(unlogged_alarms(found, settings.max_missing))


def _rows(found: Sequence[Any], why_none: str) -> dict[str, Any]:
    return {"unavailable": None if found else why_none, "rows": list(map(asdict, found))}
