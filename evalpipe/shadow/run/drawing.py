"""The traffic since the freeze, and a look's sample of it. Nothing here reads or depends on what is sealed.

Every look draws afresh from all of that traffic, so its weights are honest by themselves. The requests keep their
random order, so most of a look's items are the last one's, and are not paid for again.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from evalpipe.config.predictions import OUTCOME
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.identity import digest
from evalpipe.privacy.run.key import project_key
from evalpipe.shadow.parts import NEWEST, NEWEST_DAYS, Part, new_groups, newest_count, parts_of, records_of
from evalpipe.shadow.run import samples
from evalpipe.shadow.run.samples import Drawn, Sample
from evalpipe.store.bundled import select
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.item import IN_SHADOW, Item
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.request_queues import Queued, RequestQueues
from evalpipe.tasksets.reserve_sizing import queue_lengths
from evalpipe.tasksets.run import outcomes, set_topics
from evalpipe.tasksets.run.logged_items import read_items, traffic_in_reach
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.strata import Stratum
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest

# With a task set's own seed, the order of the requests would be tied to that of its reserve.
_SEED_STEP = -500_009


@dataclass(frozen=True)
class Recent:
    frozen: TaskSet
    system: System
    past: Sequence[Sample]
    key: bytes
    connection: Connection
    population: Population

    @property
    def requests(self) -> int:
        return sum(stratum.requests for stratum in self.population.strata)

    @property
    def is_seen(self) -> bool:
        """Whether the last look was drawn from this very traffic."""
        return bool(self.past) and self.past[-1].row["basis"] == self._basis

    @property
    def can_draw(self) -> bool:
        """Whether a look is wanted, and the logs and the cap on requests allow its core."""
        inputs = sum(stratum.distinct for stratum in self.population.strata)
        return not self.is_seen and inputs >= (1 if self.past else MIN_PAIRS) and self.has_room

    @property
    def has_room(self) -> bool:
        return len(self._had) + self._added <= self.frozen.workspace.config.shadow.max_requests

    def served_by_candidate(self) -> int:
        served = f"not ({_was_read(self.frozen)}) and system = {literal(self.system.name)}"
        return int(self.connection.execute(f"select count(*) from every_request where {served}").fetchall()[0][0])

    def core(self) -> tuple[dict[str, object], Drawn]:
        """Read the next look's core from the logs. Return the look's row too."""
        parts = [replace(part, items=len(queue)) for (part, _), queue in zip(self._parts, self._core, strict=True)]
        drawn = self._read([queued for queue in self._core for queued in queue])
        weights = {part.stratum: part.requests / self.requests / part.items for part in parts if part.items}
        items = [replace(item, weight=weights[item.stratum]) for item in drawn.items]
        failure = f"select 1 from every_request where failed and {_is_by_another(self.system)} limit 1"
        row = samples.row_of(
            self.frozen,
            self.system.system_id,
            len(self.past) + 1,
            items,
            requests=self.requests,
            added=self._added,
            basis=self._basis,
            new_groups=self._new_groups,
            strata=list(map(asdict, parts)),
            has_failed=bool(self.connection.execute(failure).fetchall()),
            has_served=any(output.answered for output in drawn.served.values()),
        )
        return row, replace(drawn, items=items)

    def reserve(self, core: Sequence[Item]) -> Drawn:
        """Read the requests that come after this core in each part's queue."""
        taken = {item.request_id for item in core}
        drawn = self._read([one for queue in self._queues for one in queue if one.request.request_id not in taken])
        return replace(drawn, items=[replace(item, subset="reserve") for item in drawn.items])

    def _read(self, picks: Sequence[Queued]) -> Drawn:
        if not picks:
            return Drawn([], {})
        workspace = self.frozen.workspace
        items, served = read_items(workspace, self.key, [queued.request for queued in picks])
        # An id is a digest of the text as it was first cleaned. After a new privacy rule the same request would get
        # another, and its outputs would be paid for again.
        ids = {item.item_id: self._earlier_ids.get(_content(item), item.item_id) for item in items}
        placed = [
            replace(
                item,
                item_id=ids[item.item_id],
                stratum=self._parts[queued.stratum][0].stratum,
                since_version=IN_SHADOW,
                input_digest=queued.request.location.input_digest,
                session_digest=queued.request.session,
            )
            for item, queued in zip(items, picks, strict=True)
        ]
        return Drawn(placed, {ids[item_id]: output for item_id, output in served.items()})

    @cached_property
    def _earlier_ids(self) -> dict[str, str]:
        return {_content(item): item.item_id for item in samples.items_in(self.past)}

    @cached_property
    def _had(self) -> set[str]:
        return samples.requests_in(self.past)

    @property
    def _added(self) -> int:
        return sum(queued.request.request_id not in self._had for queue in self._core for queued in queue)

    @property
    def _core(self) -> list[list[Queued]]:
        return [queue[: part.items] for (part, _), queue in zip(self._parts, self._queues, strict=True)]

    @cached_property
    def _queues(self) -> list[list[Queued]]:
        """Each part's first requests: its core, and as many more as a proof can take. Predictions get no proof."""
        if not self._parts:
            return []
        config, parts = self.frozen.workspace.config, [part for part, _ in self._parts]
        further = queue_lengths(records_of(parts), config.gate) if config.rubric and not config.predictions else None
        counts = [
            part.items + min(length, config.shadow.max_requests)
            for part, length in zip(parts, further or [0] * len(parts), strict=True)
        ]
        quotas = [Quota(stratum, part.items, sealed=0, least=0) for part, stratum in self._parts]
        self.population.number(quotas)
        seed = config.task_set.seed + _SEED_STEP
        return RequestQueues(self.connection, quotas, seed, core=(), sealed=(), used=()).firsts(counts)

    @cached_property
    def _parts(self) -> list[tuple[Part, Stratum]]:
        config = self.frozen.workspace.config
        counts = "select member, count(*) filter (failed) from windowed group by 1"
        failed = {tuple(member): count for member, count in self.connection.execute(counts).fetchall()}
        strata = self.population.strata
        return parts_of(strata, failed, list(self._new_groups), config.shadow, config.predictions) if strata else []

    @cached_property
    def _new_groups(self) -> dict[str, int]:
        workspace = self.frozen.workspace
        with connect() as connection:
            every_request = set_topics.traffic_relation(workspace, self.frozen.about.topics)
            connection.execute(f"create temp view every_request as {every_request}")
            connection.execute(f"create temp view traffic as from every_request where {_was_read(self.frozen)}")
            before = _population(connection, self.frozen, _logged_strata(workspace), moved=False).strata
        return new_groups(before, [_as_logged(workspace, stratum) for stratum in self.population.strata])

    @cached_property
    def _basis(self) -> str:
        """A digest of the very requests, of the part that each lies in, and of how they are read."""
        each = "select bit_xor(md5_number(request_id || input_digest::varchar || member::varchar))::varchar"
        [(requests,)] = self.connection.execute(f"{each} from windowed").fetchall()
        workspace = self.frozen.workspace
        parts = [asdict(part) for part, _ in self._parts]
        return digest(LogMapping.of(workspace).version, workspace.config.task_set.seed, requests, parts)


