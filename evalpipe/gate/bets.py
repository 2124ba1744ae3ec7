"""Runs the two bets on each cell's queue, and tells which pairs the cell needs next.

The safe bet is that the cell is within its tolerance. A promote needs every cell to win it, so it needs no allowance
for their number. The harm bet is that the cell has dropped, and the cells share the chance of a false block.

The requests of one session may rise or fall together. So both bets run on the first item of each session. The safe bet
must also win on all the items, where a long session counts by its traffic.

A judge that misses failures shows only a part of each drop. So the safe bet runs at that part of the tolerance, and
its bound is widened by as much. The harm bet needs no such allowance: a drop that the judge shows is there.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.gate.evidence import Pairs
from evalpipe.gate.queues import Queue, Queues
from evalpipe.stats import betting
from evalpipe.stats.segments import Flags, Floats, Integers

FALSE_PROOFS = 0.05
# Four falls and no rise stand out this far.
_LOOKS_WORSE = 2 - 1e-9
_LEAST_STEP = 4
_FIRST_LOOK = 100
# A queue with fewer independent items than this part of its full length counts as short.
_ENOUGH_INDEPENDENT = 0.75


class Column:
    """One dimension's pairs, aligned with every item of the queues, whether a system has come to it or not."""

    def __init__(self, pairs: Pairs, places: Integers, queues: Queues) -> None:
        """`places` says where in the queues each of the pairs' items is."""

        def spread(values: Floats | Flags, elsewhere: float) -> Floats:
            everywhere = np.full(len(queues.items), elsewhere, dtype=np.float64)
            everywhere[places] = values
            return everywhere

        self.applies = np.ones(len(queues.items), dtype=np.bool_) if pairs.ahead is None else pairs.ahead.applies.copy()
        self.applies[places] = pairs.applicable
        self.asked, self.judged = spread(pairs.asked, 0) > 0, spread(pairs.judged, 0) > 0
        self.available = queues.is_core | self.asked | (pairs.ahead is not None and pairs.ahead.available)
        self.changes = spread(pairs.changes, 0)
        self.at_worst = spread(pairs.changes_at_worst, 0)
        self.drop_shown = pairs.drop_shown
        self.identical = self.asked & (pairs.identical is not None and spread(pairs.identical, 0) > 0)
        self.is_core, self.queues = queues.is_core, queues

    def in_turn(self) -> Flags:
        """Flag the core, and the reserve items that were reached in their stratum's order.

        The others were picked for being in a group that looked bad, and would distort the figures of a larger one.
        """
        flags: Flags = self.is_core.copy()
        for queue in self.queues.by_stratum.values():
            waiting = (self.applies & self.available & ~self.asked)[queue.order]
            flags[queue.order[: _first(waiting)]] = True
        return flags


