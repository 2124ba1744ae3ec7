"""Puts the requests that the reserve may take in order, by stratum. The work is done in DuckDB."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import pyarrow as pa

from evalpipe.store.engine import Connection
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Logged, hold_digests
from evalpipe.tasksets.strata import Slice
from evalpipe.traffic.requests import Location

_REQUEST = "row(stratum, luck, request_id, kind, session_digest, file, line, input_digest, latency_ms, cost_usd)"


@dataclass(frozen=True, slots=True)
class Queued:
    stratum: int
    luck: float
    """A uniform draw from the request's id and the seed. The lowest comes first."""
    request: Logged


class RequestQueues:
    """The window's requests, less the `core` items' own and those that share an input or a session with the `sealed`.

    The connection is that of the `Population` from which the core was drawn under these quotas. The inputs of the
    `used` items cannot become fresh sealed items.
    """

    def __init__(
        self,
        connection: Connection,
        quotas: Sequence[Quota],
        seed: int,
        *,
        core: Sequence[Item],
        sealed: Sequence[Item],
        used: Sequence[Item],
    ) -> None:
        self._connection, self.quotas = connection, quotas
        self._members = dict(connection.execute("select distinct kind, member from combinations").fetchall())
        self._left_out = {item.request_id for item in core}
        self.leave_out(())
        hold_digests(connection, "sealed_inputs", (item.input_digest for item in sealed))
        hold_digests(connection, "sealed_sessions", (item.session_digest for item in sealed))
        hold_digests(connection, "used_inputs", (item.input_digest for item in used))
        hold_digests(connection, "core_sessions", (item.session_digest for item in core))
        connection.execute(f"""
            create temp view queued as
            select *, ((md5_number('reserve {seed} ' || request_id) >> 76)::double + 1) / 2 ** 52 as luck
            from drawable
            inner join kinds using (kind)
            anti join left_out using (request_id)
            anti join sealed_inputs on input_digest = sealed_inputs.digest
            anti join sealed_sessions on session_digest = sealed_sessions.digest
        """)

    def leave_out(self, request_ids: Collection[str]) -> None:
        self._left_out.update(request_ids)
        self._connection.register("left_out", pa.table({"request_id": pa.array(list(self._left_out), pa.string())}))

    def lengths(self) -> list[int]:
        counts = dict(self._connection.execute("select stratum, count(*) from queued group by stratum").fetchall())
        return [counts.get(stratum, 0) for stratum in range(len(self.quotas))]

    def firsts(self, counts: Sequence[int]) -> list[list[Queued]]:
        """Return so many requests from the front of each stratum's queue."""
        queues: list[list[Queued]] = [[] for _ in counts]
        # A first cut by luck keeps the sort small. The odds that it leaves a stratum short are under one in a billion.
        limits = [(1.5 * count + 100) / max(1, length) for count, length in zip(counts, self.lengths(), strict=True)]
        front = f"""
            select {_REQUEST} from queued
            where luck <= $limits[stratum + 1]
            qualify row_number() over (partition by stratum order by luck, request_id) <= $counts[stratum + 1]
            order by luck, request_id
        """
        for queued in self._fetch(front, limits=limits, counts=list(counts)):
            queues[queued.stratum].append(queued)
        return queues

    def firsts_with(self, values: Collection[Slice], count: int, ends: Sequence[float]) -> list[Queued]:
        """Return, in order, the first requests with each of these values. None lies past the end of its stratum."""
        if not values:
            return []
        numbers = {value: number for number, value in enumerate(values)}
        pairs = [
            (kind, numbers[value])
            for kind, member in self._members.items()
            for value in enumerate(member)
            if value in numbers
        ]
        front = f"""
            select unnest(min_by({_REQUEST}, luck, {count}))
            from queued
            inner join (select unnest($kinds) as kind, unnest($numbers) as number) using (kind)
            where luck < $ends[stratum + 1]
            group by number
        """
        found = self._fetch(front, kinds=[kind for kind, _ in pairs], numbers=[n for _, n in pairs], ends=list(ends))
        return sorted(set(found), key=lambda queued: queued.luck)

    def last_unopened(self, counts: Sequence[int]) -> list[list[float]]:
        """Return the luck at which each stratum's last so many sealable inputs first occur. A session gives one."""
        if not any(counts):
            return [[] for _ in counts]
        latest = f"""
            with by_input as (
                select stratum, input_digest, min(luck) as luck, arg_min_null(session_digest, luck) as session_digest
                from queued
                anti join used_inputs on input_digest = used_inputs.digest
                group by stratum, input_digest
            ),

            by_session as (
                select stratum, max(luck) as luck
                from by_input
                anti join core_sessions on session_digest = core_sessions.digest
                group by stratum, coalesce(session_digest, input_digest)
            )

            select stratum, max(luck, {max(counts)}) from by_session group by stratum
        """
        found = dict(self._connection.execute(latest).fetchall())
        return [found.get(stratum, [])[:count] for stratum, count in enumerate(counts)]

    def _fetch(self, select: str, **parameters: object) -> list[Queued]:
        rows = (row for (row,) in self._connection.execute(select, parameters).fetchall())
        return [
            Queued(stratum, luck, Logged(request_id, tuple(self._members[kind]), session, Location(*place), ms, usd))
            for stratum, luck, request_id, kind, session, *place, ms, usd in rows
        ]
