"""The traffic since the freeze, and the next look's sample of it. Nothing here reads or depends on what is sealed.

Every look draws afresh from all of that traffic, so its weights are honest by themselves. The inputs keep their order
of priority, so most of a look's items are the last one's, and are not paid for again.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property

from evalpipe.config.predictions import OUTCOME
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.identity import digest
from evalpipe.privacy.run.key import project_key
from evalpipe.shadow import looks
from evalpipe.shadow.looks import Due, Look, TrafficSnapshot
from evalpipe.shadow.quotas import CLASSES, quotas_for
from evalpipe.shadow.run import samples
from evalpipe.shadow.run.samples import Drawn, Sample
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import System
from evalpipe.tasksets import sampling
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.freezing import placed
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.run import outcomes
from evalpipe.tasksets.run.logged_items import read_items, traffic_in_reach
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.sampling import Pick
from evalpipe.tasksets.strata import Stratum, is_in
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest

# With a task set's own seed, the inputs that it sealed would be the first to be drawn when they are asked again.
_SEED_STEP = -500_009


@dataclass(frozen=True)
class Plan:
    """A look's requests, before any is read."""

    look: Look
    quotas: list[Quota]
    picks: list[Pick]


@dataclass(frozen=True)
class Recent:
    frozen: TaskSet
    system: System
    past: Sequence[Sample]
    key: bytes
    connection: Connection
    population: Population

    @cached_property
    def snapshot(self) -> TrafficSnapshot:
        workspace, strata = self.frozen.workspace, self.population.strata
        with connect() as connection:
            connection.execute(f"create temp view every_request as {ingest.traffic_relation(workspace)}")
            connection.execute(f"create temp view traffic as from every_request where {_was_read(self.frozen)}")
            before = _population(connection, self.frozen, _logged_strata(workspace), moved=False).strata
        [(arrived,)] = self.connection.execute("select count(*) from traffic").fetchall()
        comparable, settings = arrived, workspace.config.task_set
        if workspace.config.predictions:
            in_window = [sum(stratum.distinct for stratum in strata if is_in(stratum, name)) for name in CLASSES]
            known = f"select count(*) from traffic where (attributes ->> '{OUTCOME}') in ('positive', 'negative')"
            comparable = self.connection.execute(known).fetchall()[0][0] if min(in_window) >= MIN_PAIRS else 0
        return TrafficSnapshot(
            sum(stratum.requests for stratum in strata),
            arrived,
            comparable,
            digest(LogMapping.of(workspace).version, settings.strata, settings.window_days),
            looks.new_groups(before, [_without_outcome(workspace, stratum) for stratum in strata]),
        )

    @cached_property
    def plan(self) -> Plan | None:
        """The look that is due, if the cap on requests has room for it."""
        wanted = looks.due([sample.look for sample in self.past], self.snapshot, self.frozen.workspace.config.shadow)
        drawable = any(stratum.distinct for stratum in self.population.strata)
        return next(filter(None, map(self._fitted, wanted)), None) if drawable else None

    def served_by_candidate(self) -> int:
        served = f"not ({_was_read(self.frozen)}) and system = {literal(self.system.name)}"
        return int(self.connection.execute(f"select count(*) from every_request where {served}").fetchall()[0][0])

    def _fitted(self, due: Due) -> Plan | None:
        workspace, size = self.frozen.workspace, due.size
        had, least = samples.requests_in(workspace, self.past), workspace.config.shadow.min_per_group
        while size >= due.least_size:
            quotas = quotas_for(self.population.strata, list(self.snapshot.new_groups), size, least)
            picks = sampling.draw(quotas, self.population.candidates(quotas))
            added = sum(pick.request.request_id not in had for pick in picks if pick.request)
            if added <= due.most_added:
                look = Look(len(self.past) + 1, self.snapshot, len(picks), added, due.alarm_share)
                return Plan(look, quotas, picks) if self.past or len(picks) >= MIN_PAIRS else None
            size = min(size, len(picks)) - max(added - due.most_added, size // 10)
        return None

    def drawn(self, plan: Plan) -> Drawn:
        chosen = [pick.request for pick in plan.picks if pick.request]
        items, served = read_items(self.frozen.workspace, self.key, chosen)
        # An id is a digest of the text as it was first cleaned. After a new privacy rule the same request would get
        # another, and its outputs would be paid for again.
        earlier_ids = {_content(item): item.item_id for sample in self.past for item in sample.items}
        ids = {item.item_id: earlier_ids.get(_content(item), item.item_id) for item in items}
        items = [replace(item, item_id=ids[item.item_id]) for item in items]
        served = {ids[item_id]: output for item_id, output in served.items()}
        items = [
            replace(item, input_digest=request.location.input_digest, session_digest=request.session)
            for item, request in zip(items, chosen, strict=True)
        ]
        items = placed(items, plan.picks, plan.quotas, {}, frozenset(), frozenset())
        counts, rates = Counter(item.stratum for item in items), self._failure_rates(plan.quotas)
        strata = [
            {"stratum": stratum.name, "slices": stratum.slices, "requests": stratum.requests}
            | {"items": counts[stratum.name], "failure_rate": rates[stratum.name]}
            for stratum in (quota.stratum for quota in plan.quotas)
        ]
        served = {item.item_id: served[item.item_id] for item in items if item.item_id in served}
        failure = f"select 1 from every_request where failed and {_is_by_another(self.system)} limit 1"
        row = samples.row_of(
            self.frozen,
            self.system.system_id,
            replace(plan.look, size=len(items)),
            items,
            strata=strata,
            has_failed=bool(self.connection.execute(failure).fetchall()),
            has_served=any(output.answered for output in served.values()),
        )
        return Drawn(row, items, served)

    def _failure_rates(self, quotas: Sequence[Quota]) -> dict[str, float]:
        """By stratum, over all its requests."""
        counts = "select member, count(*) filter (failed) from windowed group by 1"
        failed = {tuple(member): count for member, count in self.connection.execute(counts).fetchall()}
        strata = [quota.stratum for quota in quotas]
        return {
            stratum.name: sum(failed[member] for member in stratum.members) / stratum.requests for stratum in strata
        }


@contextmanager
def recent(frozen: TaskSet, system: System, past: Sequence[Sample]) -> Iterator[Recent]:
    """Without the requests that the logs say the candidate served itself, as it cannot be its own baseline."""
    workspace = frozen.workspace
    key = project_key(workspace, frozen.about.key_digest)
    with traffic_in_reach(workspace, key) as (connection, moved):
        connection.execute(f"create temp view every_request as {ingest.traffic_relation(workspace)}")
        since = f"from every_request where not ({_was_read(frozen)}) and {_is_by_another(system)}"
        connection.execute(f"create or replace temp view traffic as {since}")
        strata = workspace.config.task_set.strata
        if predictions := workspace.config.predictions:
            connection.execute(f"create temp table attached as {outcomes.attached(connection, workspace, predictions)}")
            connection.execute("create or replace temp view traffic as from attached")
            strata = list(dict.fromkeys([*strata, OUTCOME]))
        yield Recent(frozen, system, past, key, connection, _population(connection, frozen, strata, moved=moved))


def _content(item: Item) -> str:
    return digest(item.request_id, item.input, item.context, item.reference, dict(item.attributes))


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
    settings = config.task_set.model_copy(update={"seed": config.task_set.seed + _SEED_STEP, "strata": strata})
    attributes = [*LogMapping.of(frozen.workspace).attributes, *([OUTCOME] if config.predictions else [])]
    return Population(connection, settings, attributes, moved=moved, length_cuts=frozen.about.length_cuts)


def _logged_strata(workspace: Workspace) -> list[str]:
    """An outcome makes no group new."""
    return [name for name in workspace.config.task_set.strata if not (workspace.config.predictions and name == OUTCOME)]


def _without_outcome(workspace: Workspace, stratum: Stratum) -> Stratum:
    names, values = _logged_strata(workspace), dict(zip(stratum.attributes, stratum.values, strict=True))
    return replace(stratum, attributes=tuple(names), values=tuple(values[name] for name in names))
