"""The traffic since the freeze, and the next look's sample of it. Nothing here reads or depends on what is sealed.

Every look draws afresh from all of that traffic, so its weights are honest by themselves. The inputs keep their order
of priority, so most of a look's items are the last one's, and are not paid for again.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

from evalpipe.config.predictions import OUTCOME
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.monitoring import shadow_looks
from evalpipe.monitoring.shadow_looks import Look, NewGroup
from evalpipe.monitoring.shadow_quotas import quotas_for
from evalpipe.privacy.key import project_key
from evalpipe.steps import ingest, shadow_samples
from evalpipe.steps.logged_items import read_items, traffic_in_reach
from evalpipe.steps.shadow_samples import Drawn, Sample
from evalpipe.steps.task_sets import TaskSet
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.store import Store
from evalpipe.store.views import relation
from evalpipe.systems.system import System
from evalpipe.tasksets import sampling
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.freezing import placed
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.sampling import Pick
from evalpipe.traffic.mapping import LogMapping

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

    @property
    def requests(self) -> int:
        return sum(stratum.requests for stratum in self.population.strata)

    @cached_property
    def new_groups(self) -> list[NewGroup]:
        with connect() as connection:
            connection.execute(f"create temp view every_request as {ingest.traffic_relation(self.frozen.project)}")
            connection.execute(f"create temp view traffic as from every_request where {_was_read(self.frozen)}")
            before = _population(connection, self.frozen, moved=False).strata
        return shadow_looks.new_groups(before, self.population.strata)

    @cached_property
    def plan(self) -> Plan | None:
        """The look that is due, if the cap on requests has room for it."""
        settings, groups = self.frozen.project.config.shadow, self.new_groups
        due = shadow_looks.due([sample.look for sample in self.past], self.requests, groups, settings)
        if due is None or not any(stratum.distinct for stratum in self.population.strata):
            return None
        had, size = shadow_samples.requests_in(self.frozen.project, self.past), due.size
        while size >= MIN_PAIRS:
            quotas = quotas_for(self.population.strata, groups, size, settings.min_per_group)
            picks = sampling.draw(quotas, self.population.candidates(quotas))
            added = sum(pick.request.request_id not in had for pick in picks if pick.request)
            if added <= due.most_added:
                counts = {group.name: group.requests for group in groups}
                look = Look(len(self.past) + 1, self.requests, len(picks), added, counts)
                return Plan(look, quotas, picks) if self.past or len(picks) >= MIN_PAIRS else None
            if not due.for_new_group:
                break
            size = min(size, len(picks)) - max(added - due.most_added, size // 10)
        return None

    def drawn(self, plan: Plan) -> Drawn:
        chosen = [pick.request for pick in plan.picks if pick.request]
        items, served = read_items(self.frozen.project, self.key, chosen)
        items = [
            replace(item, input_digest=one.location.input_digest, session_digest=one.session)
            for item, one in zip(items, chosen, strict=True)
        ]
        items = placed(items, plan.picks, plan.quotas, {}, frozenset(), frozenset())
        counts, rates = Counter(item.stratum for item in items), self._failure_rates(plan.quotas)
        strata = [
            {"stratum": one.name, "slices": one.slices, "requests": one.requests, "items": counts[one.name]}
            for one in (quota.stratum for quota in plan.quotas)
        ]
        served = {item.item_id: served[item.item_id] for item in items if item.item_id in served}
        [ever] = self.connection.execute("select avg(failed::int), count(*) from every_request").fetchall()
        row = shadow_samples.row_of(
            self.frozen,
            self.system.system_id,
            replace(plan.look, size=len(items)),
            items,
            strata=strata,
            served_failures=[(fmean(rates[item.stratum] for item in items), self.requests), ever],
            has_served=any(output.answered for output in served.values()),
        )
        return Drawn(row, items, served)

    def _failure_rates(self, quotas: Sequence[Quota]) -> dict[str, float]:
        """By stratum, over all its requests."""
        counts = "select member, count(*) filter (failed) from windowed group by 1"
        failed = {tuple(member): count for member, count in self.connection.execute(counts).fetchall()}
        strata = [quota.stratum for quota in quotas]
        return {one.name: sum(failed[member] for member in one.members) / one.requests for one in strata}


@contextmanager
def recent(frozen: TaskSet, system: System, past: Sequence[Sample]) -> Iterator[Recent]:
    """Without the requests that the logs say the candidate served itself, as it cannot be its own baseline."""
    project = frozen.project
    key = project_key(project, frozen.about["key_digest"])
    with traffic_in_reach(project, key) as (connection, moved):
        connection.execute(f"create temp view every_request as {ingest.traffic_relation(project)}")
        connection.execute(f"""
            create or replace temp view traffic as
            from every_request where not ({_was_read(frozen)}) and system is distinct from {literal(system.name)}
        """)
        yield Recent(frozen, system, past, key, connection, _population(connection, frozen, moved=moved))


def _was_read(frozen: TaskSet) -> str:
    """SQL that is true of the requests that the set could have been drawn from, whatever their clocks say."""
    read = frozen.about["traffic_read"]
    before = relation("traffic", Store.of(frozen.project).files("traffic", read["mapping"])[: read["parts"]])
    by_id = f"request_id in (select request_id from ({before}))"
    if read["mapping"] == LogMapping.of(frozen.project).version:
        return by_id
    # Under another mapping, the same rows may have other ids.
    return f"{by_id} or (file, line, input_digest) in (select (file, line, input_digest) from ({before}))"


def _population(connection: Connection, frozen: TaskSet, *, moved: bool) -> Population:
    """A request's outcome is no stratum here, since the newest requests have none yet."""
    config = frozen.project.config
    strata = [name for name in config.task_set.strata if not (config.predictions and name == OUTCOME)]
    settings = config.task_set.model_copy(update={"seed": config.task_set.seed + _SEED_STEP, "strata": strata})
    attributes = list(LogMapping.of(frozen.project).attributes)
    return Population(connection, settings, attributes, moved=moved, length_cuts=frozen.about["length_cuts"])
