"""A staged gate's rounds. Where they stand follows from the stored scores alone, so a run can be resumed."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.decision import Role
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import next_stage
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons, Observations
from evalpipe.gate.run.pairs import side_by_side
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.stats.segments import Flags


@dataclass(frozen=True)
class Round:
    due: dict[Role, set[Subject]]
    """What each comparison needs judged by now. An item is judged on all of its repeats at once."""
    pairs: Comparisons
    """They tell which cells have stopped."""


def judge(request: GateRequest, panel: Panel, usage: CallUsage) -> None:
    """Judge round after round. A judgment that fails is asked for once in a run, and again in the next."""
    by_judge = [Observations.read(request, judge) for judge in panel.judges]
    asked: dict[Role, set[Subject]] = {role: set() for role in request.others}
    while True:
        due = current_round(request, panel, by_judge[0]).due
        new = {role: due[role] - asked[role] for role in due}
        if not any(new.values()):
            return
        for observations in by_judge:
            scores.run(observations.only(new).batches, usage)
        by_judge = [seen.with_batches([batch.reloaded() for batch in seen.batches]) for seen in by_judge]
        asked = {role: asked[role] | new[role] for role in due}


def current_round(request: GateRequest, panel: Panel, observations: Observations) -> Round:
    """Tell it from the first judge's scores. Each candidate has its own order, so no item is passed over by all."""
    settled = observations.with_batches(panel.settle(observations.batches)[0])
    task_set, config = request.candidate.task_set, request.workspace.config
    compared, candidate_tried = settled.paired(request.left_out), dict(_tried(settled.candidate))
    both_tried = {
        role: {name: tried & candidate_tried[name] for name, tried in _tried(batches)}
        for role, batches in settled.others.items()
    }
    groups, seed = Groups(task_set.items, task_set.slices), int(request.candidate.system.system_id, 16)
    stage = next_stage(groups, side_by_side(compared), side_by_side(both_tried), config.gate, seed)
    # One fall on a critical dimension or an adversarial item can block, so no sample of those will do.
    due = {
        role: {
            (name, item.item_id)
            for name in pairs
            for item, is_due in zip(task_set.items, stage.due[f"{role} {name}"], strict=True)
            if is_due or config.rubric[name].critical or item.subset == "adversarial"
        }
        for role, pairs in compared.items()
    }
    return Round(due, {role: {name: stage.pairs[f"{role} {name}"] for name in compared[role]} for role in compared})


def _tried(repeats: Sequence[ScoringBatch]) -> Iterator[tuple[str, Flags]]:
    """By dimension, where there is nothing more to ask for. Labels that cost nothing are all due at once."""
    first = repeats[0]
    keys, judge = set(first.stored["judgment_key"]), first.judge
    untried = {case.about for batch in repeats for key, case in batch.unscored if key not in keys}
    for name in first.applicable:
        free = judge.kind == "recorded" or name in judge.computed
        yield name, np.array([free or (name, item.item_id) not in untried for item in first.trial.task_set.items])
