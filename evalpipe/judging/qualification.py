"""The rule by which a judge may decide a release: the raters agree, and it agrees with them about as well."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from statistics import fmean

import polars as pl

from evalpipe.checks.subject import as_text
from evalpipe.config.rules import Dimension
from evalpipe.judging.case import Labelled
from evalpipe.judging.error_rates import error_rates
from evalpipe.judging.example import Example, settled_label
from evalpipe.judging.probes import DECIDING, Judgments, Probe, read_probes, too_many_missing
from evalpipe.judging.reversed_anchors import doubt_from_labels
from evalpipe.labels.agreement import Scale, interval_of, ratings_of, reaches, twice_labelled, value_of
from evalpipe.labels.raters import GOLD
from evalpipe.stats.agreement import MIN_SHARED, Coefficient, Pairings, cohen_kappas, outputs_by_level
from evalpipe.stats.misclassification import JudgeErrors
from evalpipe.wording import counted

RULE = 3
"""Raise it with any change to the rule or the probes, so that stored qualifications are measured again."""
MIN_ITEMS = 50
MIN_UNCOMMON = 10
MARGIN = 0.1
"""How far the judge's kappa may lie below the people's."""
FEWEST_JUDGED = MIN_SHARED
"""Figures on fewer outputs than this would reveal single judgments, and one of those may be a sealed item's."""
_JUDGE = ""
"""No rater has this name, and it sorts before them all."""


@dataclass(frozen=True, slots=True)
class Fault:
    kind: str
    """docs/reference/qualification.md lists the kinds."""
    message: str
    labels_needed: int = 0
    """About how many more items two raters must label to put it right."""


@dataclass(frozen=True, slots=True)
class GroupAgreement:
    group: str
    items: int
    kappa: float | None
    judge_kappa: float | None
    judge_interval: tuple[float, float] | None

    @property
    def lag(self) -> float:
        """How far the judge's kappa lies below the raters'."""
        return (self.kappa or 0) - (self.judge_kappa or 0)


@dataclass(frozen=True, slots=True)
class Mistake:
    item_id: str
    system: str
    output: str | None
    gold: str
    label: str
    reason: str | None


@dataclass(frozen=True, slots=True)
class ExamSummary:
    """How the labelled outputs were divided for the judge. The counts are of outputs."""

    tuned: bool
    """Whether the judge is newer than the first mistakes that were shown, so that only held-out outputs count."""
    attempt: int
    """Its place among the tuned judges that have been held against these outputs, from 1. It is 0 if it is not one."""
    learning: int
    held_out: int
    spent: int
    """The held-out outputs that have served too many attempts to count."""
    memorised: int
    found_in: list[str]


@dataclass(frozen=True, slots=True)
class Qualification:
    """What was measured of one judge on one dimension. It is stored as the `report` of the table qualifications."""

    qualified: bool
    faults: list[Fault]
    outputs: int = 0
    judged: int = 0
    human_kappa: float | None = None
    judge_kappa: float | None = None
    judge_interval: tuple[float, float] | None = None
    gold_kappa: float | None = None
    """Kappa with the gold label, or else with the raters' majority. It flatters, so it is not the test."""
    lean: float | None = None
    """The judge's mean score less the people's."""
    errors: JudgeErrors | None = None
    """How often it passes a bad output and fails a good one. The gate's bounds allow for both."""
    groups: list[GroupAgreement] = field(default_factory=list)
    probes: dict[str, Probe] = field(default_factory=dict)
    mistakes: int = 0
    wrong: list[Mistake] = field(default_factory=list)
    """The mistakes on open items of the learning part, the largest first."""
    exam: ExamSummary | None = None
    absent: int = 0
    """The labelled outputs that had no text to judge."""
    judgments: int = 0
    complete: bool = False
    """Whether another run would find nothing to retry."""