@contextmanager
def recent(frozen: TaskSet, system: System, past: Sequence[Sample]) -> Iterator[Recent]:
    """Without the requests that the logs say the candidate served itself, as it cannot be its own baseline."""
    workspace = frozen.workspace
    key = project_key(workspace, frozen.about.key_digest)
    with traffic_in_reach(workspace, key) as (connection, moved):
        every_request = set_topics.traffic_relation(workspace, frozen.about.topics)
        connection.execute(f"create temp view every_request as {every_request}")
        since = f"from every_request where not ({_was_read(frozen)}) and {_is_by_another(system)}"
        if LogMapping.of(workspace).has_steps:
            # A conversation that had begun by the freeze may be sealed, and its later steps hold the earlier ones.
            since += f" and session_digest not in (select session_digest from every_request where {_was_read(frozen)})"
        connection.execute(f"create or replace temp view traffic as {since}")
        strata = workspace.config.task_set.strata
        if predictions := workspace.config.predictions:
            connection.execute(f"create temp table attached as {outcomes.attached(connection, workspace, predictions)}")
            connection.execute("create or replace temp view traffic as from attached")
            since = "from attached"
            strata = list(dict.fromkeys([*strata, OUTCOME]))
        _mark_newest(connection, workspace, since)
        population = _population(connection, frozen, [*strata, NEWEST], moved=moved)
        yield Recent(frozen, system, past, key, connection, population)


