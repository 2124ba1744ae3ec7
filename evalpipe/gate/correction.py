"""Puts one system's score on the people's scale, in every cell whose labels can stand for it."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from evalpipe.gate.comparison import tidy
from evalpipe.gate.decision import Scope
from evalpipe.gate.groups import Groups
from evalpipe.stats.correction import corrected_score, likely_chances
from evalpipe.stats.scores import Scores
from evalpipe.stats.segments import Flags, Floats
from evalpipe.tasksets.item import Item
from evalpipe.wording import counted

_FEWEST_LABELS = 10
_TELLING_GAP = 5
"""Outputs that chance would have given this many labels, and that have none, were passed over on purpose."""

Chosen = Literal["all", "sheet", "unknown"]


@dataclass(frozen=True, slots=True)
class PeoplesScores:
    """What people made of one system's outputs on one dimension, all by item id."""

    scores: Mapping[str, float]
    drawn: Collection[str]
    """The outputs that were on a sample sheet."""
    chances: Mapping[str, float]
    """Each output's chance of being on one."""
    elsewhere: int = 0
    """How many other outputs were labelled, which are not among the items."""


@dataclass(frozen=True, slots=True)
class CorrectedCell:
    score: float
    interval: tuple[float, float]
    labels: int
    extra_labels: int


@dataclass(frozen=True, slots=True)
class Correction:
    labels: int
    chosen: Chosen
    notes: list[str]
    """What was assumed, and what was left out."""
    cells: dict[tuple[Scope, str | None], CorrectedCell]


def correct(
    items: Sequence[Item], slices: Mapping[str, Sequence[str]], scores: Scores, people: PeoplesScores, anchors: int
) -> Correction:
    groups = Groups(items, slices)
    ordered = [items[place] for place in groups.table([np.arange(len(items))])[:, 0]]
    judged, judge = (groups.table([column])[:, 0] for column in (scores.judged, scores.values.filled(0)))
    weights = groups.coverage(judged[:, None], groups.table([scores.applicable])).weights[:, 0]
    theirs = np.array([people.scores.get(item.item_id, 0.0) for item in ordered])
    sample = _sample_of(ordered, judged, judge, people)

    members = {group: groups.cells.items[groups.cells.rows(at)] for at, group in enumerate(groups.groups)}
    kinds = {f"the judge scored {score:.2g}": judge == score for score in np.unique(judge[judged])[::-1]}
    kinds |= {
        f"are in {group.name}": np.isin(np.arange(len(items)), places)
        for group, places in members.items()
        if group.name
    }
    if sample.chosen == "sheet":
        kinds["no sheet could have drawn"] = np.array([item.item_id not in people.chances for item in ordered])
    cells, notes = {}, list(_notes(sample, ordered, groups.traffic))
    for at, (group, places) in enumerate(members.items()):
        present = judged[places]
        places, shares = places[present], weights[groups.cells.rows(at)][present]
        labelled = sample.labelled[places]
        count = int(labelled.sum())
        if why := _why_not(labelled, sample.due[places], {name: flags[places] for name, flags in kinds.items()}):
            notes = [f"There is no corrected score: {why}."] if group.scope == "overall" else notes
            continue
        corrected = corrected_score(shares, judge[places], labelled, theirs[places], sample.chances[places], anchors)
        interval = tidy(corrected.low), tidy(corrected.high)
        cells[group.scope, group.name] = CorrectedCell(tidy(corrected.score), interval, count, corrected.extra_labels)
    if people.elsewhere:
        others = counted(people.elsewhere, "labelled output")
        notes.append(f"{others} went unused for being outside the open items, where there is no traffic weight.")
    return Correction(int(sample.labelled.sum()), sample.chosen, notes, cells)


@dataclass(frozen=True, slots=True)
class _Sample:
    chosen: Chosen
    labelled: Flags
    chances: Floats
    due: Floats
    """It is in proportion to the labels that each output should have got."""
    left_out: int
    undone: int


def _sample_of(items: Sequence[Item], judged: Flags, judge: Floats, people: PeoplesScores) -> _Sample:
    """A sheet's labels need no assumption, so they are not mixed with others that do."""
    given = judged & np.array([item.item_id in people.scores for item in items])
    drawn = judged & np.array([item.item_id in people.drawn for item in items])
    chosen: Chosen = "all" if (given == judged).all() else "unknown"
    offered, due = judged, np.ones(len(items))
    if chosen == "unknown" and (given & drawn).sum() >= _FEWEST_LABELS:
        usual = float(np.mean(list(people.chances.values())))
        chosen, offered, due = "sheet", drawn, np.array([people.chances.get(item.item_id, usual) for item in items])
    strata = np.array([f"{item.subset} {item.stratum}" for item in items])
    classes = [np.unique(values[offered], return_inverse=True)[1] for values in (strata, judge)]
    chances = due.copy()
    chances[offered] *= likely_chances(given[offered], classes)
    return _Sample(chosen, given & offered, chances, due, int((given & ~offered).sum()), int((offered & ~given).sum()))


def _why_not(labelled: Flags, due: Floats, kinds: Mapping[str, Flags]) -> str | None:
    more = "`evalpipe labels export` draws a sheet that stands for all the outputs"
    if labelled.sum() < _FEWEST_LABELS:
        return f"it takes {_FEWEST_LABELS} judged outputs with people's labels, and there are {labelled.sum()}. {more}"
    for name, flags in kinds.items():
        if not labelled[flags].any() and labelled.sum() * due[flags].sum() / due.sum() >= _TELLING_GAP:
            return f"people labelled none of the {counted(int(flags.sum()), 'output')} that {name}. {more}"
    return None


def _notes(sample: _Sample, items: Sequence[Item], traffic: Floats) -> Iterator[str]:
    alike = "at random among outputs of the same stratum and judge's label"
    if sample.chosen == "unknown":
        yield (
            f"These labels came from no sheet, so they are assumed to have been picked {alike}. If they were picked "
            "for looking wrong, the corrected score is too low; `evalpipe labels export` needs no such assumption."
        )
        reached = {item.stratum for item, labelled in zip(items, sample.labelled, strict=True) if labelled}
        if rest := sum(share for item, share in zip(items, traffic, strict=True) if item.stratum not in reached):
            yield f"Strata with {rest:.1%} of traffic have no label, and take the correction of the others."
    if sample.chosen == "sheet" and sample.undone:
        yield f"{counted(sample.undone, 'output')} on the sheets got no label, assumed to have been skipped {alike}."
    if sample.left_out:
        yield f"{counted(sample.left_out, 'labelled output')} on no sheet went unused: how they were picked is unknown."
