"""The bets that can block a candidate. They go on through all its looks, so it may be looked at any number of times.

A bet starts at each look, on the requests that were first sampled then or later, so a good past cannot hide a late
drop. A cell's wealth is the weighted sum of its bets. For an unchanged candidate no pair is expected to gain, whichever
request it is of and whyever it was asked for, and all the weights sum to less than 1. A session's requests may
rise or fall together, so only the first that was sampled of each is bet on.
"""

import math
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from evalpipe.config.project import ANSWERED
from evalpipe.gate.comparison import FALSE_ALARMS
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import firsts_of
from evalpipe.gate.reasons import where
from evalpipe.shadow.parts import Part
from evalpipe.stats import betting
from evalpipe.stats.segments import Flags, Floats
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

# The parts of the false blocks: for the rubric, for the rates of success and of applying, and for the count of errors.
_FOR_RUBRIC, _FOR_RATES, _FOR_ERRORS = 0.7, 0.1, 0.15
_KINDS_OF_RATE = 3
# The tests of a fixed size cannot block. They hold back an unchanged candidate at this part of the gate's level.
_FOR_DOUBTS = 0.1
# The first look's bet has this weight. Half of the rest is given out by the time that so many requests are sampled.
_FOR_FIRST, _HALF_AT = 1 / 3, 3000

Changes = dict[str, dict[str, float]]
"""By dimension and item id, the change of each pair that was judged."""


def changes_in(items: Sequence[Item], pairs: Mapping[str, Pairs]) -> Changes:
    item_ids = [item.item_id for item in items]
    return {
        name: dict(zip(compress(item_ids, both.judged), both.changes[both.judged].tolist(), strict=True))
        for name, both in pairs.items()
    }