def _mark_newest(connection: Connection, workspace: Workspace, traffic: str) -> None:
    """Give the newest requests of the view `traffic`, whose SQL this is, the attribute NEWEST.

    A request with no timestamp is as new as its file. Of two that are as new, the later line is the newer.
    """
    connection.execute("set variable window_s = ?", [workspace.config.task_set.window_days * 86400])
    connection.execute(f"create temp view in_window as {select('recent_requests')}")
    lately = f'count(*) filter (epoch("timestamp") > newest_s - {NEWEST_DAYS * 86400})'
    [(requests, in_last_days)] = connection.execute(f"select count(*), {lately} from in_window").fetchall()
    connection.register("written", ingest.log_files(workspace).group_by("file").max().select("file", "modified_ns"))
    mark = literal(f'{{"{NEWEST}": "{NEWEST}"}}')
    connection.execute(f"""
        create temp table newest_requests as
        select request_id from in_window left join written using (file)
        order by coalesce(epoch("timestamp"), modified_ns / 1e9) desc,
            modified_ns desc, file desc, line desc, request_id
        limit {newest_count(requests, in_last_days)};
        create or replace temp view traffic as
        select * replace (
            if(
                request_id in (from newest_requests), json_merge_patch(coalesce(attributes, '{{}}'), {mark}), attributes
            ) as attributes
        )
        {traffic}
    """)


def _content(item: Item) -> str:
    return digest(item.request_id, *item.content)


def _is_by_another(system: System) -> str:
    return f"system is distinct from {literal(system.name)}"


def _was_read(frozen: TaskSet) -> str:
    """SQL that is true of the requests that the set could have been drawn from, whatever their clocks say."""
    read = frozen.about.traffic_read
    before = relation("traffic", frozen.workspace.store.files("traffic", read.mapping)[: read.parts])
    by_id = f"request_id in (select request_id from ({before}))"
    if read.mapping == LogMapping.of(frozen.workspace).version:
        return by_id
    # Under another mapping, the same rows may have other ids.
    return f"{by_id} or (file, line, input_digest) in (select (file, line, input_digest) from ({before}))"


def _population(connection: Connection, frozen: TaskSet, strata: list[str], *, moved: bool) -> Population:
    config = frozen.workspace.config
    settings = config.task_set.model_copy(update={"strata": strata})
    attributes = [*LogMapping.of(frozen.workspace).attributes, NEWEST, *([OUTCOME] if config.predictions else [])]
    return Population(connection, settings, attributes, moved=moved, length_cuts=frozen.about.length_cuts)


def _logged_strata(workspace: Workspace) -> list[str]:
    """An outcome makes no group new, and nor does being among the newest requests."""
    return [name for name in workspace.config.task_set.strata if not (workspace.config.predictions and name == OUTCOME)]


def _as_logged(workspace: Workspace, stratum: Stratum) -> Stratum:
    names, values = _logged_strata(workspace), dict(zip(stratum.attributes, stratum.values, strict=True))
    return replace(stratum, attributes=tuple(names), values=tuple(values[name] for name in names))
