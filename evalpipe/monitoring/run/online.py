"""How served requests went: by system and stratum, and the candidate against the incumbent."""

from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass, field
from typing import Any

from evalpipe.errors import EvalpipeError, either
from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online import comparison
from evalpipe.monitoring.online.comparison import Change, Tallies
from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.metrics import metrics_of
from evalpipe.monitoring.online.periods import DAY_S, Calendar, Design, Pair, Period, date_of
from evalpipe.monitoring.online.split import split_of, split_warnings
from evalpipe.monitoring.online.tallies import tally
from evalpipe.monitoring.run import biases, request_metrics
from evalpipe.monitoring.run.online_traffic import Served, serve, timed_traffic
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.run import ingest
from evalpipe.wording import counted

_GRACE_DAYS = 2


@dataclass
class Online:
    parts: dict[str, Any] = field(default_factory=dict)
    """Its keys of `monitor --json`."""
    alarms: list[Alarm] = field(default_factory=list)
    warnings: list[Alarm] = field(default_factory=list)


def overall_changes(
    connection: Connection, workspace: Workspace, calendar: Calendar, pairs: Sequence[Pair], metric: str
) -> dict[Pair, tuple[float, float]]:
    """Each pair's change in a metric and its standard error, unless it is unknown or pending. It needs `timed_traffic`.

    It rests on the same requests as `monitor` would compare the two over.
    """
    if not pairs:
        return {}
    compared = {pair: calendar.compared(pair, workspace.config.monitor.window_days) for pair in pairs}
    served = serve(connection, workspace, calendar, [period for _, period in compared.values()], only=metric)
    return {
        pair: (one.change, one.error)
        for pair, (design, period) in compared.items()
        for one in _changes(connection, served, pair, design, period)[0]
        if one.change is not None and one.error is not None
    }


def run(workspace: Workspace) -> Online:
    settings, found = workspace.config.monitor, Online()
    with timed_traffic(workspace) as (connection, calendar):
        if not calendar.days:
            raise EvalpipeError("No logged request has a time that is past. See logs.fields.timestamp.")
        recent, pair = calendar.recent(settings.window_days), calendar.pair(settings)
        compared = pair and calendar.compared(pair, settings.window_days)
        served = serve(connection, workspace, calendar, [recent, *([compared[1]] if compared else [])])
        cells = tally(connection, recent, served.terms, by_stratum=served.by_stratum)
        logged, found.alarms, found.warnings = biases.run(connection, workspace, calendar, served)
        against = None
        if pair and compared:
            against = _compare(connection, workspace, calendar, served, pair, *compared, found)
        [(has_sessions,)] = connection.execute("select bool_or(has_session) from served").fetchall()
    logged["feedback"], shifted = biases.shift_in_inputs(workspace, pair, compared[1] if compared else None)
    found.warnings += [
        *shifted,
        *_gaps(workspace, calendar, pair, has_sessions),
        *_overdue_warnings(_overdue(workspace, calendar, served)),
    ]
    systems = dict.fromkeys(sorted({system for system, _ in recent.weights}, key=calendar.seniority))
    online = {
        **_dates(calendar, recent),
        "systems": [{"name": one, "requests": calendar.requests(one, recent.days[0] - 1)} for one in systems],
        "metrics": [{"name": one.name, "better": one.better, "guardrail": one.guardrail} for one in served.metrics],
        "unavailable": list(map(asdict, served.unavailable)),
        "cells": list(_cells(cells)),
        "comparison": against,
    }
    found.parts = {"online": online, "biases": logged}
    return found


