"""Measures how often a failure ends a session. What those people would have asked next is in no log or task set."""

from collections.abc import Iterator, Sequence

from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.periods import FEWEST_SESSIONS, UNNAMED, Period
from evalpipe.monitoring.online.summaries import Term, summarise
from evalpipe.monitoring.results import Abandonment, Alarm
from evalpipe.stats import clustered
from evalpipe.store.engine import Connection, literal

_LEVEL = 0.01
_IDLE_S = 3600
"""A session that was active this near to the end of the logs may yet go on."""
_TERMS = (
    Term("failure", "rate", "is_last::int", counts="went_wrong"),
    Term("success", "rate", "is_last::int", counts="not went_wrong"),
)


def abandonment(
    connection: Connection, period: Period, newest: float, went_wrong: str, *, by_stratum: bool
) -> list[Abandonment]:
    """Measure abandonment over all systems, in each group that has failures. `went_wrong` is SQL over `served`."""
    connection.execute(f"""
        create or replace temp table session_steps as
        select {literal(UNNAMED)}::systems as system, stratum, session, at_s, day,
               {went_wrong} as went_wrong, at_s = ended as is_last
        from served
        inner join (select session, max(at_s) as ended from served where has_session group by session) using (session)
        where at_s <= {newest - _IDLE_S}
    """)
    together = Period({(UNNAMED, day): 1.0 for _, day in period.weights})
    cells = summarise(connection, together, _TERMS, by_stratum=by_stratum, table="session_steps")
    connection.execute("drop table session_steps")
    rows = []
    for (_, group), summaries in sorted(cells.items(), key=lambda cell: (cell[0][1] != OVERALL, cell[0])):
        failure, success = summaries["failure"].measured, summaries["success"].measured
        if failure and success:
            sessions = min(failure.clusters, success.clusters)
            beyond_noise = sessions >= FEWEST_SESSIONS and clustered.rate_distance(success, failure) > (
                clustered.boundary(_LEVEL / len(cells), sessions, sessions - 1)
            )
            interval = clustered.difference_interval(success, failure)
            rows.append(Abandonment(group, failure.requests, failure.value, success.value, interval, beyond_noise))
    return rows


def abandonment_warnings(rows: Sequence[Abandonment], tolerated: float) -> Iterator[Alarm]:
    """Warn at most once, for the group where abandonment is worst."""
    if high := [row for row in rows if row.beyond_noise and row.excess > tolerated]:
        worst = max(high, key=lambda row: row.excess)
        group = None if worst.group == OVERALL else worst.group
        yield Alarm(
            "survivorship",
            f"{f'In {group}, a' if group else 'A'} session ends after {worst.after_failure:.0%} of failures and "
            f"{worst.after_success:.0%} of other requests, so the logs understate how much is asked there. Consider "
            "task_set.oversample.",
            group=group,
        )
