"""Looks for the known faults of judges. Each probe changes one thing that should not change a label.

Sheets favour the outputs that the judge marked down, some of them by bad luck, and those rise on any second look. So a
shift is a finding only if it holds against fresh judgments too. Those controls are paid for once a shift has shown.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Literal

import numpy as np

from evalpipe.calls.missing import Missing
from evalpipe.config.rules import Dimension
from evalpipe.identity import digest
from evalpipe.judging.case import Case, Labelled, Phrasing
from evalpipe.judging.example import Example
from evalpipe.judging.padding import padded_case, respaced_case
from evalpipe.labels.agreement import value_of
from evalpipe.stats.agreement import Pairings, Ratings, cohen_kappas
from evalpipe.stats.segments import Floats
from evalpipe.stats.sign_test import chance_of_lead

PROBED = 60
"""How many outputs of a dimension each probe has judged again."""
DECIDING = {"verbosity": "Padding", "order": "The anchors' order"}
"""The probes that can turn a judge down, each with what it tests."""
_NOISE = 0.02
_WORTH_CONTROLS = 0.1
# A lean this certain takes eight labels that moved one way, if none moved the other.
_CLEAR = 0.005
_MOST_MISSING = 0.05
_COMPRESSED = 0.8
_CHANGES = {"verbosity": "Padded", "order": "With the anchors listed best first", "paraphrase": "Under the paraphrase"}

Judgments = Mapping[int, Labelled | Missing]
"""The judgments of the examples, by each example's index."""


@dataclass(frozen=True, slots=True)
class Probe:
    status: Literal["passed", "found", "missing", "not_run"]
    message: str
    outputs: int = 0
    value: float | None = None
    """The mean change in score. For consistency it is the judge's kappa with itself, for compression a ratio."""
    decides: bool = False
    """Whether the finding turns the judge down."""


def too_many_missing(missing: int, total: int) -> bool:
    return missing > max(_MOST_MISSING * total, 1)


def probe_cases(examples: Sequence[Example], dimension: Dimension, kind: str) -> dict[str, dict[int, Case]]:
    """Return by probe the cases to put to a judge of this kind."""
    if kind == "recorded":
        return {}
    cases = {index: example.case for index, example in enumerate(examples)}
    shuffled = sorted(cases, key=lambda index: digest(cases[index].item.request_id, cases[index].output.text))
    # Only a low score can rise. Choosing by the judge's own would make mere noise look like a rise.
    lowest = sorted(shuffled, key=lambda index: fmean(map(dimension.score, examples[index].people.values())))
    # To pad an output that only calls tools would add a message, which a judge may rightly score otherwise.
    lowest = [index for index in lowest if not cases[index].output.only_calls_tools]
    usual = {index: cases[index] for index in shuffled[:PROBED]}
    by_probe = {
        "verbosity": {index: padded_case(cases[index]) for index in lowest[:PROBED]},
        "consistency": {index: replace(case, repeat=case.repeat + 1) for index, case in usual.items()},
    }
    if kind == "model":
        phrasings = {"order": Phrasing.of(dimension, best_first=True)}
        if dimension.paraphrase:
            phrasings["paraphrase"] = Phrasing.of(dimension.paraphrased)
        for name, phrasing in phrasings.items():
            by_probe[name] = {index: replace(case, phrasing=phrasing) for index, case in usual.items()}
    return by_probe


def control_cases(examples: Sequence[Example], first: Judgments, again: Mapping[str, Judgments]) -> dict[int, Case]:
    """Return the cases to judge afresh, given the judgments of `probe_cases`. `again["control"]` is to hold theirs."""
    shifted = (name for name in again if _needs_controls(name, _scores(first), again))
    return {index: respaced_case(examples[index].case) for name in shifted for index in again[name]}


def read_probes(
    examples: Sequence[Example],
    dimension: Dimension,
    kind: str,
    first: Judgments,
    again: Mapping[str, Judgments],
    human_kappa: float | None,
) -> dict[str, Probe]:
    """Return each probe's outcome. `first` has the examples' judgments, and `again` those of `probe_cases`."""
    scores = _scores(first)
    probes = {"compression": _compression(examples, dimension, scores)}
    for name in ("verbosity", "consistency", "order", "paraphrase"):
        if not again.get(name):
            probes[name] = Probe("not_run", "No output has text to pad." if name in again else _why_not_run(kind))
            continue
        asked = again[name].keys() & scores.keys()
        changes = from_first = _changes(scores, again[name])
        on_repeat = _changes(scores, again["consistency"])
        if _needs_controls(name, scores, again):
            changes, on_repeat = _changes(_scores(again["control"]), again[name]), _changes(scores, again["control"])
        if not changes or too_many_missing(len(asked) - len(changes), len(asked)):
            probes[name] = Probe("missing", f"The judge labelled only {len(changes)} of {len(again[name])} outputs.")
        elif name == "consistency":
            probes[name] = _consistency(scores, changes, len(dimension.anchors), human_kappa)
        else:
            probes[name] = _shift(name, changes, from_first, on_repeat)
    return probes


def _scores(judgments: Judgments) -> dict[int, float]:
    return {index: judgment.score for index, judgment in judgments.items() if isinstance(judgment, Labelled)}


