"""Measures the ways in which logged traffic differs from what people want. Each comes with its alarms or warnings."""

from evalpipe.monitoring.online.periods import DAY_S, Calendar, Pair, Period
from evalpipe.monitoring.results import Abandonment, Alarm, Bias, Feedback, Unlogged
from evalpipe.monitoring.run import feedback
from evalpipe.monitoring.run.online_traffic import Served
from evalpipe.monitoring.survivorship import abandonment, abandonment_warnings
from evalpipe.monitoring.unlogged import unlogged, unlogged_alarms
from evalpipe.store.engine import Connection
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.gateway import read_counts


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
    if not (pair and period):
        return Bias("It takes two systems to compare.", []), []
    measured = feedback.measure(workspace, pair, period)
    if measured is None:
        return Bias("The logs hold too few sessions of one of the two systems.", []), []
    message = (
        f"At least {measured.share:.0%} of the inputs under {pair.candidate} are unlike those under {pair.incumbent}. "
        "People may be adapting to it, so a task set drawn from the one's traffic may not stand for the other's."
    )
    return Bias(None, [measured]), [Alarm("feedback", message)] if measured.shifted else []
