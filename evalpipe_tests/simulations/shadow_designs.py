"""Generated days of traffic, a shadow evaluation that is run after each, and how often it blocks.

The looks, the quotas and the verdict are the product's. Scores come from the gate's reference design.
`python -m evalpipe_tests.simulations.shadow_designs` prints the figures of docs/accuracy.md.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import brentq

from evalpipe.config.rules import Policy
from evalpipe.config.shadow import Shadow
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.rule import decide
from evalpipe.shadow import looks
from evalpipe.shadow import rates as shadow_rates
from evalpipe.shadow.looks import Look, TrafficSnapshot
from evalpipe.shadow.quotas import quotas_for
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.strata import Stratum
from evalpipe_tests.simulations.gate_designs import REFERENCE, REFERENCE_WEIGHTS

LATE = len(REFERENCE_WEIGHTS)
_ANSWER, _ERROR = Output("text"), Output(error="failed")


def _strata(values):
    counts = enumerate(np.bincount(values).tolist())
    return [Stratum(("a",), (str(value),), count, count, ((str(value),),)) for value, count in counts if count]


@dataclass(frozen=True)
class Days:
    days: int = 40
    per_day: int = 500
    late_from: int = 20
    late_share: float = 0.015
    drop: float = 0.0
    """In the first dimension."""
    only_late: bool = False
    error_rates: tuple[float, float] = (0.01, 0.01)
    """The served system's and the candidate's."""
    plain_daily: bool = False
    """Instead, a fresh sample and the gate's whole 5% every day."""

    def run(self, generator):
        """The verdict that stands on each day, up to a block. A promote that the traffic has outgrown is told apart."""
        settings, total = Shadow(), self.days * self.per_day
        values = generator.choice(LATE, total, p=REFERENCE_WEIGHTS)
        values[(np.arange(total) >= self.late_from * self.per_day) & (generator.random(total) < self.late_share)] = LATE
        priority, scores = generator.random(total), self._scores(generator, values)
        failed = generator.random((2, total)) < np.array(self.error_rates)[:, None]
        before = _strata(np.repeat(range(LATE), np.round(np.multiply(REFERENCE_WEIGHTS, 1000)).astype(int)))
        past, had, verdicts, verdict = [], set(), [], "inconclusive"
        for day in range(1, self.days + 1):
            so_far = values[: (count := day * self.per_day)]
            now = TrafficSnapshot(count, count, count, "", looks.new_groups(before, _strata(so_far)))
            if self.plain_daily:
                past, priority = [], generator.random(total)
            if found := _fitting(looks.due(past, now, settings), now, so_far, priority, had):
                share, rows, items = found
                past.append(Look(len(past) + 1, now, len(rows), len(set(rows) - had), share))
                had.update(rows)
                rates = {f"a={value}": failed[0, :count][so_far == value].mean() for value in set(so_far.tolist())}
                evidence = shadow_rates.as_one_look(
                    _evidence(items, scores[:, :, rows], failed[:, rows]),
                    1 / looks.FOR_CELLS if self.plain_daily else share,
                    shadow_rates.Served(rates, count, has_failed=True),
                )
                if (verdict := decide(evidence, Policy()).verdict) == "block" and share:
                    return [*verdicts, "block"]
            stands = verdict == "promote" and not now.has_outgrown(past[-1].snapshot)
            verdicts.append("promote" if stands else "outgrown" if verdict == "promote" else "inconclusive")
        return verdicts

    def runs(self, count):
        generator = np.random.default_rng([self.per_day, round(self.drop * 1000)])
        return [self.run(generator) for _ in range(count)]

    def blocked(self, count):
        return sum(verdicts[-1] == "block" for verdicts in self.runs(count)) / count

    def _scores(self, generator, values):
        design = REFERENCE
        shared, *own = generator.normal(size=(3, design.dimensions, len(values)))
        latent = np.sqrt(design.correlation) * shared + np.sqrt(1 - design.correlation) * np.array(own)
        if self.drop:
            shift = brentq(lambda shift: design.true_score(shift) - design.true_score() + self.drop, 0, 20)
            latent[1, 0] -= shift * ((values == LATE) | (not self.only_late))
        return np.searchsorted(design.cuts, latent) / len(design.cuts)


def _fitting(wanted, now, values, priority, had):
    for due in wanted:
        size = due.size
        while size >= due.least_size:
            quotas = quotas_for(_strata(values), list(now.new_groups), size, Shadow().min_per_group)
            rows, items = _drawn(quotas, values, priority)
            if (added := len(set(rows) - had)) <= due.most_added:
                return due.alarm_share, rows, items
            size = min(size, len(rows)) - max(added - due.most_added, size // 10)
    return None


def _drawn(quotas, values, priority):
    rows, items = [], []
    for quota in quotas:
        inside = np.flatnonzero(np.isin(values, [int(value) for (value,) in quota.stratum.members]))
        rows += (own := inside[np.argsort(priority[inside])[: quota.open]].tolist())
        items += [Item(f"{row:06}", "", stratum=quota.stratum.name, weight=len(inside) / len(own)) for row in own]
    return rows, items


def _evidence(items, scores, failed):
    served, own = ([_ERROR if flag else _ANSWER for flag in side] for side in failed)
    both = ~failed.any(axis=0)
    pairs = {f"d{index}": Pairs(*np.ma.MaskedArray(scores[:, index]), both) for index in range(scores.shape[1])}
    return Evidence(items, {}, pairs | shadow_rates.with_a_failure(shadow_rates.successes(items, served, own)), [], own)


UNCHANGED = Days()

if __name__ == "__main__":
    for name, days, runs in (
        ("unchanged", UNCHANGED, 200),
        ("unchanged, 50 requests a day for 120 days", replace(UNCHANGED, per_day=50, days=120), 100),
        ("unchanged, a plain gate every day", replace(UNCHANGED, plain_daily=True), 40),
        ("0.05 lower everywhere", replace(UNCHANGED, drop=0.05), 50),
        ("0.25 lower in the late group", replace(UNCHANGED, drop=0.25, only_late=True), 50),
        ("0.40 lower in the late group", replace(UNCHANGED, drop=0.4, only_late=True), 50),
        ("errors from 1% to 3%", replace(UNCHANGED, error_rates=(0.01, 0.03)), 50),
    ):
        found = days.runs(runs)
        ends, daily = Counter(one[-1] for one in found), Counter(verdict for one in found for verdict in one)
        print(f"{name}: of {runs} runs, at the end {dict(ends)}; over their days {dict(daily)}", flush=True)
