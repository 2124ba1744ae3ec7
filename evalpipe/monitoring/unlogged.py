"""Counts the requests that a gateway saw and the logs lack. They are seldom a fair sample: a crash logs nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence

from evalpipe.monitoring.online.periods import DAY_S, Calendar, date_of
from evalpipe.monitoring.results import Alarm, Unlogged
from evalpipe.traffic.gateway import Counted

_NOTICEABLE = 10
"""Fewer missing requests than this raise no alarm, as two clocks put a few on either side of midnight."""


def unlogged(counts: Sequence[Counted], calendar: Calendar, window_days: int, today: int) -> list[Unlogged]:
    """Compare the counts on each whole day in the window and since. Logs that have stopped count as missing."""
    began = min(day.first for day in calendar.days)
    # Logs that begin after the day's first hour have only a part of it.
    first = max((began + DAY_S - 3600) // DAY_S, calendar.newest // DAY_S - window_days + 1)
    counted: dict[str | None, Counter[int]] = {}
    for count in (count for count in counts if first <= count.day < today and count.requests):
        # A system that the logs do not name is not named here either, as the gateway's text is not screened.
        for system in {None, count.system if count.system in calendar.by_system else None}:
            counted.setdefault(system, Counter())[count.day] += count.requests
    rows = []
    for system, by_day in sorted(counted.items(), key=lambda entry: entry[0] or ""):
        logged: Counter[int] = Counter()
        for day in (day for day in calendar.days if system in (None, day.system) and day.day in by_day):
            logged[day.day] += day.requests
        worst = max(by_day, key=lambda day: by_day[day] - logged[day])
        share, worst_share = 1 - logged.total() / by_day.total(), 1 - logged[worst] / by_day[worst]
        rows.append(Unlogged(system, len(by_day), by_day.total(), logged.total(), share, date_of(worst), worst_share))
    return rows


def unlogged_alarms(rows: Sequence[Unlogged], tolerated: float) -> Iterator[Alarm]:
    if high := [row for row in rows if row.share > tolerated and row.counted - row.logged >= _NOTICEABLE]:
        worst = max(high, key=lambda row: row.share)
        yield Alarm(
            "missing_logs",
            f"The logs lack {worst.share:.1%} of the {worst.counted:,} requests that the gateway counted"
            f"{f' for {worst.system}' if worst.system else ''}, and {worst.worst_share:.0%} of those on "
            f"{worst.worst_day}. Every figure here leaves them out. See where they are dropped, logs.where included.",
        )