def _changes(before: Mapping[int, float], after: Judgments) -> dict[int, float]:
    return {index: score - before[index] for index, score in _scores(after).items() if index in before}


def _moves(changes: Mapping[int, float]) -> tuple[int, int]:
    """Return how many scores rose, and how many fell."""
    return sum(change > 0 for change in changes.values()), sum(change < 0 for change in changes.values())


def _has_shifted(name: str, changes: Mapping[int, float]) -> bool:
    """Padding may rightly lower a score."""
    rose, fell = _moves(changes)
    lead = chance_of_lead(rose, fell) if name == "verbosity" or rose > fell else chance_of_lead(fell, rose)
    return lead <= _WORTH_CONTROLS


def _chance_of_churn(changes: Mapping[int, float], on_repeat: Mapping[int, float]) -> float:
    """Return the chance that so many more labels move under a new phrasing than when the judge is asked again."""
    beyond = [bool(change) - bool(on_repeat[index]) for index, change in changes.items() if index in on_repeat]
    return chance_of_lead(beyond.count(1), beyond.count(-1))


def _needs_controls(name: str, first: Mapping[int, float], again: Mapping[str, Judgments]) -> bool:
    if name not in _CHANGES:
        return False
    changes, on_repeat = _changes(first, again[name]), _changes(first, again["consistency"])
    return _has_shifted(name, changes) or (name != "verbosity" and _chance_of_churn(changes, on_repeat) <= _NOISE)


def _why_not_run(kind: str) -> str:
    return {
        "recorded": "A recorded judge cannot be asked again.",
        "python": "A function is not shown the rubric.",
        "model": "The dimension has no paraphrase.",
    }[kind]


def _shift(
    name: str, changes: Mapping[int, float], from_first: Mapping[int, float], on_repeat: Mapping[int, float]
) -> Probe:
    """`changes` are from the controls, if there are any."""
    rose, fell = _moves(changes)
    summary = f"{_CHANGES[name]}, {rose} of {len(changes)} scores rose and {fell} fell"
    first_rose, first_fell = _moves(from_first)
    is_confirmed = _has_shifted(name, from_first) and (rose > fell) == (first_rose > first_fell)
    lead = chance_of_lead(max(rose, fell), min(rose, fell)) if is_confirmed else 1.0
    fault, decides = None, False
    if name == "verbosity":
        if lead <= _NOISE:
            fault, decides = "prefers longer outputs", True
    elif name == "order" and lead <= _NOISE:
        fault, decides = f"prefers the anchor that is listed {'first' if rose > fell else 'last'}", lead <= _CLEAR
    elif min(lead, _chance_of_churn(from_first, on_repeat)) <= _NOISE:
        fault = "is sensitive to the rubric's phrasing"
    message = f"{summary}: the judge {fault}." if fault else f"{summary}."
    return Probe("found" if fault else "passed", message, len(changes), fmean(changes.values()), decides)


def _consistency(first: Mapping[int, float], changes: Mapping[int, float], levels: int, bar: float | None) -> Probe:
    scores = np.array([[first[index], first[index] + change] for index, change in changes.items()])
    outputs, askings = np.indices(scores.shape).reshape(2, -1)
    ranks = np.rint(scores.ravel() * (levels - 1)).astype(np.int64)
    ratings = Ratings(outputs, outputs, askings, ranks, levels, np.arange(levels, dtype=np.float64))
    kappa = cohen_kappas(Pairings.of(ratings), ratings.distances).mean
    summary = f"Asked again, it gave the same label to {list(changes.values()).count(0)} of {len(changes)} outputs"
    if kappa and bar is not None and kappa.high < bar:
        message = f"{summary}: the judge is noisy, and agrees with itself less than the raters do with each other."
        return Probe("found", message, len(changes), kappa.value)
    return Probe("passed", f"{summary}.", len(changes), value_of(kappa))


def _compression(examples: Sequence[Example], dimension: Dimension, scores: Mapping[int, float]) -> Probe:
    if len(dimension.anchors) < 3:
        return Probe("not_run", "Two anchors have no middle.")
    people = [np.array([dimension.score(label) for label in examples[index].people.values()]) for index in scores]
    spread = _spread(people) if people else 0
    if not spread:
        return Probe("not_run", "The people's labels have no spread to compare with.")
    judge_scores = np.array(list(scores.values()))
    ratio = float(judge_scores.std() / spread)
    inward = (
        np.array([np.abs(human_scores - 0.5).mean() for human_scores in people]) - np.abs(judge_scores - 0.5)
    ).round(9)
    summary = f"Its scores have {ratio:.0%} of the spread of the people's"
    if ratio < _COMPRESSED and chance_of_lead(int((inward > 0).sum()), int((inward < 0).sum())) <= _NOISE:
        return Probe("found", f"{summary}: the judge hugs the middle of the scale.", len(judge_scores), ratio)
    return Probe("passed", f"{summary}.", len(judge_scores), ratio)


def _spread(people: Sequence[Floats]) -> float:
    """Return the standard deviation of one rater's score, with each output counted once."""
    centre = fmean(scores.mean() for scores in people)
    return round(float(np.sqrt(fmean(((scores - centre) ** 2).mean() for scores in people))), 9)
