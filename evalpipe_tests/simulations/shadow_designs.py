"""Generated days of traffic, a shadow evaluation that is run after each, and how often it blocks.

The parts, the queues, the rounds, the bets and the verdict are the product's. Scores come from the gate's reference
design. `python -m evalpipe_tests.simulations.shadow_designs` prints the figures of docs/accuracy.md.
"""

import math
import sys
from collections import Counter
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.optimize import brentq

from evalpipe.config.rules import Policy
from evalpipe.config.shadow import Shadow
from evalpipe.gate.evidence import Ahead, Evidence, Pairs
from evalpipe.gate.queues import Queues
from evalpipe.gate.rule import blocked_before_judging, decide, next_round
from evalpipe.shadow import rates
from evalpipe.shadow.harm import Series, changes_in
from evalpipe.shadow.parts import NEWEST, NEWEST_DAYS, new_groups, newest_count, parts_of, records_of, ungated
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.reserve_sizing import queue_lengths
from evalpipe.tasksets.strata import Stratum
from evalpipe_tests.simulations.gate_designs import REFERENCE, REFERENCE_WEIGHTS

LATE = len(REFERENCE_WEIGHTS)
POLICY, SETTINGS = Policy(), Shadow()
_OUTPUTS = Output("text"), Output(error="failed")


def _strata(counts, attributes=("a",)):
    return [Stratum(attributes, values, count, count, (values,)) for values, count in counts.items() if count]


@dataclass(frozen=True)
class Days:
    days: int = 40
    per_day: int = 500
    runs_a_day: int = 1
    late_from: int = 21
    late_share: float = 0.015
    drop: float = 0.0
    """In the first dimension."""
    drop_from: int = 1
    only_late: bool = False
    error_rates: tuple[float, float] = (0.01, 0.01)
    """The served system's and the candidate's."""

    def runs(self, count):
        """Yield the verdict at the end or the first block, its day, and the candidate's calls by then."""
        for number in range(count):
            shadow = Shadowed(self, np.random.default_rng([self.per_day, round(self.drop * 1000), number]))
            step, total = self.per_day // self.runs_a_day, self.days * self.per_day
            for requests in range(step, total + 1, step):
                if (verdict := shadow.look(requests, is_last=requests + step > total)) == "block":
                    break
            yield verdict, math.ceil(requests / self.per_day), len(shadow.sampled)

    def blocked(self, count):
        return sum(verdict == "block" for verdict, *_ in self.runs(count)) / count


