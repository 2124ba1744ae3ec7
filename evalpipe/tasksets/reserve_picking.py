"""Picks the reserve: the first requests of each stratum, in a random order that is the same in every version.

It is a simple random sample of requests, so a much-repeated input recurs in it by its share of the traffic.
"""

import math
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from evalpipe.config.tables import TaskSetSettings
from evalpipe.tasksets.allocation import Quota
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.request_queues import Queued, RequestQueues
from evalpipe.tasksets.reserve_sizing import FEWEST_IN_RESERVE
from evalpipe.tasksets.strata import OTHER, Slice

ROTATIONS = 4
"""What the reserve opens can never be sealed. So it leaves enough unopened inputs for this many rotations."""


@dataclass(frozen=True)
class ReservePicks:
    sampled: list[Queued]
    follow_ups: list[Queued]


def pick_reserve(
    queues: RequestQueues,
    sizes: Sequence[int],
    core: Sequence[Item],
    opened_before: Collection[str | None],
    settings: TaskSetSettings,
) -> ReservePicks:
    """Pick up to `sizes` requests from the strata. `opened_before` has the ids of those in the last reserve."""
    firsts = queues.firsts(sizes)
    to_leave = [_inputs_to_leave(quota, settings) for quota in queues.quotas]
    ends = [
        _end(queue, unopened, opened_before)
        for queue, unopened in zip(firsts, queues.last_unopened(to_leave), strict=True)
    ]
    sampled = [queued for queue in firsts for queued in queue if queued.luck < ends[queued.stratum]]
    taken = {queued.request.request_id for queued in sampled}
    counts = Counter(value for queued in sampled for value in enumerate(queued.request.values))
    short = {value for value in _pooled_values(core, queues.quotas, settings) if counts[value] < FEWEST_IN_RESERVE}
    follow_ups = []
    for queued in queues.firsts_with(short, FEWEST_IN_RESERVE, ends):
        values = short.intersection(enumerate(queued.request.values))
        if queued.request.request_id not in taken and any(counts[value] < FEWEST_IN_RESERVE for value in values):
            follow_ups.append(queued)
            counts.update(values)
    return ReservePicks(sampled, follow_ups)


def _inputs_to_leave(quota: Quota, settings: TaskSetSettings) -> int:
    """Count the unopened inputs that the next rotations need. Their open items take some of them too, by chance."""
    if not (quota.sealed and settings.rotate_fraction):
        return 0
    opened, sealed = (math.ceil(ROTATIONS * settings.rotate_fraction * n) for n in (quota.open, quota.sealed))
    undrawn = max(0, quota.stratum.distinct - quota.open - quota.sealed)
    return math.ceil(sealed * undrawn / max(undrawn - opened, sealed))


def _end(queue: Sequence[Queued], unopened: Sequence[float], opened_before: Collection[str | None]) -> float:
    """Return the luck before which a stratum's reserve ends, so that the inputs which first occur later stay unopened.

    It keeps at least half of its length, and every request that the last reserve has opened already.
    """
    kept = (
        queued for n, queued in enumerate(queue) if n < len(queue) // 2 or queued.request.request_id in opened_before
    )
    earliest = max((queued.luck for queued in kept), default=0)
    return min((luck for luck in unopened if luck > earliest), default=math.inf)


def _pooled_values(core: Sequence[Item], quotas: Sequence[Quota], settings: TaskSetSettings) -> Iterator[Slice]:
    values_of = {quota.stratum.name: quota.stratum.values for quota in quotas}
    for item in core:
        for place, name in enumerate(settings.strata):
            if values_of[item.stratum][place] == OTHER != item.logged_values[name]:
                yield place, item.logged_values[name]
