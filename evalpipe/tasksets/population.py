"""Counts and ranks the requests that a set is drawn from. The work is done in DuckDB, so millions are no burden."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cached_property
from itertools import groupby

import pyarrow as pa

from evalpipe.config.tables import TaskSetSettings
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.bands import Band
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.strata import UNKNOWN, Stratum, Values
from evalpipe.traffic.fields import pointer
from evalpipe.traffic.requests import Location

# A long session can fill most of a stratum's first places, and gives only one item.
_DEPTH_WITH_SESSIONS = 30
_MEMORY = "600MB"


@dataclass(frozen=True, slots=True)
class Logged:
    """One request that could become an item."""

    request_id: str
    values: Values
    session: int | None
    location: Location
    latency_ms: float | None
    cost_usd: float | None


@dataclass(frozen=True, slots=True)
class Candidate:
    """One variant in one stratum: the requests that share an input, attributes, a context and a reference."""

    variant: int
    input_digest: int
    requests: int
    examples: tuple[Logged, ...]


def attribute_value(name: str) -> str:
    """Return SQL for an attribute's value in a row of `traffic`."""
    return f"coalesce(attributes ->> {pointer((name,))}, '{UNKNOWN}')"


def length_band(cuts: Sequence[int]) -> str:
    """Return SQL for the `input_length` of a row of `traffic`: short, medium or long."""
    short, medium = cuts
    return f"case when input_chars <= {short} then 'short' when input_chars <= {medium} then 'medium' else 'long' end"


def hold_digests(connection: Connection, name: str, digests: Iterable[int | None]) -> None:
    """Make a relation with this name, whose column `digest` has these digests of inputs or sessions."""
    connection.register(name, pa.table({"digest": pa.array(set(digests) - {None}, pa.int64())}))


