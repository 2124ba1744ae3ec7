"""Keeps a qualification honest: which labelled outputs count for a judge, and what a tuned judge must show on them.

A judge that was never tuned is measured on all of them, and one that was on the held-out part alone. An output that the
judge has been given never counts. Single mistakes are listed only from the learning part. Of many tries one is lucky,
so the bar rises with each that fails.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Labelled
from evalpipe.judging.example import Example
from evalpipe.judging.kappa_gaps import lag_behind_raters
from evalpipe.judging.probes import Judgments
from evalpipe.judging.qualification import (
    FEWEST_JUDGED,
    MARGIN,
    MIN_ITEMS,
    MIN_UNCOMMON,
    ExamSummary,
    Fault,
    Qualification,
    label_faults,
    misjudged,
)
from evalpipe.judging.sittings import (
    MOST_ATTEMPTS,
    Answers,
    SeenOutput,
    Sitting,
    answers_digest,
    earlier_attempts,
    earlier_failures,
    earlier_near_misses,
    identity_of,
    is_tuned,
    recorded_parts,
)
from evalpipe.judging.split import HELD_OUT_SHARE, is_held_out
from evalpipe.stats.agreement import Gap
from evalpipe.wording import counted

FALSE_PASSES = 0.1
"""The chance, over any number of rounds of tuning, that a judge just too weak is qualified."""
_ABOUT_LABELS = ("too_few_labels", "one_sided_labels", "raters_disagree", "anchor_order")
_MOST_GROWTH = 4


@dataclass(frozen=True)
class Exam:
    """The labelled outputs of one dimension, divided for one judge. The lists hold indices into `examples`."""

    examples: Sequence[Example]
    judge: str
    counts_as: str
    tuned: bool
    attempt: int
    """From 1. It is 0 for a judge that was never tuned."""
    round: int
    """Its place in a run of failed sittings, from 1, or the attempt if that is later. More labels do not reset it."""
    held_out: list[int]
    learning: list[int]
    counting: list[int]
    memorised: Mapping[int, str]
    """Where each output that the judge has been given was found."""
    spent: list[int]
    left_for_next: int
    """How many held-out items will count for a judge that is made after this one."""

    @classmethod
    def set_for(
        cls,
        judge: str,
        examples: Sequence[Example],
        memorised: Mapping[int, str],
        history: Sequence[Sitting],
        judgments: Judgments,
    ) -> "Exam":
        """`judgments` may be empty, for an estimate. The judge is then taken to differ from all earlier ones."""
        ids = [example.case.item.item_id for example in examples]
        answers, parts = _answers(examples, judgments), recorded_parts(history)
        counts_as = identity_of(judge, history, answers)
        tuned, attempts = is_tuned(counts_as, history, set(ids)), earlier_attempts(counts_as, history)
        is_held = [
            parts[key] if key in parts else is_held_out(one.case.item) for key, one in zip(ids, examples, strict=True)
        ]
        held_out = [index for index, held in enumerate(is_held) if held]
        unseen = [index for index in (held_out if tuned else range(len(ids))) if index not in memorised]
        spent = {index for index in unseen if tuned and attempts.get(ids[index], 0) >= MOST_ATTEMPTS}
        counting = [index for index in unseen if index not in spent]
        attempt = 1 + max((attempts.get(ids[index], 0) for index in counting), default=0) if tuned else 0
        learning = [index for index, held in enumerate(is_held) if not held]
        left = len({ids[index] for index in held_out if attempts.get(ids[index], 0) + tuned < MOST_ATTEMPTS})
        parts_of_exam = held_out, learning, counting, memorised, sorted(spent)
        failures = earlier_failures(counts_as, [examples[index].output_key for index in counting], history)
        place = max(attempt, 1 + failures) if tuned else 1 + earlier_near_misses(counts_as, answers, history)
        return cls(examples, judge, counts_as, tuned, attempt, place, *parts_of_exam, left)

    @property
    def recalled(self) -> dict[int, str]:
        """The memorised outputs that would otherwise count. A tuned judge may be given the learning part."""
        learning = set(self.learning if self.tuned else ())
        return {index: place for index, place in self.memorised.items() if index not in learning}

    @property
    def secret(self) -> list[Example]:
        """The examples that no judge may be given: the held-out ones, and those that may be sealed."""
        learning = set(self.learning)
        return [example for index, example in enumerate(self.examples) if index not in learning or not example.is_open]

    def next_shortage(self, cause: str) -> Fault:
        """Return what a judge that is made after this one would lack."""
        outlook = (
            f"A changed judge needs {MIN_ITEMS} held-out items at the least, and often 100 to 200. "
            f"{self.left_for_next} are left for it."
        )
        return Fault("too_few_labels", f"{cause} {outlook}".strip(), _held_out_of(MIN_ITEMS - self.left_for_next))

    def among(self, indices: Sequence[int], judgments: Judgments) -> tuple[list[Example], Judgments]:
        """Return these examples, and their judgments by their place in that list."""
        given = {place: judgments[index] for place, index in enumerate(indices) if index in judgments}
        return [self.examples[index] for index in indices], given

    def graded(
        self, report: Qualification, judgments: Judgments, dimension: Dimension, min_kappa: float
    ) -> Qualification:
        """Complete the report that `assess` made of the outputs that count."""
        # The raters' agreement is a fact about the rubric, for which every label is evidence.
        faults = label_faults(self.examples, dimension, min_kappa)
        faults = list(self._shortages(faults, dimension, min_kappa))
        faults += [self._with_outlook(fault) for fault in report.faults if fault.kind not in _ABOUT_LABELS]
        if (self.tuned or self.round > 1) and not faults:
            faults += self._doubts(judgments, dimension)
        learning = [index for index in self.learning if index not in self.memorised]
        mistakes = misjudged(self.examples, judgments, dimension)
        shown = {index for index in learning if self.examples[index].is_open}
        places = sorted(set(self.recalled.values()))
        return replace(
            report,
            qualified=not faults,
            faults=faults,
            mistakes=len(mistakes.keys() & {*learning, *self.counting}),
            wrong=[mistake for index, mistake in mistakes.items() if index in shown],
            exam=ExamSummary(
                self.tuned,
                self.attempt,
                len(self.learning),
                len(self.held_out),
                len(self.spent),
                len(self.recalled),
                places,
            ),
        )

    def sitting(
        self, report: Qualification, judgments: Judgments, dimension: Dimension, configured: Sequence[str]
    ) -> Sitting:
        """Return the record of this exam. It is an attempt only if it gave figures."""
        answers, held_out = _answers(self.examples, judgments), set(self.held_out)
        attempted = set(self.counting if self.tuned and report.judged >= FEWEST_JUDGED else ())
        outputs = [
            SeenOutput(*example.output_key, index in held_out, index in attempted)
            for index, example in enumerate(self.examples)
            if example.output_key in answers
        ]
        erred = bool(report.mistakes) or any(fault.kind == "judge_disagrees" for fault in report.faults)
        given = answers_digest(answers, outputs)
        fell_short = any(fault.kind in ("judge_disagrees", "not_shown") for fault in report.faults)
        lag = lag_behind_raters(*self.among(self.counting, judgments), dimension) if fell_short else None
        near = lag is not None and had_a_chance(lag)
        return Sitting(self.judge, self.counts_as, sorted(configured), outputs, given, erred, report.qualified, near)

    def _shortages(self, of_all: list[Fault], dimension: Dimension, min_kappa: float) -> Iterator[Fault]:
        """Yield the faults of the labels, with any shortage stated for the outputs that count."""
        counting = [self.examples[index] for index in self.counting]
        shortage = next((fault for fault in label_faults(counting, dimension, min_kappa) if fault.labels_needed), None)
        if shortage is None or len(counting) == len(self.examples):
            yield from of_all
            return
        causes = []
        if self.recalled:
            places = " and ".join(sorted(set(self.memorised.values())))
            causes.append(
                f"The judge has been given {len(self.memorised)} of the {len(self.examples)} labelled outputs, in "
                f"{places}, so they say nothing of how it does on others."
            )
        if self.tuned:
            causes.append("This judge is newer than the first mistakes shown, so only held-out labels count for it.")
        if self.spent:
            causes.append(f"Of those, {len(self.spent)} have served {MOST_ATTEMPTS} attempts, and no longer count.")
        if shortage.kind == "too_few_labels":
            left = len({example.case.item.item_id for example in counting})
            causes.append(f"That leaves {counted(left, 'item')}, and it takes {MIN_ITEMS}.")
        else:
            causes.append(f"That leaves fewer than {MIN_UNCOMMON} outputs outside the commonest label.")
        kind = "attempts_spent" if self.spent else "memorised" if self.recalled else shortage.kind
        yield Fault(kind, " ".join(causes), self._to_label(shortage.labels_needed))
        yield from (fault for fault in of_all if not fault.labels_needed)

    def _with_outlook(self, fault: Fault) -> Fault:
        """Say now if a better judge could not be qualified either, before an attempt is spent on it."""
        if fault.kind != "judge_disagrees" or self.left_for_next >= MIN_ITEMS:
            return fault
        return replace(self.next_shortage(fault.message), kind=fault.kind)

    def _doubts(self, judgments: Judgments, dimension: Dimension) -> Iterator[Fault]:
        """Yield a fault unless the judge is within the margin by more than luck would give in this round."""
        lag = lag_behind_raters(*self.among(self.counting, judgments), dimension)
        if lag is None:
            yield Fault("not_shown", "The labels that count do not define kappa.", self._to_label(MIN_ITEMS))
            return
        if (clear_by := lag.errors_below(MARGIN)) < luck_allowed(self.round, tuned=self.tuned):
            setting = (
                f"held-out outputs, in round {self.round} of tuning"
                if self.tuned
                else f"outputs, after {counted(self.round - 1, 'failed qualification')} on them"
            )
            yield Fault(
                "not_shown",
                f"Its kappa is within {MARGIN:g} of the raters', but with {len(self.counting)} {setting}, that may "
                "be luck.",
                self._to_label(outputs_to_add(len(self.counting), clear_by, self.round, tuned=self.tuned)),
            )

    def _to_label(self, counting: float) -> int:
        return _held_out_of(counting) if self.tuned else math.ceil(counting)


def _held_out_of(wanted: float) -> int:
    """Return how many items must be labelled for so many to be held out, nine times in ten.

    >>> _held_out_of(50)
    83
    """
    return math.ceil((wanted + 1.28 * math.sqrt(wanted * (1 - HELD_OUT_SHARE))) / HELD_OUT_SHARE)


def had_a_chance(lag: Gap) -> bool:
    """A judge that misses the margin by three standard errors had none, and so raises the bar for no other."""
    return lag.value - 3 * lag.standard_error < MARGIN


def luck_allowed(place: int, *, tuned: bool = True) -> float:
    """Return the standard errors by which the round in this place must clear the margin.

    All rounds of tuning share `FALSE_PASSES`. For judges that were never tuned the bar starts at the margin itself.

    >>> [round(luck_allowed(number), 2) for number in (1, 2, 5, 20)]
    [1.64, 2.13, 2.71, 3.49]
    >>> [round(luck_allowed(number, tuned=False), 2) for number in (1, 2, 5, 20)]
    [0.0, 0.97, 1.83, 2.82]
    """
    return NormalDist().inv_cdf(1 - (FALSE_PASSES if tuned else 1) / (place * (place + 1)))


def outputs_to_add(counting: int, clear_by: float, place: int, *, tuned: bool = True) -> float:
    """Return how many more outputs that count would take a judge that is clear by so much through the next round.

    >>> round(outputs_to_add(counting=60, clear_by=1.5, place=1))
    61
    """
    growth = min((luck_allowed(place + 1, tuned=tuned) / max(clear_by, 1e-6)) ** 2, _MOST_GROWTH)
    return max((growth - 1) * counting, FEWEST_JUDGED)


def _answers(examples: Sequence[Example], judgments: Judgments) -> Answers:
    return {
        examples[index].output_key: given.label for index, given in judgments.items() if isinstance(given, Labelled)
    }
