"""Follows up a group that is too small to gate, or a value that was pooled into `other`, while it seems to collapse."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from evalpipe.gate.bets import Column
from evalpipe.gate.decision import Reason
from evalpipe.stats.betting import harm_wealth
from evalpipe.stats.segments import Floats, Integers, Segments, share
from evalpipe.wording import counted

LARGE_DROP = 0.4
_LEAST_STEP, _MOST_PAIRS = 4, 60
# Seven items that fall all the way, and none that rises, are this unlikely.
_UNLIKELY = 0.05


@dataclass(frozen=True, slots=True)
class FollowUp:
    """A small group whose judged pairs show a large drop in one dimension."""

    dimension: str
    group: str
    pairs: int
    drop: float
    p_value: float
    """The p value on the first pair of each session."""
    p_value_by_request: float
    level: float
    next_items: Integers

    @property
    def blocks(self) -> bool:
        return self.p_value <= self.level

    @property
    def unfinished(self) -> Reason:
        message = f"{self.dimension} needs more pairs in {self.group}. Run the gate to judge them."
        return Reason("missing", self.dimension, self.group, message)

    def reasons(self) -> Iterator[Reason]:
        fell = f"{self.dimension} fell by {self.drop:.2f} in {self.group} ({counted(self.pairs, 'pair')})"
        if self.blocks:
            yield Reason("regression", self.dimension, self.group, f"{fell}, which is beyond noise.")
        elif self.p_value_by_request <= _UNLIKELY:
            advice = "Read those items. To gate it, raise `task_set.size` or oversample it, and rotate the set."
            yield Reason("within_noise", self.dimension, self.group, f"{fell}, a group too small to gate. {advice}")


def follow_ups(
    columns: Mapping[str, Column], groups: Mapping[str, Integers], tolerated: float, level: float
) -> Iterator[FollowUp]:
    """`level` is the chance of a false block that all these groups share."""
    if not groups:
        return
    names, members = list(groups), Segments.of([places.tolist() for places in groups.values()])
    for dimension, column in columns.items():
        pairs = members.sum(column.judged[members.items])
        drops = share(-members.sum(column.changes[members.items]), pairs)
        for index in np.flatnonzero((drops >= LARGE_DROP) & (drops > tolerated)).tolist():
            places, count = groups[names[index]], int(pairs[index])
            waiting = places[(column.applies & column.available & ~column.asked)[places]]
            room = max(_MOST_PAIRS - int(column.asked[places].sum()), 0)
            yield FollowUp(
                dimension,
                names[index],
                count,
                float(drops[index]),
                p_value=_p_value(column.changes[column.queues.one_per_session(places)]),
                p_value_by_request=_p_value(column.changes[places]),
                level=level / len(groups) / len(columns),
                next_items=waiting[: min(max(count, _LEAST_STEP), room)],
            )


def _p_value(changes: Floats) -> float:
    return math.exp(-max(harm_wealth(changes)[-1], 0))
