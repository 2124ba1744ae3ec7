"""When a shadow evaluation may look at the traffic again, and what part of the false alarms each look may use.

Looks are few and their parts sum to one, so the chance of any false block stays within the gate's however often one
asks. Whether a look is due depends on the traffic alone, never on an output or a score.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from evalpipe.config.shadow import Shadow
from evalpipe.gate.comparison import MIN_GROUP_PAIRS, MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.tasksets.strata import Stratum
from evalpipe.wording import counted

ALARM_SHARES = (0.2, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1)
FOR_CELLS = 0.8
"""Of a look's part. The rest is for the count of the candidate's errors."""
KEPT_FOR_NEW_GROUPS = 2
_NEW_AT = 10
_NOTABLE = 0.01


@dataclass(frozen=True, slots=True)
class NewGroup:
    """A slice or a stratum that had under a tenth of its present share of traffic when the set was frozen."""

    name: str
    requests: int
    weight: float


@dataclass(frozen=True, slots=True)
class Look:
    number: int
    requests: int
    """Since the freeze, when it was drawn."""
    size: int
    added: int
    """Its requests that no earlier look had."""
    new_groups: Mapping[str, int]
    """The requests that each new group had then."""

    @property
    def alarm_share(self) -> float:
        return ALARM_SHARES[self.number - 1]


@dataclass(frozen=True, slots=True)
class Due:
    size: int
    most_added: int
    for_new_group: bool
    """If so, a smaller look is better than none."""


def new_groups(before: Sequence[Stratum], since: Sequence[Stratum]) -> list[NewGroup]:
    """The largest first. A stratum is named only if it is a new combination of values that are not new."""
    old, now = _requests_by_group(before), _requests_by_group(since)
    old_total, total = (sum(one.requests for one in strata) or 1 for strata in (before, since))
    new = {name for name in now if old[name] / old_total * _NEW_AT < now[name] / total}
    new -= {one.name for one in since if len(one.slices) > 1 and not new.isdisjoint(one.slices)}
    return [NewGroup(name, now[name], now[name] / total) for name in sorted(new, key=lambda name: (-now[name], name))]


def due(past: Sequence[Look], requests: int, groups: Sequence[NewGroup], settings: Shadow) -> Due | None:
    left = settings.max_requests - sum(look.added for look in past)
    if not past:
        return Due(settings.size, left, for_new_group=True) if requests >= MIN_PAIRS else None
    size = settings.size + len(past) * _step(settings)
    if len(past) < len(ALARM_SHARES) and any(_is_ready(group, past[-1], settings) for group in groups):
        return Due(size, left, for_new_group=True)
    if (wanted := next_look_at(past, settings)) is not None and requests >= wanted:
        return Due(size, left - settings.size, for_new_group=False)
    return None


def next_look_at(past: Sequence[Look], settings: Shadow) -> int | None:
    """The requests since the freeze that growth alone needs for another look; None if it can bring no more."""
    left = settings.max_requests - sum(look.added for look in past)
    if len(past) >= len(ALARM_SHARES) - KEPT_FOR_NEW_GROUPS or left < settings.size + _step(settings):
        return None
    return past[-1].requests + max(round(past[-1].requests * settings.growth), _step(settings))


def uncovered(groups: Sequence[NewGroup], look: Look, items: Mapping[str, int], settings: Shadow) -> list[Reason]:
    """The new groups that stand in the way of promoting. `items` is how many each has in the look."""
    reasons = []
    for group in groups:
        said = f"{group.name} is new since the set was frozen, with {counted(group.requests, 'request')}"
        if _is_ready(group, look, settings):
            advice = "No look, or too little of shadow.max_requests, is left for it. Run `evalpipe rotate`."
        elif items[group.name] >= MIN_GROUP_PAIRS or (group.weight < _NOTABLE and group.requests < MIN_GROUP_PAIRS):
            continue
        elif group.requests < settings.min_per_group:
            advice = f"It is not gated yet: a look is due when it has {settings.min_per_group}."
        else:
            advice = (
                f"The look has {counted(items[group.name], 'item')} of it, too few to gate: its inputs or sessions "
                "repeat, or shadow.size has no room for so many new groups."
            )
        reasons.append(Reason("missing", None, group.name, f"{said} ({group.weight:.1%} of traffic). {advice}"))
    return reasons


def _is_ready(group: NewGroup, last: Look, settings: Shadow) -> bool:
    return last.new_groups.get(group.name, 0) < settings.min_per_group <= group.requests


def _step(settings: Shadow) -> int:
    return settings.size // 3


def _requests_by_group(strata: Sequence[Stratum]) -> Counter[str]:
    requests: Counter[str] = Counter()
    for stratum in strata:
        requests.update(dict.fromkeys([stratum.name, *stratum.slices], stratum.requests))
    return requests
