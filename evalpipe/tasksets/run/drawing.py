"""Makes the next version of the task set from what is kept of the last one and what is drawn from `traffic`."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import partial

from evalpipe.config.predictions import OUTCOME
from evalpipe.errors import EvalpipeError, either
from evalpipe.identity import digest
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import key_digest, project_key
from evalpipe.progress import track
from evalpipe.store import sealed_access
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.freezing import placed, plain_input, with_origin
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.population import Population
from evalpipe.tasksets.records import Provenance, strata_records
from evalpipe.tasksets.reserve import Reserve
from evalpipe.tasksets.run import outcomes, set_topics, task_sets, topic_fitting
from evalpipe.tasksets.run.logged_items import read_items, traffic_in_reach
from evalpipe.tasksets.run.reserve_drawing import draw_reserve
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.succession import succeed
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest
from evalpipe.traffic.topics.names import Topics
from evalpipe.wording import counted

# Each version ranks the inputs afresh, or it would always meet the same ones first.
_SEED_STEP = 1_000_003

KeepServed = Callable[[Mapping[str, Output], frozenset[str]], None]
"""Stores the outputs that were served for the new items, given by item id with the ids of the sealed items."""


@dataclass(frozen=True)
class _Drawn:
    items: list[Item]
    reserve: Reserve
    quotas: Sequence[Quota]
    logged_outputs: dict[str, Output]
    """The outputs that were served for the new items, by item id. It is empty if the logs hold none."""
    length_cuts: Sequence[int] | None
    topics: Topics | None
    newest: datetime | None
    notes: list[str]


def run(workspace: Workspace, version: str, tick: str | None, keep_served: KeepServed) -> TaskSet:
    """Draw that version, unless it exists. Of two who draw it at once, both get the first one's."""
    known = task_sets.versions(workspace)
    if version in known:
        return task_sets.as_stored(workspace, version)
    if version != task_sets.next_version(workspace):
        raise EvalpipeError(f"The next version of the task set is {task_sets.next_version(workspace)}, not {version}.")
    sealed_access.require_to_draw(workspace)
    past = [task_sets.as_stored(workspace, earlier, unsealed=True) for earlier in known]
    past = [task_set for task_set in past if not task_set.about.cases]
    last = past[-1].about if past else None
    last_key_digest = last.key_digest if last else None
    key = project_key(workspace, last_key_digest)
    with track("Drawing the task set"):
        drawn = _draw(workspace, key, past, version)
        strata = strata_records(drawn.quotas, drawn.items)
        sealed_ids = [item.item_id for item in drawn.items if item.subset == "sealed"]
        has_pseudonyms = any(item.replaced for item in (*drawn.items, *drawn.reserve.items))
        about = Provenance(
            requests=sum(row.requests for row in strata),
            has_logged_outputs=bool(drawn.logged_outputs or (last and last.has_logged_outputs)),
            key_digest=key_digest(key) if has_pseudonyms else last_key_digest,
            settings=workspace.config.task_set,
            length_cuts=drawn.length_cuts,
            traffic_read=ingest.extent(workspace),
            newest_request_at=drawn.newest and min(drawn.newest, now()),
            topics=drawn.topics,
            tick=tick,
            notes=drawn.notes,
            sealed_digest=digest(sealed_ids),
        )
        adversarial = [item for item in past[-1].items if item.subset == "adversarial"] if past else []
        task_sets.save(
            workspace,
            version,
            [*drawn.items, *adversarial],
            strata,
            about,
            partial(keep_served, drawn.logged_outputs, frozenset(sealed_ids)),
            drawn.reserve,
        )
    return task_sets.as_stored(workspace, version)