def _compare(
    connection: Connection,
    workspace: Workspace,
    calendar: Calendar,
    served: Served,
    pair: Pair,
    design: Design,
    period: Period,
    found: Online,
) -> dict[str, Any]:
    changes, by_session = _changes(connection, served, pair, design, period)
    split = None if design == "before_and_after" else split_of(connection, pair, period, workspace.config.monitor.split)
    uneven = list(comparison.uneven_reporting(pair, by_session))
    in_doubt = pair.guessed or found.alarms or uneven or (split and split.is_off)
    lacking = {*_overdue(workspace, calendar, served), *(one.metric for one in served.unavailable if one.is_set)}
    unwatched = [one.name for one in metrics_of(workspace.config.monitor) if one.guardrail and one.name in lacking]
    outcome, why = comparison.outcome(changes, unwatched, sound=design == "together" and not in_doubt)
    # Once a candidate has been withdrawn, its losses call for nothing more.
    (found.alarms if calendar.is_serving(pair.candidate) else found.warnings).extend(comparison.losses(pair, changes))
    found.warnings += [*(split_warnings(pair, split) if split else ()), *uneven]
    about = {"candidate": pair.candidate, "incumbent": pair.incumbent, "design": design, **_dates(calendar, period)}
    return about | {
        "outcome": outcome,
        "why": why,
        "split": split and asdict(split),
        "changes": [*map(asdict, changes)],
    }


def _changes(
    connection: Connection, served: Served, pair: Pair, design: Design, period: Period
) -> tuple[list[Change], Tallies]:
    by_session, by_day = tally(connection, period, served.terms, by_stratum=served.by_stratum), None
    if design == "before_and_after":
        by_day = tally(connection, period, served.terms, by_stratum=served.by_stratum, unit="day")
    return comparison.changes(pair, served.metrics, by_session, by_day), by_session


def _dates(calendar: Calendar, period: Period) -> dict[str, str | None]:
    days = zip(("first_day", "last_day"), period.days, strict=True)
    return {name: date_of(day).isoformat() if calendar.timed else None for name, day in days}


def _cells(cells: Tallies) -> Iterator[dict[str, Any]]:
    for system, group in sorted(cells, key=lambda cell: (cell[1] != OVERALL, cell[1], cell[0])):
        for metric, one in cells[system, group].items():
            yield {
                "system": system,
                "group": group,
                "metric": metric,
                "value": one.measured and one.measured.value,
                "interval": one.measured and one.measured.interval,
                "requests": one.requests,
                "pending": one.pending,
                "unknown": one.unknown,
            }


def _gaps(workspace: Workspace, calendar: Calendar, pair: Pair | None, has_sessions: bool) -> Iterator[Alarm]:
    if pair and pair.guessed:
        said = f"{pair.incumbent} and {pair.candidate} began on one day, and {pair.candidate} is taken for the"
        yield Alarm("candidate", f"{said} candidate by its name alone. Set monitor.candidate.")
    if pair and not workspace.config.monitor.candidate and (others := calendar.serving_beside(pair)):
        said = f"Also serving: {either(others, 'and')}. Only {pair.candidate} is held to the guardrails."
        yield Alarm("uncompared", f"{said} To choose which is, set monitor.candidate.")
    if pair and not has_sessions:
        said = "The logs have no sessions, so each request counts as independent, and the intervals may be too narrow."
        yield Alarm("no_sessions", f"{said} Set logs.fields.session.")
    if untimed := ingest.stored(workspace).requests - sum(one.requests for one in calendar.days):
        yield Alarm("untimed", f"Left out: {counted(untimed, 'request')} with no timestamp, or one in the future.")


def _overdue(workspace: Workspace, calendar: Calendar, served: Served) -> list[str]:
    spans, began = request_metrics.spans(workspace), min(one.first for one in calendar.days)
    return [
        metric.name
        for metric in served.metrics
        for _, last in (spans[part] for part in metric.parts if part in spans)
        if calendar.newest - (last or began) > (metric.wait_days + _GRACE_DAYS) * DAY_S
    ]


def _overdue_warnings(overdue: Sequence[str]) -> Iterator[Alarm]:
    """Pending raises no alarm, so an export that has stopped, or whose ids match nothing, must not go unsaid."""
    if overdue:
        yield Alarm(
            "overdue",
            f"logs.join has nothing on {either(overdue)} for the requests of the last {_GRACE_DAYS} days that were "
            "due. See that it is still exported, with the logs' ids.",
        )