def people_faults(labels: pl.DataFrame, dimension: Dimension, min_kappa: float) -> list[Fault]:
    """Return the reasons why no judge can be qualified on these labels."""
    people = twice_labelled(labels).filter(pl.col("rater") != GOLD)
    ratings = ratings_of(people, Scale.ranked(list(dimension.anchors)))
    faults = []
    items, by_level = people["item_id"].n_unique(), outputs_by_level(ratings)
    if items < MIN_ITEMS:
        message = f"It takes {MIN_ITEMS} items with two raters' labels, and there are {items}."
        faults.append(Fault("too_few_labels", message, MIN_ITEMS - items))
    elif (uncommon := int(by_level.sum() - by_level.max() + 1e-9)) < MIN_UNCOMMON:
        commonest = list(dimension.anchors)[by_level.argmax()]
        message = f"It takes {MIN_UNCOMMON} outputs with another label than {commonest}, and there are {uncommon}."
        # Likely failures fill up to half of a sheet.
        faults.append(Fault("one_sided_labels", message, max(2 * (MIN_UNCOMMON - uncommon), FEWEST_JUDGED)))
    kappa = cohen_kappas(Pairings.of(ratings), ratings.distances).mean
    if not reaches(value_of(kappa), min_kappa) and (not faults or (kappa and items >= MIN_ITEMS)):
        message = f"The raters' kappa is {_shown(kappa, min_kappa)}, and it must reach {min_kappa:g}."
        faults.append(Fault("raters_disagree", message))
    if items >= MIN_ITEMS and (doubt := doubt_from_labels(dimension, people["label"].to_list())):
        faults.append(Fault("anchor_order", doubt))
    return faults


def label_faults(examples: Sequence[Example], dimension: Dimension, min_kappa: float) -> list[Fault]:
    return people_faults(_frame([example.people for example in examples], examples), dimension, min_kappa)


def assess(
    examples: Sequence[Example],
    dimension: Dimension,
    kind: str,
    first: Judgments,
    again: Mapping[str, Judgments],
    min_kappa: float,
) -> Qualification:
    """Apply the rule to a judge of this kind. `first` has its judgments of the examples, `again` of `probe_cases`."""
    faults = label_faults(examples, dimension, min_kappa)
    if len(examples) < FEWEST_JUDGED:
        return Qualification(False, faults, len(examples))
    labelled = {index: judgment for index, judgment in first.items() if isinstance(judgment, Labelled)}
    human_kappa, judge_kappa = _kappas(examples, labelled, dimension)
    probes = read_probes(examples, dimension, kind, first, again, value_of(human_kappa))
    faults += _judge_faults(len(examples), len(labelled), human_kappa, judge_kappa, probes)
    if len(labelled) < FEWEST_JUDGED:
        return Qualification(False, faults, len(examples), len(labelled), value_of(human_kappa))
    gold = {index: label for index in labelled if (label := settled_label(examples[index].labels))}
    against_gold = [{GOLD: label, _JUDGE: labelled[index].label} for index, label in gold.items()]
    gold_kappa = _kappa(_frame(against_gold, [examples[index] for index in gold]), dimension)
    human_scores = [fmean(map(dimension.score, examples[index].people.values())) for index in labelled]
    return Qualification(
        qualified=not faults,
        faults=faults,
        outputs=len(examples),
        judged=len(labelled),
        human_kappa=value_of(human_kappa),
        judge_kappa=value_of(judge_kappa),
        judge_interval=interval_of(judge_kappa),
        gold_kappa=value_of(gold_kappa),
        lean=fmean(judgment.score for judgment in labelled.values()) - fmean(human_scores),
        errors=error_rates(examples, labelled, dimension),
        groups=list(_groups(examples, labelled, dimension)),
        probes=probes,
    )


def misjudged(examples: Sequence[Example], judgments: Judgments, dimension: Dimension) -> dict[int, Mistake]:
    """Return by index where the judge differs from the settled label, the largest difference first."""
    mistakes = {
        index: _mistake(examples[index], gold, judgment)
        for index, judgment in judgments.items()
        if isinstance(judgment, Labelled) and (gold := settled_label(examples[index].labels)) and gold != judgment.label
    }
    return dict(
        sorted(mistakes.items(), key=lambda pair: -abs(dimension.score(pair[1].label) - dimension.score(pair[1].gold)))
    )