@dataclass(frozen=True)
class Series:
    looks: Sequence[Sequence[Part]]
    """Each look's parts, oldest first."""
    sampled: Mapping[str, tuple[int, Part]]
    """By item id, the place in `looks` of the one that first sampled it, and the part that it was in then."""
    sessions: Mapping[str, int | None] = field(default_factory=dict)
    """The session of each of those items, in the order in which they were sampled."""

    def with_further(self, items: Sequence[Item]) -> "Series":
        """Add items that the last look has come to."""
        parts = {part.stratum: part for part in self.looks[-1]}
        further = {item.item_id: (len(self.looks) - 1, parts[item.stratum]) for item in items}
        sessions = {item.item_id: item.session_digest for item in items}
        return Series(self.looks, {**further, **self.sampled}, {**self.sessions, **sessions})

    def p_values(
        self, earlier: Changes, items: Sequence[Item], pairs: Mapping[str, Pairs]
    ) -> dict[tuple[str, str | None], float]:
        """The gate's `HarmTest`. `earlier` has the pairs of other items. No dimension of a rubric has a space."""
        in_rubric, p_values = sum(" " not in name for name in pairs), {}
        for name, present in changes_in(items, pairs).items():
            share = _FOR_RATES / (_KINDS_OF_RATE + in_rubric) if " " in name else _FOR_RUBRIC / in_rubric
            by_item = earlier.get(name, {}) | present
            changes = np.array([by_item.get(item_id, 0) for item_id in self.sampled]) * self._is_first
            for group, (scales, weights) in self._cells.items():
                moved = np.flatnonzero(changes * scales)
                wealth = betting.harm_wealth_since((changes * scales)[moved], self._periods[moved], weights * share)
                p_values[name, group] = math.exp(-max(wealth, 0))
        return p_values

    def with_errors(self, evidence: Evidence, earlier: Mapping[str, bool], *, has_failed: bool) -> Evidence:
        """Excuse the candidate's errors until the bet on their count is won, unless no log `has_failed`.

        `earlier` tells whether it failed on each of the other items that it was called on.
        """
        evidence = replace(evidence, alarm_share=_FOR_DOUBTS)
        if not has_failed:
            return evidence
        made = zip(evidence.items, evidence.outputs, strict=True)
        present = {item.item_id: not output.answered for item, output in made if output}
        if self._error_wealth({**earlier, **present}, self._starts) >= -math.log(FALSE_ALARMS * _FOR_ERRORS):
            return evidence
        checks = [replace(check, max_rate=1.0) if check.name == ANSWERED else check for check in evidence.checks]
        return replace(evidence, checks=checks, excused_failures=len(present), doubts=list(self._failing(present)))

    def _failing(self, failed: Mapping[str, bool]) -> Iterator[Reason]:
        """The count over all items could excuse a small group that fails outright. That holds back a promote."""
        by_group = defaultdict[str, dict[str, bool]](dict)
        for item_id in failed.keys() & self.sampled.keys():
            for group in self.sampled[item_id][1].groups:
                by_group[group][item_id] = failed[item_id]
        for group, flags in sorted(by_group.items()):
            if self._error_wealth(flags, np.eye(1, len(self.looks))[0]) >= math.log(
                len(by_group) / FALSE_ALARMS / _FOR_DOUBTS
            ):
                message = (
                    f"The candidate gave an error or an empty output for {sum(flags.values()):,} of "
                    f"{counted(len(flags), 'item')} {where('slice', group)}, more than production's rate explains."
                )
                yield Reason("check", None, group, message)

    def _error_wealth(self, failed: Mapping[str, bool], weights: Floats) -> float:
        """Each call counts by the rate at which production failed in its part, and all by no less than its mean."""
        requests = sum(part.requests for part in self.looks[-1])
        served = sum(part.requests * part.failure_rate for part in self.looks[-1])
        totals = np.zeros((3, len(self.looks)))
        for item_id in failed.keys() & self.sampled.keys():
            look, part = self.sampled[item_id]
            totals[:, look] += failed[item_id], 1, part.failure_rate
        errors, calls, expected = totals[:, ::-1].cumsum(axis=1)[:, ::-1]
        return betting.count_wealth(errors, served, np.maximum(calls / requests, expected / max(served, 1)), weights)

    @cached_property
    def _is_first(self) -> Flags:
        """Flag the items that are the first of their session to have been sampled."""
        firsts = firsts_of(list(self.sessions.values()))
        later = set(compress(self.sessions, firsts != np.arange(len(firsts))))
        return np.array([item_id not in later for item_id in self.sampled], dtype=np.bool_)

    @cached_property
    def _periods(self) -> np.ndarray:
        return np.array([look for look, _ in self.sampled.values()], dtype=np.int64)

    @cached_property
    def _starts(self) -> Floats:
        """The weight of the bet that starts at each look. A later one's follows from what the look before it sampled.

        So looking more often splits the weight among more starts, and takes none away from a stretch of traffic.
        """
        before = np.append(0, np.bincount(self._periods, minlength=len(self.looks)).cumsum()[:-1])
        return np.append(_FOR_FIRST, (_FOR_FIRST - 1) * np.diff(_HALF_AT / (_HALF_AT + before)))

    @cached_property
    def _cells(self) -> dict[str | None, tuple[Floats, Floats]]:
        """By group: what each item's change is multiplied by, and the weight of the bet that starts at each look.

        The overall cell has half of each start, and the groups of that look share the other half.
        """
        largest, scales = (
            defaultdict[tuple[int, str | None], float](float),
            defaultdict[str | None, Floats](lambda: np.zeros(len(self.sampled))),
        )
        weights = defaultdict[str | None, Floats](lambda: np.zeros(len(self.looks)), {None: self._starts / 2})
        for look, parts in enumerate(self.looks):
            groups = {group for part in parts for group in part.groups}
            for part in parts:
                for group in (None, *part.groups):
                    largest[look, group] = max(largest[look, group], part.stake)
            for group in groups:
                weights[group][look] = self._starts[look] / 2 / len(groups)
        for place, (look, part) in enumerate(self.sampled.values()):
            for group in (None, *part.groups) if part.stake else ():
                scales[group][place] = part.stake / largest[look, group]
        return {group: (scales[group], weights[group]) for group in scales}