@dataclass(frozen=True)
class Bets:
    """Where one cell's bets stand."""

    column: Column
    queue: Queue
    """It holds only the items that the dimension applies to, and that can be had."""
    tolerance: float
    proof_share: float
    drop_shown: float = 1.0
    """The least share of a drop that the judge shows. It is 1 while every pair's outputs are identical."""

    @classmethod
    def on(cls, column: Column, queue: Queue, tolerance: float, proof_share: float) -> "Bets":
        applies, available = column.applies[queue.order], column.available[queue.order]
        random = int(applies[: min(queue.random, _first(applies & ~available))].sum())
        can_hide_a_drop = (column.asked & ~column.identical)[queue.order].any()
        drop_shown = column.drop_shown if can_hide_a_drop and tolerance < 1 else 1.0
        return cls(column, Queue(queue.order[applies & available], random), tolerance, proof_share, drop_shown)

    @property
    def judged_tolerance(self) -> float:
        """The tolerance in the judge's scores. No pairs are spent on the allowance for one that may show nothing."""
        return self.tolerance * (self.drop_shown or 1)

    def without_allowance(self) -> "Bets":
        return replace(self, drop_shown=1.0)

    def true_drop(self, judged_drop: float) -> float:
        """Return the largest drop that may lie behind this one in the judge's scores."""
        return min(round(judged_drop / self.drop_shown, 9), 1.0) if self.drop_shown else 1.0

    @cached_property
    def is_short(self) -> bool:
        """Whether the queue may end before a proof. It is then tested as a whole too, at its end."""
        full = betting.full_length(self.tolerance)
        if self.queue.random < full:
            return True
        return len(self.column.queues.one_per_draw(self.queue.order[:full])) < _ENOUGH_INDEPENDENT * full

    @cached_property
    def length(self) -> int:
        """How far the cell reads at most. A short queue is read to the last of its core items, if they lie beyond."""
        full, order = betting.full_length(self.tolerance), self.queue.order
        past_the_core = len(order) - _first(self.column.is_core[order][::-1])
        return min(len(order), max(full, past_the_core)) if self.is_short else full

    @cached_property
    def read(self) -> int:
        return _first(~self.column.asked[self.queue.order])

    @property
    def at_end(self) -> bool:
        return self.read >= self.length

    @property
    def takes_interval(self) -> bool:
        """Whether the interval at its end may give the proof. It is too narrow at the level of one among several."""
        return self.is_short and self.proof_share == 1

    @property
    def proof_level(self) -> float:
        """A short queue shares the chance of a false proof between its safe bet and the interval at its end."""
        return FALSE_PROOFS * self.proof_share / (2 if self.takes_interval else 1)

    @property
    def is_safe(self) -> bool:
        return self.tolerance == 1 or all(betting.is_won(wealth, self.proof_level) for wealth in self._safe_wealth)

    @cached_property
    def has_copies(self) -> bool:
        """Whether it has read one input twice, of those that the seal could have taken."""
        inputs = self.column.queues.sealable_inputs[self.queue.order[: self.read]]
        return len(np.unique(inputs)) < len(inputs)

    @property
    def bound(self) -> float:
        """It is in the judge's scores."""
        if self.tolerance == 1:
            return 1.0
        at_worst = self.column.at_worst
        return max(
            betting.largest_drop(at_worst[stream], self.judged_tolerance, self.proof_level) for stream in self._streams
        )

    @cached_property
    def p_value(self) -> float:
        """The chance that an unchanged system ever gives the harm bet as much wealth as it has had."""
        independent = self.column.queues.one_per_session(self._streams[0])
        return math.exp(-betting.harm_wealth(self.column.changes[independent]).max(initial=0))

    @property
    def p_value_by_request(self) -> float:
        """The same on all the pairs that were read, as if no two shared a session. It is 1 if none do."""
        read = self.queue.order[: self.read]
        if len(self.column.queues.one_per_session(read)) == len(read):
            return 1.0
        return math.exp(-max(betting.harm_wealth(self.column.changes[read])[-1], 0))

    @property
    def looks_worse(self) -> bool:
        """Whether all the cell's judged pairs, in its stream or not, show a drop of two standard errors."""
        changes = self.column.changes[self.queue.order]
        return bool(-changes.sum() >= _LOOKS_WORSE * np.sqrt((changes**2).sum()) > 0)

    def next_items(self, at_least: int, haste: float) -> Integers:
        """Return about what the open bet needs, times `haste`, and enough for the cell to have read `at_least`."""
        if self.read >= self.queue.random:
            step = float(self.length)
        elif self.is_safe:
            step = self.read / 3
        else:
            # The variance is steadied with one pair of a middling change.
            variance = ((self.column.at_worst[self._streams[0]] ** 2).sum() + 0.07) / (self.read + 1)
            lacking = -math.log(self.proof_level) - (
                min(wealth[-1] for wealth in self._safe_wealth) if self.read else 0
            )
            step = min(betting.pairs_to_show(variance, self.judged_tolerance, lacking), max(self.read, _FIRST_LOOK))
        until = max(self.read + math.ceil(max(step, _LEAST_STEP) * haste), at_least)
        ahead = self.queue.order[self.read : min(until, self.length)]
        return ahead[~self.column.asked[ahead]]

    @cached_property
    def _streams(self) -> list[Integers]:
        """The random sample that has been read and, if that is less, the part of it that was drawn independently."""
        stream = self.queue.order[: min(self.read, self.queue.random)]
        independent = self.column.queues.one_per_draw(stream)
        return [stream] if len(independent) == len(stream) else [stream, independent]

    @cached_property
    def _safe_wealth(self) -> list[Floats]:
        """A missing score counts against this bet, at the worst that it could be."""
        return [betting.safe_wealth(self.column.at_worst[stream], self.judged_tolerance) for stream in self._streams]


def _first(flags: Flags) -> int:
    """Return the place of the first true flag, or their number if there is none."""
    return int(flags.argmax()) if flags.any() else len(flags)
