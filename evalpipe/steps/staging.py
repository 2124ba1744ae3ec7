"""A staged gate's rounds. Where they stand follows from the stored scores alone, so a run can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalpipe.calls.tally import Tally
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import next_stage
from evalpipe.stats.segments import Flags
from evalpipe.steps import outputs, scores
from evalpipe.steps.pairs import pairs_of
from evalpipe.steps.panel import Panel
from evalpipe.steps.questions import Question
from evalpipe.steps.scores import Sheet

Subject = tuple[str, str]
"""A dimension and an item's id."""


@dataclass(frozen=True)
class Round:
    due: list[set[Subject]]
    """For each of the question's trials."""
    pairs: list[dict[str, Pairs]]
    """Against the baseline and perhaps the floor, with the cells that have stopped."""


def judge(question: Question, panel: Panel, tally: Tally) -> None:
    """A judgment that fails is asked for once in a run, and again in the next."""
    stored = [outputs.load(trial) for trial in question.trials]
    by_judge = [
        [scores.sheet_of(trial, one, own) for trial, own in zip(question.trials, stored, strict=True)]
        for one in panel.judges
    ]
    done: list[set[Subject]] = [set() for _ in stored]
    while True:
        due = standing(question, panel, by_judge[0]).due
        new = [own - had for own, had in zip(due, done, strict=True)]
        if not any(new):
            return
        for place, sheets in enumerate(by_judge):
            scores.run(narrowed(sheets, new), tally)
            by_judge[place] = [sheet.reloaded() for sheet in sheets]
        done = [had | own for had, own in zip(done, new, strict=True)]


def standing(question: Question, panel: Panel, sheets: list[Sheet]) -> Round:
    """From the first judge's sheets. Each candidate has its own order, so that no item is passed over by all."""
    sheets, task_set = panel.settle(sheets)[0], question.candidate.task_set
    tried, others = [dict(_tried(sheet)) for sheet in sheets], range(0, len(sheets), 2)
    pairs, both_tried = {}, {}
    for other in others:
        for name, own in pairs_of(sheets[other], sheets[1], question.left_out).items():
            pairs[f"{other} {name}"], both_tried[f"{other} {name}"] = own, tried[other][name] & tried[1][name]
    groups, seed = Groups(task_set.items, task_set.slices), int(question.candidate.system.system_id, 16)
    stage = next_stage(groups, pairs, both_tried, question.project.config.gate, seed)

    due: list[set[Subject]] = [set() for _ in sheets]
    for other in others:
        for name in tried[other]:
            own_due = {(name, task_set.items[place].item_id) for place in np.flatnonzero(stage.due[f"{other} {name}"])}
            due[other] |= own_due
            due[1] |= own_due
    return Round(due, [{name: stage.pairs[f"{other} {name}"] for name in tried[other]} for other in others])


def narrowed(sheets: Sequence[Sheet], subjects: Sequence[set[Subject]]) -> list[Sheet]:
    return [sheet.only(own) for sheet, own in zip(sheets, subjects, strict=True)]


def _tried(sheet: Sheet) -> Iterator[tuple[str, Flags]]:
    """By dimension, where there is nothing more to ask for. Labels that cost nothing are all due at once."""
    keys, judge = set(sheet.stored["judgment_key"]), sheet.judge
    untried = {case.about for key, case in sheet.unscored if key not in keys}
    for name in sheet.applicable:
        free = judge.kind == "recorded" or name in judge.computed
        yield name, np.array([free or (name, item.item_id) not in untried for item in sheet.trial.task_set.items])
