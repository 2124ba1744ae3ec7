"""Splits the traffic since the freeze into the parts that are drawn apart, and gives each its share of the core."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from evalpipe.config.predictions import OUTCOME, Predictions
from evalpipe.config.shadow import Shadow
from evalpipe.config.tables import TaskSetSettings
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.groups import MIN_GROUP_PAIRS
from evalpipe.tasksets.allocation import Quota, allocate, apportion
from evalpipe.tasksets.outcomes import is_by_outcome, without_outcome
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.strata import Stratum, Values, is_among, is_in, pooled
from evalpipe.traffic.topics.names import NEW, TOPIC
from evalpipe.wording import counted

NEWEST, NEWEST_DAYS = "the newest requests", 1
POSITIVE, NEGATIVE, PENDING = (f"{OUTCOME}={outcome}" for outcome in ("positive", "negative", "pending"))
_NEW_AT, _NOTABLE, _LEAST_SIZE = 10, 0.01, MIN_PAIRS
_MOST_UNFITTED_IF_STEADY = 0.05
_FEWEST_NEWEST, _NEWEST_WITHOUT_CLOCKS = 100, 1000


@dataclass(frozen=True, slots=True)
class Part:
    """The newest requests of a stratum, or its others."""

    stratum: str
    slices: list[str]
    requests: int
    items: int
    """How many of them are in the core."""
    failure_rate: float
    """That of the served system."""
    groups: list[str]
    """The groups whose cells it lies in."""
    stake: float = 1.0
    """With predictions, what it costs to be wrong on all that one item stands for; 0 if the outcome is not known."""

    @property
    def whole(self) -> str:
        """The name of the stratum that it is a part of."""
        return self.stratum.removesuffix(f" ({NEWEST})")


def newest_count(requests: int, in_last_days: int) -> int:
    """Return how many requests form the group of the newest: those of the NEWEST_DAYS, within bounds.

    It has enough for a proof, and stays a small part where the clocks do not tell the requests apart.

    >>> newest_count(20_000, 1500), newest_count(20_000, 20_000), newest_count(2000, 30), newest_count(20_000, 0)
    (1500, 4000, 100, 1000)
    """
    return min(max(min(in_last_days or _NEWEST_WITHOUT_CLOCKS, requests // 5), _FEWEST_NEWEST), requests)


def new_groups(before: Sequence[Stratum], since: Sequence[Stratum]) -> dict[str, int]:
    """The requests of each group that had under a tenth of its present share at the freeze, the largest first.

    A stratum is named only if it is a new combination of values that are not new.
    """
    old, now = Counter[str](), Counter[str]()
    for requests, strata in ((old, before), (now, since)):
        for stratum in strata:
            requests.update(dict.fromkeys([stratum.name, *stratum.slices], stratum.requests))
    old_total, total = (sum(stratum.requests for stratum in strata) or 1 for strata in (before, since))
    new = {name for name in now if old[name] / old_total * _NEW_AT < now[name] / total}
    new -= {stratum.name for stratum in since if len(stratum.slices) > 1 and not new.isdisjoint(stratum.slices)}
    # About 1% of steady traffic fits no topic. A few such requests are no new group for a verdict to wait on.
    if now[unfitted := f"{TOPIC}={NEW}"] < min(MIN_GROUP_PAIRS, _MOST_UNFITTED_IF_STEADY * total):
        new.discard(unfitted)
    return {name: now[name] for name in sorted(new, key=lambda name: (-now[name], name))}


def ungated(new: Mapping[str, int], parts: Sequence[Part]) -> Iterator[Reason]:
    """Yield a reason for each group with traffic to speak of and too few items to be gated, that must have them.

    Those are the `new` groups, the newest requests, and any stratum whose logs are all gone.
    """
    total, groups = sum(part.requests for part in parts), Counter[str]()
    seen = {part.whole for part in parts if part.items}
    for part in parts:
        # A prediction's outcome comes late, so the newest can seldom be compared.
        if NEWEST in part.slices and {POSITIVE, NEGATIVE, PENDING}.isdisjoint(part.slices):
            groups[NEWEST] += part.requests
        if part.whole not in seen:
            groups[part.whole] += part.requests
    for name, requests in {**groups, **new}.items():
        items = sum(part.items for part in parts if part.stake and is_among(name, part.slices))
        if items < MIN_GROUP_PAIRS and (requests >= MIN_GROUP_PAIRS or requests / total >= _NOTABLE):
            why = "its logs are gone, its outcomes are pending, or shadow.size has no room for so many new groups"
            message = (
                f"Only {counted(items, 'item')} can be compared in {name}, which has {requests / total:.1%} of the "
                f"traffic since the freeze, and gating it takes {MIN_GROUP_PAIRS}: "
                f"{'run this again when it has more requests' if requests < MIN_GROUP_PAIRS else why}."
            )
            yield Reason("missing", None, name, message)


def parts_of(
    logged: Sequence[Stratum],
    failed: Mapping[Values, int],
    groups: Sequence[str],
    settings: Shadow,
    predictions: Predictions | None = None,
) -> list[tuple[Part, Stratum]]:
    """Return each part with the logged values that fall in it. `groups` are the new ones.

    The last value of each of the `logged` strata is NEWEST for the newest requests.
    """
    size = min(settings.size, settings.max_requests)
    while True:
        parts = _parts(logged, failed, groups, size, settings.min_per_group, predictions)
        excess = sum(part.items for part, _ in parts) - settings.max_requests
        if excess <= 0 or size == _LEAST_SIZE:
            return parts
        size = max(size - excess, _LEAST_SIZE)


def _parts(
    logged: Sequence[Stratum],
    failed: Mapping[Values, int],
    groups: Sequence[str],
    size: int,
    least: int,
    predictions: Predictions | None,
) -> list[tuple[Part, Stratum]]:
    requests = {stratum.values: stratum.requests for stratum in logged}
    # Requests are drawn, and not inputs, so each is room for an item.
    merged = [
        replace(one, attributes=one.attributes[:-1], values=one.values[:-1], distinct=one.requests) for one in logged
    ]
    quotas = _quotas(pooled(merged, ()), groups, size, least)
    newest = [sum(requests[one] for one in quota.stratum.members if one[-1] == NEWEST) for quota in quotas]
    in_proportion = sum(quota.open for quota in quotas) * sum(newest) // sum(requests.values())
    floors = [
        max(min(count, 1), quota.open - quota.stratum.requests + count)
        for quota, count in zip(quotas, newest, strict=True)
    ]
    of_newest = apportion(max(min(least, size // 2), in_proportion), newest, floors, newest)

    parts = []
    for quota, newest_items in zip(quotas, of_newest, strict=True):
        whole, slices = quota.stratum, quota.stratum.slices
        cells = (
            [without_outcome(slices), *(one for one in slices if not is_by_outcome(one))]
            if predictions
            else [whole.name, *slices]
        )
        for is_newest, items in ((False, max(quota.open - newest_items, 1)), (True, newest_items)):
            if not (members := tuple(one for one in whole.members if (one[-1] == NEWEST) == is_newest)):
                continue
            count, further = sum(requests[one] for one in members), [whole.name, NEWEST] if is_newest else []
            part = Part(
                stratum=f"{whole.name} ({NEWEST})" if is_newest else whole.name,
                slices=list(dict.fromkeys([*slices, *further])),
                requests=count,
                items=min(items, count),
                failure_rate=sum(failed.get(one, 0) for one in members) / count,
                groups=sorted({*cells, *further[1:]} - {"all"}),
            )
            if predictions:
                cost = predictions.costs.miss if POSITIVE in slices else predictions.costs.false_alarm
                part = replace(part, stake=cost * count / part.items * (POSITIVE in slices or NEGATIVE in slices))
            parts.append((part, replace(whole, members=members)))
    return parts


def records_of(parts: Sequence[Part]) -> list[StratumRecord]:
    total = sum(part.requests for part in parts)
    return [
        StratumRecord(part.stratum, part.slices, part.requests, part.requests / total, part.items) for part in parts
    ]


def _quotas(strata: Sequence[Stratum], groups: Sequence[str], size: int, least: int) -> list[Quota]:
    """Allocate as for a task set. Classes and new groups are the last to be pooled, and may take `size` items more."""
    present = {name for stratum in strata for name in stratum.slices}
    wanted = {name: max(size // 3, 2 * MIN_PAIRS) for name in (POSITIVE, NEGATIVE) if name in present}
    protected = [*present & {POSITIVE, NEGATIVE, PENDING}, *groups[: size // (2 * least) or 1]]
    settings = TaskSetSettings(
        size=size, min_per_group=least, sealed_fraction=0, oversample=dict.fromkeys(protected, 1.0)
    )
    quotas, spare = list(allocate(strata, settings).quotas), size
    for group, count_wanted in (wanted | dict.fromkeys(groups, least)).items():
        places = [place for place, quota in enumerate(quotas) if is_in(quota.stratum, group)]
        held, room = [quotas[place].open for place in places], [quotas[place].stratum.requests for place in places]
        counts = apportion(min(count_wanted, sum(held) + spare), room, held, room)
        spare -= sum(counts) - sum(held)
        for place, count in zip(places, counts, strict=True):
            quotas[place] = replace(quotas[place], open=count)
    return quotas
