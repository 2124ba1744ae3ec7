"""Draws a version's reserve once its core is settled, and reads it from the logs."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from evalpipe.privacy.coverage import Coverage
from evalpipe.store.engine import Connection
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.freezing import plain_input, with_origin
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.population import Logged
from evalpipe.tasksets.records import strata_records
from evalpipe.tasksets.request_queues import Queued, RequestQueues
from evalpipe.tasksets.reserve import Reserve
from evalpipe.tasksets.reserve_picking import pick_reserve
from evalpipe.tasksets.reserve_sizing import reserve_sizes
from evalpipe.tasksets.run.logged_items import read_items
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.traffic.mapping import LogMapping

# Only its text shows that a request reads like a sealed one. Each further reading replaces those that did.
_READINGS = 5


@dataclass(frozen=True)
class DrawnReserve:
    reserve: Reserve = field(default_factory=Reserve)
    served: dict[str, Output] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def draw_reserve(
    workspace: Workspace,
    key: bytes,
    connection: Connection,
    quotas: Sequence[Quota],
    core: Sequence[Item],
    past: Sequence[TaskSet],
    shown: Sequence[Item],
) -> DrawnReserve:
    """`connection` holds the population that the `core` was drawn from, and `shown` every item that was ever open."""
    config, settings = workspace.config, workspace.config.task_set
    if config.predictions or settings.reserve == 0:
        return DrawnReserve()
    ever = [*core, *(item for task_set in past for item in task_set.items)]
    sealed = _still_sealed(ever)
    sealed_texts = set(map(plain_input, sealed))
    queues = RequestQueues(connection, quotas, settings.seed, core=core, sealed=sealed, used=[*ever, *shown])
    sizes = reserve_sizes(strata_records(quotas, core), queues.lengths(), config.gate, settings.reserve)
    last = past[-1].whole_reserve if past else Reserve()
    opened_before = {item.request_id for item in last.items if item.item_id not in last.follow_up_ids}

    read = _kept(workspace, past[-1]) if past else {}
    served: dict[str, Output] = {}
    for _ in range(_READINGS):
        picks = pick_reserve(queues, sizes.counts, core, opened_before, settings)
        requests = [queued.request for queued in (*picks.sampled, *picks.follow_ups)]
        unread = [request for request in requests if not _is_of(read.get(request.request_id), request)]
        items, outputs = read_items(workspace, key, unread) if unread else ([], {})
        for request, item in zip(unread, items, strict=True):
            read[request.request_id] = with_origin(item, request, settings.strata)
        served |= outputs
        barred = {request.request_id for request in requests if plain_input(read[request.request_id]) in sealed_texts}
        if not barred:
            break
        queues.leave_out(barred)

    def as_items(picked: Sequence[Queued]) -> list[Item]:
        return [
            replace(read[queued.request.request_id], subset="reserve", stratum=quotas[queued.stratum].stratum.name)
            for queued in picked
            if queued.request.request_id not in barred
        ]

    sampled, follow_ups = as_items(picks.sampled), as_items(picks.follow_ups)
    reserve = Reserve([*sampled, *follow_ups], frozenset(item.item_id for item in follow_ups))
    return DrawnReserve(reserve, served, sizes.notes)


def _kept(workspace: Workspace, last: TaskSet) -> dict[str | None, Item]:
    """Return the last reserve's items by request id, unless the logs would now be read in another way."""
    settings, about = workspace.config.task_set, last.about
    then = about.traffic_read.mapping, about.privacy, about.settings.strata
    is_alike = then == (LogMapping.of(workspace).version, Coverage.of(workspace), settings.strata)
    return {item.request_id: item for item in last.reserve} if is_alike and settings.rotate_fraction < 1 else {}


def _is_of(item: Item | None, request: Logged) -> bool:
    """Tell whether the item is this request as it is logged now. A later span or joined column may have changed it."""
    origin = request.location.input_digest, request.values
    return item is not None and (item.input_digest, tuple(item.logged_values.values())) == origin


def _still_sealed(ever: Sequence[Item]) -> list[Item]:
    """Return the sealed items of every version, retired ones too, but for those whose input has become open since."""
    opened = {plain_input(item) for item in ever if item.subset != "sealed"}
    return [item for item in ever if item.subset == "sealed" and plain_input(item) not in opened]