def _judge_faults(
    outputs: int, judged: int, human: Coefficient | None, judge: Coefficient | None, probes: Mapping[str, Probe]
) -> Iterator[Fault]:
    retry = "Run again to retry them, or add the rows to a recorded file."
    if too_many_missing(outputs - judged, outputs):
        yield Fault(
            "missing", f"The judge gave no label to {outputs - judged} of {counted(outputs, 'output')}. {retry}"
        )
    elif untested := [name for name in DECIDING if probes[name].status == "missing"]:
        message = f"{DECIDING[untested[0]]} could not be tested. {probes[untested[0]].message}"
        yield Fault("missing", f"{message} Run again to retry the others.")
    if human and judged >= FEWEST_JUDGED and not reaches(value_of(judge), human.value - MARGIN):
        yield Fault(
            "judge_disagrees",
            f"Its kappa with the raters is {_shown(judge, human.value - MARGIN)}, more than {MARGIN:g} below their "
            f"{human.value:.2f} with each other.",
        )
    yield from (Fault(name, f"{probe.message} Try another judge.") for name, probe in probes.items() if probe.decides)


def _shown(kappa: Coefficient | None, bar: float) -> str:
    """Format kappa with enough digits to show that it is under the bar."""
    return "undefined" if kappa is None else f"{kappa.value:.{3 if bar - kappa.value < 0.01 else 2}f}"


def _frame(labels: Sequence[Mapping[str, str]], examples: Sequence[Example]) -> pl.DataFrame:
    rows = [
        (example.case.item.item_id, str(index), rater, label)
        for index, (by_rater, example) in enumerate(zip(labels, examples, strict=True))
        for rater, label in by_rater.items()
    ]
    return pl.DataFrame(rows, dict.fromkeys(["item_id", "system_id", "rater", "label"], pl.String), orient="row")


def _kappa(labels: pl.DataFrame, dimension: Dimension, only: int | None = None) -> Coefficient | None:
    ratings = ratings_of(labels, Scale.ranked(list(dimension.anchors)))
    return cohen_kappas(Pairings.of(ratings, only), ratings.distances).mean


def _kappas(
    examples: Sequence[Example], labelled: Mapping[int, Labelled], dimension: Dimension
) -> tuple[Coefficient | None, Coefficient | None]:
    """Return the raters' mean kappa with each other, and the judge's mean kappa with each of them."""
    everyone = [
        example.people | ({_JUDGE: labelled[index].label} if index in labelled else {})
        for index, example in enumerate(examples)
    ]
    labels = _frame(everyone, examples)
    human = _kappa(labels.filter(pl.col("rater") != _JUDGE), dimension)
    return human, _kappa(labels, dimension, only=0) if labelled else None


def _groups(
    examples: Sequence[Example], labelled: Mapping[int, Labelled], dimension: Dimension
) -> Iterator[GroupAgreement]:
    members: dict[str, list[int]] = {}
    for index in labelled:
        for group in examples[index].groups:
            members.setdefault(group, []).append(index)
    for group in sorted(members, key=lambda name: (-len(members[name]), name)):
        if len(indices := members[group]) >= FEWEST_JUDGED:
            judged = dict(enumerate(labelled[index] for index in indices))
            human, judge = _kappas([examples[index] for index in indices], judged, dimension)
            yield GroupAgreement(group, len(indices), value_of(human), value_of(judge), interval_of(judge))


def _mistake(example: Example, gold: str, judgment: Labelled) -> Mistake:
    case = example.case
    shown = as_text(case.output.tool_calls) if case.output.only_calls_tools else case.output.text
    return Mistake(case.item.item_id, case.system_name, shown, gold, judgment.label, judgment.reason)
