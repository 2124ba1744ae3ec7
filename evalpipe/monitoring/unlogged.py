"""Requests that a gateway counted and the logs lack. They are seldom a fair sample: a crash writes no log line."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date

from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.periods import DAY_S, Calendar, date_of
from evalpipe.traffic.gateway import Counted

_NOTICEABLE = 10
"""Requests. Two clocks put a few on either side of midnight."""


@dataclass(frozen=True, slots=True)
class Unlogged:
    system: str | None
    """None for all of them."""
    days: int
    counted: int
    logged: int
    share: float
    worst_day: date
    worst_share: float


def unlogged(counts: Sequence[Counted], calendar: Calendar, window_days: int, today: int) -> list[Unlogged]:
    """Over the whole days that the gateway has counted, in the window and since. Logs that have stopped are missing."""
    began = min(one.first for one in calendar.days)
    # Logs that begin after the day's first hour have only a part of it.
    first = max((began + DAY_S - 3600) // DAY_S, calendar.newest // DAY_S - window_days + 1)
    counted: dict[str | None, Counter[int]] = {}
    for one in (one for one in counts if first <= one.day < today and one.requests):
        # A system that the logs do not name is not named here either, as the gateway's text is not screened.
        for system in {None, one.system if one.system in calendar.by_system else None}:
            counted.setdefault(system, Counter())[one.day] += one.requests
    found = []
    for system, by_day in sorted(counted.items(), key=lambda entry: entry[0] or ""):
        logged: Counter[int] = Counter()
        for day in (day for day in calendar.days if system in (None, day.system) and day.day in by_day):
            logged[day.day] += day.requests
        worst = max(by_day, key=lambda day: by_day[day] - logged[day])
        share, worst_share = 1 - logged.total() / by_day.total(), 1 - logged[worst] / by_day[worst]
        found.append(Unlogged(system, len(by_day), by_day.total(), logged.total(), share, date_of(worst), worst_share))
    return found


def unlogged_alarms(found: Sequence[Unlogged], tolerated: float) -> Iterator[Alarm]:
    if high := [one for one in found if one.share > tolerated and one.counted - one.logged >= _NOTICEABLE]:
        one = max(high, key=lambda one: one.share)
        yield Alarm(
            "missing_logs",
            f"The logs lack {one.share:.1%} of the {one.counted:,} requests that the gateway counted"
            f"{f' for {one.system}' if one.system else ''}, and {one.worst_share:.0%} of those on {one.worst_day}. "
            "Every figure here leaves them out. See where they are dropped, logs.where included.",
        )