class Shadowed:
    """One candidate's looks, with generated scores in place of calls. An item's id is its request's number."""

    def __init__(self, days, generator):
        day = np.arange(total := days.days * days.per_day) // days.per_day + 1
        self.values = generator.choice(LATE, total, p=REFERENCE_WEIGHTS)
        self.values[(day >= days.late_from) & (generator.random(total) < days.late_share)] = LATE
        self.luck = generator.random(total)
        self.failed = generator.random((2, total)) < np.array(days.error_rates)[:, None]
        design = REFERENCE
        shared, *own = generator.normal(size=(3, design.dimensions, total))
        latent = np.sqrt(design.correlation) * shared + np.sqrt(1 - design.correlation) * np.array(own)
        if days.drop:
            shift = brentq(lambda shift: design.true_score(shift) - design.true_score() + days.drop, 0, 20)
            latent[1, 0] -= shift * (day >= days.drop_from) * ((self.values == LATE) | (not days.only_late))
        self.scores = np.ma.MaskedArray(np.searchsorted(design.cuts, latent) / len(design.cuts))
        self.seed = int(generator.integers(2**32))
        self.asked = np.zeros((design.dimensions, total), dtype=bool)
        self.looks, self.sampled, self._items, self.per_day = [], {}, {}, days.per_day

    def look(self, requests, *, is_last):
        """Return the verdict. Before the last look, it is worked out only if it may be a block."""
        parts, queues, doubts = self._drawn(requests)
        self.looks.append(parts)
        by_name, by_id = {part.stratum: part for part in parts}, {item.item_id: item for item in queues.items}
        past = [Item(item_id, "") for item_id in self.sampled.keys() - by_id.keys()]
        earlier = changes_in(past, self._pairs(past) | self._successes(past))
        errors = {item.item_id: bool(self.failed[1, int(item.item_id)]) for item in past}
        everywhere, slices = np.ones(len(by_id), dtype=bool), {part.stratum: part.slices for part in parts}
        core = {item.item_id for item in queues.items if item.subset != "reserve"}
        due, evidence = {f"d{index}": core for index in range(len(self.asked))}, None
        while due:
            new = sorted(set().union(*due.values()) - self.sampled.keys())
            if len(self.sampled) + len(new) > SETTINGS.max_requests:
                if evidence is None:
                    return "no room"
                break
            self.sampled |= {one: (len(self.looks) - 1, by_name[by_id[one].stratum]) for one in new}
            for name, item_ids in due.items():
                self.asked[int(name[1:]), list(map(int, item_ids))] = True
            items = [item for item in queues.items if item.item_id in self.sampled]
            series, pairs = Series(self.looks, dict(self.sampled)), self._pairs(items, Ahead(everywhere, everywhere))
            evidence = Evidence(items, slices, pairs, [], self._outputs(items)[1], queues)
            evidence = series.with_errors(evidence, errors, has_failed=True)
            evidence = replace(evidence, harm_test=partial(series.p_values, earlier))
            if blocked_before_judging(evidence, POLICY):
                return "block"
            due = next_round(evidence, POLICY)
        pairs |= rates.with_a_failure(self._successes(items))
        if not is_last and min(evidence.harm_test(items, pairs).values()) > 0.05:
            return None
        verdict = decide(replace(evidence, pairs=pairs, doubts=[*evidence.doubts, *doubts]), POLICY).verdict
        return "no room" if due and verdict != "block" else verdict

    def _drawn(self, requests):
        values, newest = self.values[:requests], newest_count(requests, NEWEST_DAYS * self.per_day)
        is_newest = np.arange(requests) >= requests - newest
        order = np.argsort(self.luck[:requests])
        members = {
            (str(value), NEWEST if flag else ""): order[((values == value) & (is_newest == flag))[order]]
            for value in range(LATE + 1)
            for flag in (False, True)
        }
        before = _strata({(str(value),): round(1000 * weight) for value, weight in enumerate(REFERENCE_WEIGHTS)})
        groups = new_groups(before, _strata(Counter((str(value),) for value in values.tolist())))
        logged = _strata({member: len(rows) for member, rows in members.items()}, ("a", NEWEST))
        failed = {member: int(self.failed[0, rows].sum()) for member, rows in members.items()}
        parts, strata = zip(*parts_of(logged, failed, list(groups), SETTINGS), strict=True)
        core, reserve = [], []
        for part, stratum, length in zip(parts, strata, queue_lengths(records_of(parts), POLICY), strict=True):
            rows = np.concatenate([members[member] for member in stratum.members])
            rows = rows[np.argsort(self.luck[rows])][: min(part.items + length, SETTINGS.max_requests)].tolist()
            weight = part.requests / part.items
            core += [Item(str(row), "", stratum=part.stratum, weight=weight) for row in rows[: part.items]]
            reserve += [self._reserve_item(row, part.stratum) for row in rows[part.items :]]
        slices, counts = ({part.stratum: getattr(part, name) for part in parts} for name in ("slices", "requests"))
        return parts, Queues(core, slices, reserve, counts, seed=self.seed), list(ungated(groups, parts))

    def _reserve_item(self, row, stratum):
        if (row, stratum) not in self._items:
            self._items[row, stratum] = Item(str(row), "", subset="reserve", stratum=stratum)
        return self._items[row, stratum]

    def _outputs(self, items):
        rows = [int(item.item_id) for item in items]
        return [[_OUTPUTS[flag] for flag in side] for side in self.failed[:, rows].tolist()]

    def _successes(self, items):
        return rates.successes(items, *self._outputs(items))

    def _pairs(self, items, ahead=None):
        rows = [int(item.item_id) for item in items]
        answered = ~self.failed[:, rows].any(axis=0)
        return {
            f"d{index}": Pairs(*self.scores[:, index, rows], answered, ~asked[rows], ahead)
            for index, asked in enumerate(self.asked)
        }


UNCHANGED = Days()
DESIGNS = {
    "unchanged": (UNCHANGED, 80),
    "unchanged, 50 requests a day for 120 days": (Days(per_day=50, days=120), 5),
    "0.20 lower from day 3": (Days(drop=0.2, drop_from=3), 20),
    "0.20 lower from day 31": (Days(drop=0.2, drop_from=31), 20),
    "0.10 lower from day 3": (Days(drop=0.1, drop_from=3), 20),
    "0.10 lower from day 31": (Days(drop=0.1, drop_from=31), 20),
    "0.05 lower": (Days(drop=0.05), 20),
    "0.40 lower in the late group": (Days(drop=0.4, only_late=True), 20),
    "0.25 lower in the late group": (Days(drop=0.25, only_late=True), 10),
    "3% errors": (Days(error_rates=(0.01, 0.03)), 20),
}

if __name__ == "__main__":
    for name in sys.argv[1:] or DESIGNS:
        design, count = DESIGNS[name]
        verdicts, days, calls = zip(*design.runs(count), strict=True)
        blocked_on = sorted(day for verdict, day in zip(verdicts, days, strict=True) if verdict == "block")
        print(f"{name}: {dict(Counter(verdicts))}, {np.mean(calls):,.0f} calls, blocked on {blocked_on}", flush=True)
