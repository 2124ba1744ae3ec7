"""A staged gate's rounds. Where they stand follows from the stored scores alone, so a run can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import next_stage
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.pairs import pairs_of, side_by_side
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.stats.segments import Flags
from evalpipe.systems.run import outputs


@dataclass(frozen=True)
class Round:
    due: list[set[Subject]]
    """For each of the question's trials. An item is judged on all of its repeats at once."""
    pairs: list[dict[str, Pairs]]
    """Against the baseline and perhaps the floor, with the cells that have stopped."""


def judge(request: GateRequest, panel: Panel, call_usage: CallUsage) -> None:
    """A judgment that fails is asked for once in a run, and again in the next."""
    stored = [outputs.load(draw) for draw in request.draws]
    by_judge = [
        [scores.batch_of(draw, one, own) for draw, own in zip(request.draws, stored, strict=True)]
        for one in panel.judges
    ]
    done: list[set[Subject]] = [set() for _ in request.trials]
    while True:
        due = standing(request, panel, by_judge[0]).due
        new = [own - had for own, had in zip(due, done, strict=True)]
        if not any(new):
            return
        for place, sheets in enumerate(by_judge):
            scores.run(narrowed(sheets, new), call_usage)
            by_judge[place] = [sheet.reloaded() for sheet in sheets]
        done = [had | own for had, own in zip(done, new, strict=True)]


def standing(request: GateRequest, panel: Panel, sheets: list[ScoringBatch]) -> Round:
    """From the first judge's sheets. Each candidate has its own order, so that no item is passed over by all."""
    systems, task_set = scores.by_system(panel.settle(sheets)[0]), request.candidate.task_set
    tried = [dict(_tried(repeats)) for repeats in systems]
    compared = [pairs_of(other, systems[1], request.left_out) for other in systems[::2]]
    both_tried = side_by_side({name: own[name] & tried[1][name] for name in own} for own in tried[::2])
    groups, seed = Groups(task_set.items, task_set.slices), int(request.candidate.system.system_id, 16)
    stage = next_stage(groups, side_by_side(compared), both_tried, request.workspace.config.gate, seed)

    # One fall on a guarded item can block, so no sample of them will do.
    rubric = request.workspace.config.rubric
    guarded = {
        (name, item.item_id)
        for name in compared[0]
        for item in task_set.items
        if rubric[name].critical or item.subset == "adversarial"
    }
    due: list[set[Subject]] = [set(guarded) for _ in systems]
    for place, pairs in enumerate(compared):
        for name in pairs:
            own_due = {(name, task_set.items[row].item_id) for row in np.flatnonzero(stage.due[f"{place} {name}"])}
            due[2 * place] |= own_due
            due[1] |= own_due
    return Round(due, [{name: stage.pairs[f"{place} {name}"] for name in own} for place, own in enumerate(compared)])


def narrowed(sheets: Sequence[ScoringBatch], subjects: Sequence[set[Subject]]) -> list[ScoringBatch]:
    return [
        sheet.only(own) for repeats, own in zip(scores.by_system(sheets), subjects, strict=True) for sheet in repeats
    ]


def _tried(repeats: Sequence[ScoringBatch]) -> Iterator[tuple[str, Flags]]:
    """By dimension, where there is nothing more to ask for. Labels that cost nothing are all due at once."""
    sheet = repeats[0]
    keys, judge = set(sheet.stored["judgment_key"]), sheet.judge
    untried = {case.about for own in repeats for key, case in own.unscored if key not in keys}
    for name in sheet.applicable:
        free = judge.kind == "recorded" or name in judge.computed
        yield name, np.array([free or (name, item.item_id) not in untried for item in sheet.trial.task_set.items])
