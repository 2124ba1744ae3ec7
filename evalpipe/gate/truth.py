"""Sets predictions beside their outcomes, as evidence for the same gate that judges scores.

An item scores 1 if its prediction was right and 0 if not, and weighs its share of traffic times what a wrong prediction
on it costs. A cell's cost is then its whole stake times its shortfall from 1, so a test of scores is a test of costs.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from evalpipe.checks.kinds.prediction import Prediction
from evalpipe.config.predictions import OUTCOME, Predictions
from evalpipe.gate.comparison import MAX_MISSING, MIN_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Evidence, Pairs
from evalpipe.gate.groups import Groups
from evalpipe.stats.segments import Flags, Floats
from evalpipe.stats.thresholds import Choice
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.outcomes import Outcome, is_by_outcome, without_outcome
from evalpipe.wording import counted

COST = "cost"


@dataclass(frozen=True, slots=True)
class Predicted:
    """One system's predictions, aligned with the items. A class counts as a probability of 0 or 1."""

    present: Flags
    probabilities: Floats
    flagged: Flags
    threshold: float
    how: Literal["classes", "fixed", "chosen"]


@dataclass(frozen=True)
class Truth:
    drawn: Sequence[Item]
    drawn_slices: Mapping[str, Sequence[str]]
    outcomes: Sequence[Outcome | None]
    """Each item's outcome. It is None for an item that is left out, being adversarial or contaminated."""
    settings: Predictions
    advice: str | None = None
    """What to advise when one class has too few items, if they are not a task set's."""

    @cached_property
    def items(self) -> list[Item]:
        """The items, in strata that hold both classes.

        Among positives alone, flagging everything would look perfect.
        """
        names = {stratum: without_outcome(slices) for stratum, slices in self.drawn_slices.items()}
        return [replace(item, stratum=names.get(item.stratum, item.stratum)) for item in self.drawn]

    @cached_property
    def slices(self) -> dict[str, list[str]]:
        return {
            without_outcome(names): [name for name in names if not is_by_outcome(name)]
            for names in self.drawn_slices.values()
        }

    @cached_property
    def by_class(self) -> bool:
        """Whether the classes were drawn apart."""
        drawn = {name for names in self.drawn_slices.values() for name in names}
        return {f"{OUTCOME}=positive", f"{OUTCOME}=negative"} <= drawn

    @cached_property
    def groups(self) -> Groups:
        return Groups(self.items, self.slices)

    @cached_property
    def positive(self) -> Flags:
        return self.having({"positive"})

    @cached_property
    def known(self) -> Flags:
        return self.having({"positive", "negative"})

    @cached_property
    def open(self) -> Flags:
        return np.array([item.subset == "rotating" for item in self.items], dtype=np.bool_)

    @cached_property
    def stakes(self) -> Floats:
        return np.where(self.positive, self.settings.costs.miss, self.settings.costs.false_alarm)

    def having(self, outcomes: Collection[Outcome]) -> Flags:
        return np.array([outcome in outcomes for outcome in self.outcomes], dtype=np.bool_)

    def predicted(self, predictions: Sequence[Prediction | None]) -> Predicted:
        """No item is flagged by a threshold that was chosen with its outcome in view."""
        present = np.array([prediction is not None for prediction in predictions], dtype=np.bool_)
        probabilities = np.array([prediction or 0 for prediction in predictions], dtype=np.float64)
        if np.isin(probabilities, (0, 1)).all():
            return Predicted(present, probabilities, probabilities == 1, 1, "classes")
        if (fixed := self.settings.threshold) is not None:
            return Predicted(present, probabilities, probabilities >= fixed, fixed, "fixed")
        choice = self._choice(present)
        [flagged] = choice.held_out_flags(probabilities)
        return Predicted(present, probabilities, flagged, choice.threshold(probabilities), "chosen")

    def pairs(self, baseline: Predicted, candidate: Predicted, pairable: Flags | bool = True) -> dict[str, Pairs]:
        systems = baseline, candidate
        flags = self._comparable_flags(*systems)
        before, after = (
            np.ma.MaskedArray(flagged == self.positive, mask=~system.present, dtype=np.float64)
            for system, flagged in zip(systems, flags, strict=True)
        )
        return {COST: Pairs(before, after, self.known & pairable)}

    def _comparable_flags(self, first: Predicted, second: Predicted) -> list[Flags]:
        """A chosen threshold moves to flag as much as the other system does, where that is within noise of its best."""
        choice, flags = self._choice(first.present & second.present), [first.flagged, second.flagged]
        if not len(choice.places):
            return flags
        if first.how == second.how == "chosen":
            return choice.paired_flags(first.probabilities, second.probabilities) or flags
        for place, (moved, given) in enumerate([(first, second), (second, first)]):
            if moved.how == "chosen" and (alike := choice.flags_like(moved.probabilities, given.flagged)) is not None:
                flags[place] = alike
        return flags

    def _choice(self, present: Flags) -> Choice:
        """Sealed items have no say in a threshold, so they can confirm it."""
        usable = np.flatnonzero(self.open & self.known & present).tolist()
        places = np.array(sorted(usable, key=lambda place: self.items[place].item_id), dtype=np.int64)
        weights = np.array([self.items[place].weight for place in places], dtype=np.float64)
        return Choice(places, weights, weights * np.where(self.positive, self.stakes, -self.stakes)[places])

    def weighed(self, evidence: Evidence, pairs: Mapping[str, Pairs]) -> Evidence:
        """Add the evidence of costs to that of checks and budgets."""
        doubts = (*self._unknown(), *self._too_few(pairs[COST].judged))
        return replace(evidence, items=self.items, slices=self.slices, pairs=pairs, stakes=self.stakes, doubts=doubts)

    def _too_few(self, judged: Flags) -> Iterator[Reason]:
        """Thousands of negatives say nothing about misses."""
        pending = self.outcomes.count("pending")
        more = "raise task_set.size or oversample" if self.by_class else "add outcome to task_set.strata, oversample"
        advice = f"For more, {more} the rare class, and run `evalpipe rotate`."
        advice += f" Or wait for the {counted(pending, 'pending outcome')}." if pending else ""
        for name, in_class in (("positive", self.positive), ("negative", ~self.positive)):
            if (count := int((judged & in_class).sum())) < MIN_PAIRS:
                shortfall = f"Only {counted(count, f'{name} item')} could be compared"
                yield Reason(
                    "missing",
                    COST,
                    None,
                    f"{shortfall}, and promoting takes at least {MIN_PAIRS}. {self.advice or advice}",
                )
                return

    def _unknown(self) -> Iterator[Reason]:
        groups, due = self.groups, self.having({"positive", "negative", "unknown"})
        coverage = groups.coverage(groups.table([self.known]), groups.table([due]))
        for row, group in enumerate(groups.groups):
            count, weight = int(coverage.total[row, 0] - coverage.present[row, 0]), coverage.missing_weight[row, 0]
            if count > 1 and weight > MAX_MISSING:
                message = (
                    f"The outcome is overdue for {counted(count, 'item')}, {weight:.0%} of "
                    f"{group.name or 'the traffic'}. Add their rows; or if no row means a negative, say so in "
                    "predictions.outcome, as in coalesce(fraud, false)."
                )
                yield Reason("missing", COST, group.name, message)
                return

    def counts(self) -> dict[str, int]:
        by_outcome = Counter(self.outcomes)
        return {name: by_outcome[name] for name in ("positive", "negative", "pending", "unknown")}
