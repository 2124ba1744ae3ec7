"""Measures how served requests went, by system and stratum, and compares the candidate with the incumbent."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalpipe.errors import EvalpipeError, either
from evalpipe.monitoring.online import comparison
from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.metrics import metrics_of
from evalpipe.monitoring.online.periods import DAY_S, Calendar, Pair, Period
from evalpipe.monitoring.online.split import is_off, split_of, split_warnings
from evalpipe.monitoring.online.summaries import Summaries, summarise
from evalpipe.monitoring.results import (
    Alarm,
    Biases,
    Change,
    MetricCell,
    MetricDescription,
    OnlineComparison,
    OnlineMetrics,
    ServingSystem,
)
from evalpipe.monitoring.run import biases, request_metrics
from evalpipe.monitoring.run.online_traffic import Served, serve, timed_traffic
from evalpipe.stats.surrogacy import Measured
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.run import ingest
from evalpipe.wording import counted

_GRACE_DAYS = 2


@dataclass(frozen=True, slots=True)
class OnlineResult:
    online: OnlineMetrics
    biases: Biases
    alarms: list[Alarm]
    warnings: list[Alarm]


def run(workspace: Workspace) -> OnlineResult:
    settings = workspace.config.monitor
    with timed_traffic(workspace) as (connection, calendar):
        if not calendar.days:
            raise EvalpipeError("No logged request has a time that is past. See logs.fields.timestamp.")
        recent, pair = calendar.recent(settings.window_days), calendar.pair(settings)
        period = calendar.compared(pair, settings.window_days) if pair else None
        served = serve(connection, workspace, calendar, [recent, period] if period else [recent])
        summaries = summarise(connection, recent, served.terms, by_stratum=served.by_stratum)
        survivorship, warnings = biases.survivorship(connection, workspace, calendar, served)
        missing, alarms = biases.missing_requests(workspace, calendar)
        compared = None
        if pair and period:
            compared, doubts = _compare(connection, workspace, calendar, served, pair, period, logs_whole=not alarms)
            # Once a candidate has been withdrawn, its losses call for nothing more.
            (alarms if calendar.is_serving(pair.candidate) else warnings).extend(
                comparison.losses(pair, compared.changes)
            )
            warnings += doubts
    feedback, feedback_warnings = biases.input_shift(workspace, pair, period)
    warnings += [*feedback_warnings, *_gaps(workspace, calendar, served, pair)]
    systems = sorted({system for system, _ in recent.weights}, key=calendar.seniority)
    online = OnlineMetrics(
        *calendar.dates(recent),
        systems=[ServingSystem(name, calendar.requests(name, recent.days[0] - 1)) for name in systems],
        metrics=[MetricDescription(metric.name, metric.better, metric.guardrail) for metric in served.metrics],
        unavailable=served.unavailable,
        cells=list(_cells(summaries)),
        comparison=compared,
    )
    return OnlineResult(online, Biases(survivorship, missing, feedback), alarms, warnings)


def overall_gains(
    connection: Connection, workspace: Workspace, calendar: Calendar, pairs: Sequence[Pair], metric: str
) -> dict[Pair, Measured]:
    """Return each pair's change in a metric, with a gain positive, unless the change is unknown or pending.

    The connection must come from `timed_traffic`. Each pair is compared over the same requests as in `run`.
    """
    if not pairs:
        return {}
    periods = {pair: calendar.compared(pair, workspace.config.monitor.window_days) for pair in pairs}
    served = serve(connection, workspace, calendar, list(periods.values()), only=metric)
    sign = -1 if any(available.better == "lower" for available in served.metrics) else 1
    return {
        pair: Measured(sign * overall.change, overall.error)
        for pair, period in periods.items()
        for overall in _changes(connection, served, pair, period)[0]
        if overall.change is not None and overall.error is not None
    }


def _compare(
    connection: Connection,
    workspace: Workspace,
    calendar: Calendar,
    served: Served,
    pair: Pair,
    period: Period,
    *,
    logs_whole: bool,
) -> tuple[OnlineComparison, list[Alarm]]:
    """Return the comparison, and the warnings that cast doubt on it."""
    settings, design = workspace.config.monitor, period.design
    changes, by_session = _changes(connection, served, pair, period)
    split = None if design == "before_and_after" else split_of(connection, pair, period, settings.split)
    uneven = list(comparison.uneven_reporting(pair, by_session))
    in_doubt = pair.guessed or not logs_whole or uneven or (split and is_off(split))
    lacking = {*_overdue(workspace, calendar, served), *(gap.metric for gap in served.unavailable if gap.is_set)}
    unmeasured = [metric.name for metric in metrics_of(settings) if metric.guardrail and metric.name in lacking]
    outcome, why = comparison.outcome(changes, unmeasured, sound=design == "together" and not in_doubt)
    result = OnlineComparison(
        pair.candidate, pair.incumbent, design, *calendar.dates(period), outcome, why, split, changes
    )
    return result, [*(split_warnings(pair, split) if split else ()), *uneven]


def _changes(connection: Connection, served: Served, pair: Pair, period: Period) -> tuple[list[Change], Summaries]:
    by_session, by_day = summarise(connection, period, served.terms, by_stratum=served.by_stratum), None
    if period.design == "before_and_after":
        by_day = summarise(connection, period, served.terms, by_stratum=served.by_stratum, unit="day")
    return comparison.changes(pair, served.metrics, by_session, by_day), by_session


def _cells(summaries: Summaries) -> Iterator[MetricCell]:
    for system, group in sorted(summaries, key=lambda cell: (cell[1] != OVERALL, cell[1], cell[0])):
        for metric, summary in summaries[system, group].items():
            value, interval = (summary.measured.value, summary.measured.interval) if summary.measured else (None, None)
            yield MetricCell(system, group, metric, value, interval, summary.requests, summary.pending, summary.unknown)


def _gaps(workspace: Workspace, calendar: Calendar, served: Served, pair: Pair | None) -> Iterator[Alarm]:
    """Warn of what the logs or the settings leave out."""
    if pair and pair.guessed:
        yield Alarm(
            "candidate",
            f"{pair.incumbent} and {pair.candidate} began on one day, and {pair.candidate} is taken for the candidate "
            "by its name alone. Set monitor.candidate.",
        )
    if pair and not workspace.config.monitor.candidate and (others := calendar.serving_beside(pair)):
        yield Alarm(
            "uncompared",
            f"Also serving: {either(others, 'and')}. Only {pair.candidate} is held to the guardrails. To choose which "
            "is, set monitor.candidate.",
        )
    if pair and not served.has_sessions:
        yield Alarm(
            "no_sessions",
            "The logs have no sessions, so each request counts as independent, and the intervals may be too narrow. "
            "Set logs.fields.session.",
        )
    if untimed := ingest.stored(workspace).requests - sum(day.requests for day in calendar.days):
        yield Alarm("untimed", f"Left out: {counted(untimed, 'request')} with no timestamp, or one in the future.")
    # A pending outcome raises no alarm, so an export that has stopped, or whose ids match nothing, needs a warning.
    if overdue := _overdue(workspace, calendar, served):
        yield Alarm(
            "overdue",
            f"logs.join has nothing on {either(overdue)} for the requests of the last {_GRACE_DAYS} days that were "
            "due. See that it is still exported, with the logs' ids.",
        )


def _overdue(workspace: Workspace, calendar: Calendar, served: Served) -> list[str]:
    spans, began = request_metrics.spans(workspace), min(day.first for day in calendar.days)
    return [
        metric.name
        for metric in served.metrics
        for _, last in (spans[part] for part in metric.parts if part in spans)
        if calendar.newest - (last or began) > (metric.wait_days + _GRACE_DAYS) * DAY_S
    ]