class Population:
    """The requests in the relation `traffic`. If the logs have moved, `located` says where they lie now."""

    def __init__(
        self,
        connection: Connection,
        settings: TaskSetSettings,
        attributes: Sequence[str],
        *,
        moved: bool,
        length_cuts: Sequence[int] | None = None,
        has_steps: bool = False,
    ) -> None:
        self._connection, self._has_steps = connection, has_steps
        self.length_cuts = length_cuts
        """The first draw sets the cuts and they stay, so that `short` means the same in every version."""
        self._strata = tuple(settings.strata)
        connection.execute(f"set memory_limit = '{_MEMORY}'")
        connection.execute("set variable has_steps = ?", [has_steps])
        connection.execute("set variable sealed_fraction = ?", [settings.sealed_fraction])
        connection.execute("set variable window_s = ?", [settings.window_days * 86400])
        connection.execute(
            f"create temp macro uniform(x) as ((md5_number('{settings.seed} ' || x) >> 76)::double + 1) / 2 ** 52"
        )
        connection.execute(
            "create temp macro variant_of(input, attributes, content) as "
            "(hash(input, attributes::varchar, content) >> 1)::bigint"
        )
        connection.execute(f"create temp view recent as {select('recent_requests')}")
        known = {"failed": "failure"} | {name: attribute_value(name) for name in attributes}
        values = [known.get(name, "input_length") for name in self._strata]
        length = self._length() if "input_length" in values else "''"
        # Requests are many and their combinations few. So each is read once, and goes by a number from then on.
        connection.execute(f"""
            create temp view sized as
            select *, (failed is true)::varchar as failure, {length} as input_length,
                   variant_of(input_digest, attributes, content_digest) as variant
            from recent;
            create temp table combinations as
            select *, [{", ".join(values)}]::varchar[] as member, (dense_rank() over (order by member))::int as kind
            from (
                select attributes, failure, input_length, count(*) as alike, max(newest_s) as end_s
                from sized group by all
            );
            create temp view windowed as from sized inner join combinations using (attributes, failure, input_length)
        """)
        located = "select windowed.* replace (located.file as file, located.line as line) from windowed "
        located += "inner join located using (request_id, input_digest)"
        connection.execute(f"create temp view drawable as {located if moved else 'from windowed'}")
        connection.execute("""
            create temp table variants as
            select kind, input_digest, variant, count(*) as requests, min(request_id) as first_request
            from drawable group by all
        """)

    def _length(self) -> str:
        thirds = "select quantile_disc(input_chars, [1 / 3, 2 / 3]) from recent"
        cuts = self.length_cuts = self.length_cuts or self._connection.execute(thirds).fetchall()[0][0]
        return length_band(cuts)

    def newest(self) -> datetime | None:
        """Return the time at which the window ends."""
        [(seconds,)] = self._connection.execute("select max(end_s) from combinations").fetchall()
        return None if seconds is None else datetime.fromtimestamp(seconds, UTC)

    @cached_property
    def strata(self) -> list[Stratum]:
        """List each combination of logged values. Its requests all count, even those whose logs are gone."""
        rows = self._connection.execute("""
            select member, requests, coalesce(variant_count, 0)
            from (select kind, member, sum(alike) as requests from combinations group by all)
            left join (select kind, count(*) as variant_count from variants group by kind) using (kind)
            order by kind
        """).fetchall()
        return [
            Stratum(self._strata, tuple(values), requests, variants, (tuple(values),))
            for values, requests, variants in rows
        ]

    def outside_window(self) -> int:
        """Count the requests that are too old to be drawn from."""
        [(count,)] = self._connection.execute(
            "select count(*) - (select coalesce(sum(alike), 0) from combinations) from traffic"
        ).fetchall()
        return int(count)

    def has_outputs(self) -> bool:
        return bool(self._connection.execute("select 1 from drawable where output_chars > 0 limit 1").fetchall())

    def variants_of(self, items: Sequence[Item]) -> dict[str, int]:
        """Return the variant that each of these items stands for, by the item's id."""
        if not items:
            return {}
        asked = {
            "item_id": [item.item_id for item in items],
            "request_id": pa.array([item.request_id for item in items], pa.string()),
            "input_digest": pa.array([item.input_digest for item in items], pa.int64()),
            "member": pa.array(
                [[item.logged_values.get(name) for name in self._strata] for item in items], pa.list_(pa.string())
            ),
        }
        self._connection.register("asked", pa.table(asked))
        return dict(self._connection.execute(select("item_variants")).fetchall())

    def repeats(self, variants: Collection[int]) -> dict[tuple[Values, int], int]:
        """Count the window's requests of each of these variants, by combination of logged values."""
        counts = "select member, variant, count(*) from windowed where variant in (select unnest(?)) group by all"
        rows = self._connection.execute(counts, [list(variants)]).fetchall() if variants else []
        return {(tuple(member), variant): requests for member, variant, requests in rows}

    def input_requests(self, quotas: Sequence[Quota], items: Iterable[Item]) -> dict[tuple[int, int], int]:
        """Count the requests with each of these items' inputs, whatever their variant, by stratum and input digest."""
        self.number(quotas)
        hold_digests(self._connection, "counted", (item.input_digest for item in items))
        rows = self._connection.execute("""
            select stratum, input_digest, sum(requests)
            from variants inner join kinds using (kind) semi join counted on input_digest = digest group by all
        """).fetchall()
        return {(stratum, input_digest): requests for stratum, input_digest, requests in rows}

    def sealed_conversations(self, ever: Sequence[Item], shown: Sequence[Item]) -> set[int] | None:
        """Return the sessions on the sealed side. It is None unless the requests are steps, of which one gives many."""
        if not self._has_steps:
            return None
        once_sealed = (item.session_digest for item in ever if item.subset == "sealed")
        hold_digests(self._connection, "once_sealed_sessions", once_sealed)
        hold_digests(self._connection, "shown_sessions", (item.session_digest for item in shown))
        return {session for (session,) in self._connection.execute(select("sealed_conversations")).fetchall()}

    def candidates(
        self,
        quotas: Sequence[Quota],
        spare: int = 0,
        shown: Iterable[int | None] = (),
        sealed_sessions: Iterable[int] = (),
    ) -> list[list[Candidate]]:
        """List each stratum's variants in order of priority: enough to fill its quota, and `spare` more.

        So many are listed of the inputs that were `shown`, and so many of the others, which alone can be sealed.
        """
        hold_digests(self._connection, "shown_inputs", shown)
        hold_digests(self._connection, "sealed_side", sealed_sessions)
        self.number(quotas)
        sessions = self._connection.execute("from drawable where session_digest is not null limit 1").fetchall()
        depth = max(quota.open + quota.sealed for quota in quotas) * (_DEPTH_WITH_SESSIONS if sessions else 3) + 20
        self._connection.execute("set variable depth = ?", [min(depth + spare, 999_999)])
        ranked: list[list[Candidate]] = [[] for _ in quotas]
        rows = self._connection.execute(select("candidates")).fetchall()
        for (stratum, variant, digest, requests), alike in groupby(rows, key=lambda row: row[:4]):
            examples = tuple(
                Logged(request_id, tuple(member), session, Location(file, line, digest), latency_ms, cost_usd)
                for *_, request_id, member, session, file, line, latency_ms, cost_usd in alike
            )
            ranked[stratum].append(Candidate(variant, digest, requests, examples))
        return ranked

    def bands(
        self, quotas: Sequence[Quota], variants: Collection[int]
    ) -> tuple[list[dict[int, Band]], dict[tuple[int, int], int]]:
        """Return each stratum's bands, and the band of each of these variants in each stratum."""
        self.number(quotas)
        self._connection.execute(f"create or replace temp table bands as {select('bands')}")
        by_stratum: list[dict[int, Band]] = [{} for _ in quotas]
        totals = "select stratum, band, sum(requests), count(distinct source) from bands group by all order by all"
        for stratum, band, requests, room in self._connection.execute(totals).fetchall():
            by_stratum[stratum][band] = Band(requests, room)
        among = "select stratum, variant, band from bands where variant in (select unnest(?))"
        rows = self._connection.execute(among, [list(variants)]).fetchall()
        return by_stratum, {(stratum, variant): band for stratum, variant, band in rows}

    def number(self, quotas: Sequence[Quota]) -> None:
        """Make the table `kinds`, which says under which quota each combination of logged values falls."""
        pairs = [(index, list(member)) for index, quota in enumerate(quotas) for member in quota.stratum.members]
        members = pa.table([[index for index, _ in pairs], [member for _, member in pairs]], ["stratum", "member"])
        self._connection.register(
            "members", members.cast(pa.schema({"stratum": "int64", "member": pa.list_(pa.string())}))
        )
        self._connection.execute(
            "create or replace temp table kinds as "
            "select distinct kind, stratum from combinations inner join members using (member)"
        )
