"""Counts and samples recent traffic, and the traffic that a set was drawn from. Times are those in the logs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

import numpy as np
import pyarrow as pa

from evalpipe.monitoring.online.periods import DAY_S
from evalpipe.stats.mix import Mix
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.tasksets.strata import Values
from evalpipe.traffic.requests import Location

_ENOUGH_ALIKE = 1000
_FEWEST_SHARING = 5


@dataclass(frozen=True, slots=True)
class Combination:
    """One combination of logged values."""

    key: int
    values: Values
    then: int
    """Its requests in the set's window, at any time of the week."""
    now: int
    is_lone: bool
    """Whether a single session brought it into the set's window."""


@dataclass(frozen=True, slots=True)
class Sampled:
    request_id: str
    is_recent: bool
    part: int
    session: int
    weight: float
    location: Location


def recent_span(connection: Connection, drawn_until: datetime, days: float) -> tuple[datetime, datetime] | None:
    """Return the times of the first and last recent request in `traffic`, or None if none is newer than the set."""
    connection.execute("set variable window_s = ?", [days * DAY_S])
    newer = f"from traffic where \"timestamp\" > timestamptz '{drawn_until.isoformat()}'"
    recent = select("recent_requests").replace("from traffic", f"from ({newer})")
    [ends] = connection.execute(f'select epoch(min("timestamp")), max(newest_s) from ({recent})').fetchall()
    return None if ends[0] is None else (datetime.fromtimestamp(ends[0], UTC), datetime.fromtimestamp(ends[1], UTC))


class Periods:
    """Holds the set's window and the recent one over the view `traffic`. `values` is SQL for each logged value."""

    def __init__(
        self,
        connection: Connection,
        values: Sequence[str],
        then: tuple[datetime, datetime],
        now: tuple[datetime, datetime],
    ) -> None:
        self._connection = connection
        for name, moment in zip(("then_from", "then_to", "now_from", "now_to"), (*then, *now), strict=True):
            connection.execute(f"set variable {name} = timestamptz '{moment.isoformat()}'")
        listed = ", ".join(values)
        key = f"hash({listed or 0})"
        connection.execute(f"create temp view periods as select *, {key} as key from ({select('drift_requests')})")
        connection.execute(f"""
            create temp table counts as
            select key, is_recent, is_alike, [{", ".join(f"any_value({value})" for value in values)}] as combination,
                   count(*) as requests, min(session) as min_session, max(session) as max_session
            from periods group by key, is_recent, is_alike
        """)
        # A night or a weekend is not drift: part of a week is compared with the same part of the set's weeks, if those
        # hold enough requests.
        [(alike, recent)] = connection.execute(
            "select sum(requests * (is_alike and not is_recent)::int), sum(requests * is_recent::int) from counts"
        ).fetchall()
        self._alike = "is_alike" if 2 * alike >= min(recent, 2 * _ENOUGH_ALIKE) else "true"

    def combinations(self) -> list[Combination]:
        rows = self._connection.execute("""
            select key, combination,
                   sum(requests * (not is_recent)::int),
                   sum(requests * is_recent::int),
                   coalesce(min(min_session) filter (not is_recent) = max(max_session) filter (not is_recent), false)
            from counts group by all order by combination
        """).fetchall()
        return [Combination(key, tuple(values), *rest) for key, values, *rest in rows]

    def divide(self, parts: Mapping[int, int]) -> None:
        """Put each combination, by its key, into a numbered part."""
        table = pa.table({"key": pa.array(parts, pa.uint64()), "part": pa.array(parts.values(), pa.int32())})
        self._connection.register("parts", table)
        self._connection.execute(
            f"create temp view compared as from periods inner join parts using (key) where {self._alike}"
        )

    def mixes(self, parts: int) -> tuple[Mix, Mix]:
        """Return the mix of the set's window, and the recent mix."""
        sums = np.zeros((2, 3, parts))
        for is_recent, part, *part_sums in self._connection.execute(select("drift_sessions")).fetchall():
            sums[int(is_recent), :, part] = part_sums
        return Mix(*sums[0]), Mix(*sums[1])

    def sample(self, mixes: tuple[Mix, Mix], size: int) -> list[Sampled]:
        """Draw about `size` requests a period, and at most as many again for small parts. The last part gives none."""
        among = [part for part in range(len(mixes[0].requests) - 1) if all(mix.requests[part] for mix in mixes)]
        least = size / max(len(among), _FEWEST_SHARING)
        chances = [
            {"is_recent": bool(side), "part": part, "chance": max(size * mix.shares[part], least) / mix.requests[part]}
            for side, mix in enumerate(mixes)
            for part in among
        ]
        if not chances:
            return []
        self._connection.register("chances", pa.Table.from_pylist(chances))
        rows = self._connection.execute("""
            select request_id, is_recent, part, session, 1 / least(chance, 1), file, line, input_digest
            from compared inner join chances using (is_recent, part)
            where hash(request_id, 'drift') / 2 ** 64 < chance
            order by request_id
        """).fetchall()
        return [Sampled(row[0], row[1], row[2], row[3], row[4], Location(*row[5:])) for row in rows]
