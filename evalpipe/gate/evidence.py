"""Defines what the gate is shown. A missing score is masked, so it can never be compared as a number."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from evalpipe.checks.summary import CheckSummary
from evalpipe.gate.decision import Falls, Reason
from evalpipe.gate.queues import Queues
from evalpipe.stats.scores import Masked, as_flags, as_masked, require_scores
from evalpipe.stats.segments import Floats
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


@dataclass(frozen=True, slots=True)
class Ahead:
    """What is known of a dimension's pairs before a system has come to them. It is aligned with the queues' items."""

    applies: NDArray[np.bool_]
    available: NDArray[np.bool_]
    """False where a system or a judge cannot be asked, as a recorded one without that row. The queue ends there."""


@dataclass(frozen=True, slots=True)
class Pairs:
    """Both systems' scores on one dimension, aligned with the items and masked where there is none."""

    baseline: Masked
    candidate: Masked
    applicable: NDArray[np.bool_]
    """False where the dimension's `when` leaves the item out, which is not the same as missing."""
    unasked: NDArray[np.bool_] | None = None
    """True where no cell has needed the pair so far, which is not the same as missing either."""
    ahead: Ahead | None = None
    needs_proof: bool = True
    step: float | None = None
    """The distance between anchors, where the scores are means and so do not show it."""
    applies: "Pairs | None" = None
    """Whether the dimension's `when` holds with each system's own context, as a pass/fail score."""
    drop_shown: float = 1.0
    """The least share of a true drop that shows in these scores. It is under 1 for a judge that may miss failures."""
    identical: NDArray[np.bool_] | None = None
    """True where both systems are known to have given the same output."""

    def __post_init__(self) -> None:
        require_scores(self.baseline, self.applicable)
        require_scores(self.candidate, self.applicable)

    @classmethod
    def of(
        cls,
        baseline: Sequence[float | None],
        candidate: Sequence[float | None],
        applicable: Sequence[bool] | None = None,
    ) -> Self:
        """Build pairs from lists with None for no score. By default the dimension applies to every item."""
        return cls(as_masked(baseline), as_masked(candidate), as_flags(applicable, len(baseline)))

    @property
    def asked(self) -> NDArray[np.bool_]:
        """Where a score is there or is missing."""
        return self.applicable if self.unasked is None else self.applicable & ~self.unasked

    @property
    def judged(self) -> NDArray[np.bool_]:
        """Where both systems have a score."""
        return self.asked & ~np.ma.getmaskarray(self.baseline) & ~np.ma.getmaskarray(self.candidate)

    @property
    def changes(self) -> Floats:
        """Candidate minus baseline, and 0 where there is no pair."""
        return np.where(self.judged, self.candidate.filled(0) - self.baseline.filled(0), 0)

    @property
    def changes_at_worst(self) -> Floats:
        """The same, with each missing score where it is worst for the candidate."""
        return np.where(self.asked, self.candidate.filled(0) - self.baseline.filled(1), 0)

    def without(self, unasked: NDArray[np.bool_]) -> Self:
        return replace(self, unasked=unasked if self.unasked is None else unasked | self.unasked)


HarmTest = Callable[[Sequence[Item], Mapping[str, Pairs]], Mapping[tuple[str, str | None], float]]
"""From the items and their pairs to the adjusted p value of a drop, by dimension and group."""


@dataclass(frozen=True, slots=True)
class Contaminated:
    """An item that was found in a prompt or a training file."""

    item_id: str
    source: str
    sealed: bool
    of_candidate: bool


@dataclass(frozen=True, slots=True)
class Evidence:
    items: Sequence[Item]
    slices: Mapping[str, Sequence[str]]
    """The names of the slices that each stratum belongs to."""
    pairs: Mapping[str, Pairs]
    """Each dimension's pairs. There are none with no rubric, or if checks or budgets block before judging."""
    checks: Sequence[CheckSummary]
    outputs: Sequence[Output | None]
    """The candidate's outputs, aligned with the items. None is missing evidence, such as a provider's outage."""
    queues: Queues | None = None
    """The order in which the cells read the items and the rest of the reserve. By default there is no reserve."""
    for_more_pairs: str = "More items would give them."
    """What would lengthen a queue that has run out."""
    proof_share: float = 1.0
    """The part of the false proofs that this comparison may use, where its candidate is one among several."""
    unqualified: Mapping[str, str] = field(default_factory=dict)
    """By dimension: why the judge is not qualified for it, and how to qualify it."""
    release: bool = False
    """Whether the sealed items are among the items, so that release weights apply."""
    contaminated: Sequence[Contaminated] = ()
    """The items that a system has been shown. They are not applicable in `pairs`."""
    stakes: NDArray[np.float64] | None = None
    """With predictions, what a wrong one costs on each item."""
    doubts: Sequence[Reason] = ()
    """What is lacking in the outcomes, or in the items that a dimension applies to."""
    ways_out: Sequence[str] = ()
    """What would supply the pairs that running again cannot."""
    can_retry: bool = True
    """Whether running again could supply any pair."""
    alarm_share: float = 1.0
    """The part of the false alarms that this comparison may use."""
    harm_test: HarmTest | None = None
    """For a comparison that is one of a series: the test that spans them all. A cell then blocks by that test alone."""
    excused_failures: int = 0
    """How many errors and empty outputs the failures of the served traffic account for."""
    later_repeats: Sequence[Sequence[Output | None]] = ()
    """The candidate's other repeats, each like `outputs`."""
    falls: Sequence[Falls] = ()
    """The items that fell to the worst anchor, with what trying them again has shown."""
    checked: frozenset[str] = frozenset()
    """The dimensions that are a check."""
    shadow_block: str | None = None
    """The decision_id of a block that shadow evaluation has given the candidate, and has not lifted."""

    def __post_init__(self) -> None:
        lengths = {len(self.items), *map(len, self.repeats), *(len(pairs.applicable) for pairs in self.pairs.values())}
        if len(lengths) > 1:
            raise ValueError("outputs and pairs must be aligned with the items")
        if not self.release and any(item.subset == "sealed" for item in self.items):
            raise ValueError("only a release may be judged on sealed items")

    @property
    def repeats(self) -> list[Sequence[Output | None]]:
        return [self.outputs, *self.later_repeats]

    @property
    def has_outputs(self) -> NDArray[np.bool_]:
        """Where the candidate has every repeat."""
        return np.array([None not in outputs for outputs in zip(*self.repeats, strict=True)], dtype=np.bool_)
