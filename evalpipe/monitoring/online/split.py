"""Tests whether sessions were split between two systems as intended. If not, they may have served unlike people."""

import math
from collections.abc import Iterator

from evalpipe.monitoring.online.periods import Pair, Period
from evalpipe.monitoring.online.summaries import define_period
from evalpipe.monitoring.results import Alarm, Split
from evalpipe.stats.clustered import binomial_deviance, boundary
from evalpipe.store.engine import Connection, literal

_LEVEL = 0.005
_DAYS = 7
"""Only the last days are held to the intended split, since earlier ones may have been steps of a ramp."""
_MOST_SHARED = 0.05


def is_off(split: Split) -> bool:
    """Return whether the candidate's share differs from the intended one beyond noise."""
    if split.intended is None:
        return False
    distance = math.sqrt(binomial_deviance(split.share, split.intended, split.sessions))
    return distance > boundary(_LEVEL, split.sessions, math.inf)


def split_of(connection: Connection, pair: Pair, period: Period, intended: float | None) -> Split | None:
    define_period(connection, period)
    [(sessions, share, saw_both)] = connection.execute(f"""
        select count(*), avg(began::int), avg(saw_both::int)
        from (
            select arg_min(is_new, at_s) as began, bool_or(is_new) != bool_and(is_new) as saw_both
            from (select *, system = {literal(pair.candidate)} as is_new from in_period)
            where day > {period.days[1] - _DAYS} group by session
        )
    """).fetchall()
    return Split(sessions, share, intended, saw_both) if sessions else None


def split_warnings(pair: Pair, split: Split) -> Iterator[Alarm]:
    if is_off(split):
        yield Alarm(
            "split",
            f"{pair.candidate} got {split.share:.1%} of {split.sessions:,} sessions in their last {_DAYS} days "
            f"together, and monitor.split is {split.intended:.1%}. See how sessions are assigned, and whether some "
            "go unlogged.",
        )
    if split.saw_both > _MOST_SHARED:
        yield Alarm(
            "mixed_sessions",
            f"{split.saw_both:.0%} of sessions were served by both {pair.incumbent} and {pair.candidate}, which blurs "
            "the difference between them. Assign by session.",
        )