def _draw(workspace: Workspace, key: bytes, past: Sequence[TaskSet], version: str) -> _Drawn:
    settings = workspace.config.task_set
    settings = settings.model_copy(update={"seed": settings.seed + _SEED_STEP * len(past)})
    ever = [item for task_set in past for item in task_set.items]
    shown = task_sets.ever_shown(workspace)
    once_open = set(map(plain_input, shown))
    last = [item for item in past[-1].items if item.subset != "adversarial"] if past else []
    # A draw that was cut short may have opened one of them.
    last = [item for item in last if item.subset != "sealed" or plain_input(item) not in once_open]
    # So may a later step of its conversation, which holds it as history.
    opened = {item.session_digest for item in shown} - {None} if LogMapping.of(workspace).has_steps else set()
    last = [item for item in last if item.subset != "sealed" or item.session_digest not in opened]
    with traffic_in_reach(workspace, key) as (connection, moved):
        attributes, cuts = list(LogMapping.of(workspace).attributes), past[-1].about.length_cuts if past else None
        topics, on_topics = topic_fitting.stratify(connection, workspace, past[-1].about if past else None, moved=moved)
        last = set_topics.carried_over(workspace, topics, last) if topics else last
        on_outcomes = outcomes.stratify(connection, workspace)
        attributes += [OUTCOME] if workspace.config.predictions else []
        has_steps = LogMapping.of(workspace).has_steps
        population = Population(connection, settings, attributes, moved=moved, length_cuts=cuts, has_steps=has_steps)
        if not any(stratum.distinct for stratum in population.strata):
            raise EvalpipeError("The logs that were ingested are gone, and items are read from them. Put them back.")
        plan = succeed(population, last, ever, settings, shown)
        has_outputs, too_old, newest = population.has_outputs(), population.outside_window(), population.newest()
        chosen, quotas = [pick.request for pick in plan.picks if pick.request], plan.allocation.quotas
        fresh, logged = read_items(workspace, key, chosen)
        fresh = [
            replace(with_origin(item, request, settings.strata), since_version=version)
            for item, request in zip(fresh, chosen, strict=True)
        ]
        tombstones = erasures.tombstones(workspace)
        once_open |= {text for text in map(plain_input, fresh) if tombstones.has("input", text)}
        last_sealed = {plain_input(item) for item in last if item.subset == "sealed"}
        items = placed([*plan.kept, *fresh], plan.picks, quotas, plan.bands, once_open, last_sealed)
        further = draw_reserve(workspace, key, connection, quotas, items, past, shown)

    notes = [*on_topics, *on_outcomes, *plan.allocation.notes, *_shortfalls(workspace, items, quotas), *further.notes]
    if too_old:
        notes.append(
            f"Left out: {counted(too_old, 'request')} from over {settings.window_days:g} days before the newest "
            "(task_set.window_days)."
        )
    if plan.reprieved:
        notes.append(f"{counted(plan.reprieved, 'item')} due to retire stayed: the window holds no new input for them.")
    logged |= further.served
    unserved = {item.item_id for item in (*items, *further.reserve.items)} - _served_openly(past)
    served = {item_id: output for item_id, output in logged.items() if has_outputs and item_id in unserved}
    return _Drawn(items, further.reserve, quotas, served, population.length_cuts, topics, newest, notes)


def _served_openly(past: Sequence[TaskSet]) -> set[str]:
    """Return the ids of the items whose served outputs the last version has put in the open store."""
    if not (past and past[-1].about.has_logged_outputs):
        return set()
    return {item.item_id for item in (*past[-1].items, *past[-1].reserve)} - past[-1].sealed_ids


def _shortfalls(workspace: Workspace, items: Sequence[Item], quotas: Sequence[Quota]) -> Iterator[str]:
    size, distinct = workspace.config.task_set.size, sum(quota.stratum.distinct for quota in quotas)
    if distinct < size:
        yield f"The logs hold {counted(distinct, 'distinct input')}, fewer than size ({size:,})."
    if len(items) < min(size, distinct):
        is_split = LogMapping.of(workspace).has_steps
        rule = "a conversation is sealed whole" if is_split else "a session gives only one"
        yield f"The set has {len(items):,} items, as {rule}, and inputs that differ only in personal data are one."
    drawn = {item.stratum for item in items if item.subset == "rotating"}
    if empty := [quota.stratum.name for quota in quotas if quota.stratum.name not in drawn]:
        yield (
            f"No open item stands for {either(empty, 'and')}: its logs are gone, or its sessions were sealed or gave "
            "other items. A gate cannot speak for that traffic, so add logs that hold it and rotate."
        )
