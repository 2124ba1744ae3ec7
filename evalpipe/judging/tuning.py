"""Chooses among a judge's variants on the learning part, and measures the chosen one's gain on the held-out part."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Labelled
from evalpipe.judging.exam import Exam
from evalpipe.judging.example import Example
from evalpipe.judging.judge import JudgeDescription
from evalpipe.judging.kappa_gaps import kappa_with_raters
from evalpipe.judging.next_step import NextStep
from evalpipe.judging.probes import Judgments
from evalpipe.judging.qualification import FEWEST_JUDGED, Fault
from evalpipe.labels.agreement import interval_of, value_of
from evalpipe.stats.agreement import kappa_gap


@dataclass(frozen=True)
class Gain:
    """The judge's kappa with the raters before and after, on the held-out outputs that both have labelled."""

    outputs: int
    before: float | None = None
    before_interval: tuple[float, float] | None = None
    after: float | None = None
    after_interval: tuple[float, float] | None = None
    change_interval: tuple[float, float] | None = None

    @property
    def is_clear(self) -> bool:
        return self.change_interval is not None and self.change_interval[0] > 0

    @property
    def is_clear_loss(self) -> bool:
        return self.change_interval is not None and self.change_interval[1] < 0


@dataclass(frozen=True)
class TunedDimension:
    kappa: Gain
    examples: int
    """How many examples were added to the prompt. `clarifications` of them are disputes that gold settled."""
    clarifications: int
    attempt: int
    qualified: bool
    faults: list[Fault]


@dataclass(frozen=True, kw_only=True)
class TuneResult:
    judge: JudgeDescription
    tuned: JudgeDescription
    """The listed judge whose model did best, and the version that it has with the prompt file."""
    prompt_file: str | None
    """None if another listed judge did best with no prompt at all."""
    gained: bool
    """Whether kappa rose by more than noise on some dimension, and fell by that much on none."""
    qualified: bool
    variants: int
    dimensions: dict[str, TunedDimension]
    next: NextStep


def distance_from_raters(examples: Sequence[Example], judgments: Judgments, dimension: Dimension) -> float:
    """Sum the squared differences in score, which unlike kappa are defined on a few outputs. No label counts as 1."""
    return sum(
        fmean((judgment.score - dimension.score(label)) ** 2 for label in examples[index].people.values())
        if isinstance(judgment, Labelled)
        else 1
        for index, judgment in judgments.items()
    )


def gain(exam: Exam, before: Judgments, after: Judgments, dimension: Dimension) -> Gain:
    """`exam` is that of the tuned judge."""
    both = [
        index
        for index in sorted({*exam.counting} & {*exam.held_out})
        if isinstance(before.get(index), Labelled) and isinstance(after.get(index), Labelled)
    ]
    if len(both) < FEWEST_JUDGED:
        return Gain(len(both))
    old, new = (kappa_with_raters(*exam.among(both, judgments), dimension) for judgments in (before, after))
    change = kappa_gap(new, old)
    figures = value_of(old.mean), interval_of(old.mean), value_of(new.mean), interval_of(new.mean)
    return Gain(len(both), *figures, change.interval if change else None)
