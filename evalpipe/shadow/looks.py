"""When a shadow evaluation may look at the traffic again, and what part of the false alarms each look may use.

Full looks are few and their parts sum to one, so the chance of any false block stays within the gate's however often
one asks. Between and after them, interim looks keep the verdict on the present traffic: they have no part, so a test
against noise can only withhold a promote. Whether a look is due depends on the traffic alone, never on a score.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalpipe.config.shadow import Shadow
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.groups import MIN_GROUP_PAIRS
from evalpipe.tasksets.strata import Stratum
from evalpipe.wording import counted

ALARM_SHARES = (0.2, 0.2, 0.1, 0.1, 0.1, 0.1, 0.1, 0.1)
FOR_CELLS = 0.8
"""Of a look's part. The rest is for the count of the candidate's errors."""
KEPT_FOR_NEW_GROUPS = 2
_NEW_AT = 10
_NOTABLE = 0.01


@dataclass(frozen=True, slots=True)
class TrafficSnapshot:
    """The traffic since the freeze, at one moment."""

    requests: int
    """Within the window. Once that is full they stop growing, however many come."""
    arrived: int
    """Within it or not."""
    comparable: int
    """All that arrived; with predictions those that have an outcome, and none until both classes can be gated."""
    basis: str
    """The digest of how the logs are read and stratified."""
    new_groups: Mapping[str, int]
    """The requests of each."""

    def since(self, earlier: "TrafficSnapshot") -> int:
        return max(self.arrived - earlier.arrived, self.comparable - earlier.comparable, 0)

    def has_outgrown(self, earlier: "TrafficSnapshot") -> bool:
        """Whether this is other traffic than an earlier look was drawn from. Erasures can make it less, yet newer."""
        return (self.basis, self.arrived, self.comparable) != (earlier.basis, earlier.arrived, earlier.comparable)


@dataclass(frozen=True, slots=True)
class Look:
    number: int
    snapshot: TrafficSnapshot
    size: int
    added: int
    """Its requests that no earlier look had."""
    alarm_share: float
    """0 for an interim look."""


@dataclass(frozen=True, slots=True)
class Due:
    size: int
    least_size: int
    most_added: int
    alarm_share: float


def new_groups(before: Sequence[Stratum], since: Sequence[Stratum]) -> dict[str, int]:
    """The requests of each group that had under a tenth of its present share at the freeze, the largest first.

    A stratum is named only if it is a new combination of values that are not new.
    """
    old, now = _requests_by_group(before), _requests_by_group(since)
    old_total, total = (sum(stratum.requests for stratum in strata) or 1 for strata in (before, since))
    new = {name for name in now if old[name] / old_total * _NEW_AT < now[name] / total}
    new -= {stratum.name for stratum in since if len(stratum.slices) > 1 and not new.isdisjoint(stratum.slices)}
    return {name: now[name] for name in sorted(new, key=lambda name: (-now[name], name))}


def due(past: Sequence[Look], now: TrafficSnapshot, settings: Shadow) -> list[Due]:
    """The looks that are called for. The first that the cap on requests has room for is taken."""
    full, left = _full(past), settings.max_requests - sum(look.added for look in past)
    share = ALARM_SHARES[len(full)] if len(full) < len(ALARM_SHARES) and now.comparable else 0
    next_full = Due(settings.size + len(full) * _step(settings), MIN_PAIRS, left, share)
    if not past:
        return [next_full] if now.requests >= MIN_PAIRS else []
    interim = Due(max(next_full.size - _step(settings), settings.size), MIN_PAIRS, left, 0)
    possible = []
    if share and (not full or any(_is_ready(name, now, full[-1], settings) for name in now.new_groups)):
        possible.append(next_full)
    elif any(_is_ready(name, now, past[-1], settings) for name in now.new_groups):
        possible.append(interim)
    # Growth leaves room for a new group's look, and is not worth one that is smaller than the first.
    least, room = settings.size, left - min(settings.size, settings.max_requests // 10)
    if share and full and (wanted := next_full_look_at(past, settings)) is not None and now.comparable >= wanted:
        possible.append(replace(next_full, least_size=least, most_added=room))
    if now.has_outgrown(past[-1].snapshot):
        possible.append(replace(interim, least_size=least, most_added=room))
    return possible


def next_full_look_at(past: Sequence[Look], settings: Shadow) -> int | None:
    """The comparable requests that growth alone needs for it; None if growth can bring none."""
    if not 0 < len(full := _full(past)) < len(ALARM_SHARES) - KEPT_FOR_NEW_GROUPS:
        return None
    last = full[-1].snapshot
    return last.comparable + max(round(min(last.comparable, last.requests) * settings.growth), _step(settings))


def uncovered(
    look: Look, now: TrafficSnapshot, items: Mapping[str, int], settings: Shadow, *, another_is_due: bool
) -> list[Reason]:
    """The traffic that the look does not speak for. `items` is how many of each new group it can compare."""
    reasons = []
    for_a_look = (
        "Run this again for the look that is due."
        if another_is_due
        else f"shadow.max_requests ({settings.max_requests:,}) has no room for another look, or the logs are gone. "
        "Raise it, or run `evalpipe rotate`."
    )
    if now.has_outgrown(look.snapshot):
        what = (
            f"Look {look.number} has not seen the newest traffic"
            if now.basis == look.snapshot.basis
            else f"The settings of the logs, the strata or the window have changed since look {look.number}"
        )
        reasons.append(Reason("missing", None, None, f"{what}. {for_a_look}"))
    for name, requests in now.new_groups.items():
        weight = requests / now.requests
        if _is_ready(name, now, look, settings):
            advice = for_a_look
        elif items[name] >= MIN_GROUP_PAIRS or (weight < _NOTABLE and requests < MIN_GROUP_PAIRS):
            continue
        elif requests < settings.min_per_group:
            advice = f"It is not gated yet: a look is due when it has {settings.min_per_group}."
        else:
            advice = (
                f"The look can compare {counted(items[name], 'item')} of it, too few to gate: its inputs or sessions "
                "repeat, its outcomes are pending, or shadow.size has no room for so many new groups."
            )
        said = f"{name} is new since the set was frozen, with {counted(requests, 'request')}"
        reasons.append(Reason("missing", None, name, f"{said} ({weight:.1%} of traffic). {advice}"))
    return reasons


def _full(past: Sequence[Look]) -> list[Look]:
    return [look for look in past if look.alarm_share]


def _is_ready(group: str, now: TrafficSnapshot, last: Look, settings: Shadow) -> bool:
    return last.snapshot.new_groups.get(group, 0) < settings.min_per_group <= now.new_groups[group]


def _step(settings: Shadow) -> int:
    return settings.size // 3


def _requests_by_group(strata: Sequence[Stratum]) -> Counter[str]:
    requests: Counter[str] = Counter()
    for stratum in strata:
        requests.update(dict.fromkeys([stratum.name, *stratum.slices], stratum.requests))
    return requests
