"""How often a failure ends a session. What those people would have asked next is in no log, and so in no task set."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.figures import OVERALL
from evalpipe.monitoring.online.periods import FEWEST_SESSIONS, UNNAMED, Period
from evalpipe.monitoring.online.tallies import Term, tally
from evalpipe.stats import clustered
from evalpipe.store.engine import Connection, literal

_LEVEL = 0.01
_IDLE_S = 3600
"""A session that was active this near to the end of the logs may yet go on."""
_TERMS = (
    Term("failure", "rate", "is_last::int", counts="went_wrong"),
    Term("success", "rate", "is_last::int", counts="not went_wrong"),
)


@dataclass(frozen=True, slots=True)
class Abandonment:
    group: str
    failures: int
    after_failure: float
    """The share of failures that were the last request of their session."""
    after_success: float
    interval: tuple[float, float] | None
    """Of the difference between the two."""
    beyond_noise: bool

    @property
    def excess(self) -> float:
        return self.after_failure - self.after_success


def abandonment(
    connection: Connection, period: Period, newest: float, went_wrong: str, *, by_stratum: bool
) -> list[Abandonment]:
    """Of all systems together, in each group that has failures. `went_wrong` is SQL over `served`."""
    connection.execute(f"""
        create or replace temp table session_steps as
        select {literal(UNNAMED)}::systems as system, stratum, session, at_s, day,
               {went_wrong} as went_wrong, at_s = ended as is_last
        from served
        inner join (select session, max(at_s) as ended from served where has_session group by session) using (session)
        where at_s <= {newest - _IDLE_S}
    """)
    together = Period({(UNNAMED, day): 1.0 for _, day in period.weights})
    cells = tally(connection, together, _TERMS, by_stratum=by_stratum, table="session_steps")
    connection.execute("drop table session_steps")
    found = []
    for (_, group), own in sorted(cells.items(), key=lambda cell: (cell[0][1] != OVERALL, cell[0])):
        failure, success = own["failure"].measured, own["success"].measured
        if failure and success:
            sessions = min(failure.clusters, success.clusters)
            beyond_noise = sessions >= FEWEST_SESSIONS and clustered.rate_distance(success, failure) > (
                clustered.boundary(_LEVEL / len(cells), sessions, sessions - 1)
            )
            interval = clustered.difference_interval(success, failure)
            found.append(Abandonment(group, failure.requests, failure.value, success.value, interval, beyond_noise))
    return found


def abandonment_warnings(found: Sequence[Abandonment], tolerated: float) -> Iterator[Alarm]:
    """One, for the group where it is worst."""
    if high := [one for one in found if one.beyond_noise and one.excess > tolerated]:
        worst = max(high, key=lambda one: one.excess)
        group = None if worst.group == OVERALL else worst.group
        yield Alarm(
            "survivorship",
            f"{f'In {group}, a' if group else 'A'} session ends after {worst.after_failure:.0%} of failures and "
            f"{worst.after_success:.0%} of other requests, so the logs understate how much is asked there. Consider "
            "task_set.oversample.",
            group=group,
        )
