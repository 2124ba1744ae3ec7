"""What the gate could detect, given the noise in the scores that are stored. Nothing is called."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, replace
from itertools import islice
from typing import Any

import numpy as np

from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.costs import power_in_costs, with_stakes
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import Scale, Wanted, noise_of, power
from evalpipe.gate.run import predictions, sizing
from evalpipe.gate.run.pairs import pairs_of
from evalpipe.judging.judge import resolve_judge
from evalpipe.judging.run import scores
from evalpipe.stats.scores import Scores
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial, baseline_of, trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet


def run(
    workspace: Workspace,
    system: str | None,
    baseline: str | None,
    judge_name: str | None,
    delta: float | None,
    delta_group: float | None = None,
) -> dict[str, Any]:
    """What `power --json` prints."""
    task_set, wanted = task_sets.load(workspace), Wanted(workspace.config.gate, delta, delta_group)
    trials = list({trial.system.system_id: trial for trial in _trials(task_set, system, baseline)}.values())
    if workspace.config.predictions:
        return {"task_set": task_set.version, "repeats": 1, **_of_predictions(trials, wanted), "design": None}
    judge = resolve_judge(workspace, judge_name) if judge_name or workspace.config.judges else None
    every = (scores.batch_of(trial, judge, outputs.load(trial)) for trial in trials if judge)
    sheets = list(islice(filter(_is_judged, every), 2))
    repeats = [[sheet, *_later_repeats(sheet, sheets[-1].trial.repeats)] for sheet in sheets]
    noise = noise_of(Groups(task_set.items, task_set.slices), _seen(task_set, repeats))
    return {
        "task_set": task_set.version,
        "systems": [sheet.trial.system.name for sheet in sheets],
        "repeats": min(map(len, repeats)) if repeats[1:] else 1,
        **asdict(power(noise, wanted)),
        "design": sizing.described(task_set, noise, wanted, judge, repeats),
    }


def _is_judged(sheet: scores.ScoringBatch) -> bool:
    return any(own.judged.any() for own in sheet.scores().values())


def _later_repeats(first: scores.ScoringBatch, repeats: int) -> list[scores.ScoringBatch]:
    """Those that were judged as widely as the first, which leaves out a second draw."""
    later = scores.batches_of(first.trial.numbered(range(2, repeats + 1)), first.judge)
    return [sheet for sheet in later if _is_judged(sheet) and 2 * len(sheet.outputs) > len(first.outputs)]


def _seen(task_set: TaskSet, sheets: Sequence[Sequence[scores.ScoringBatch]]) -> dict[str, Pairs | Scores | Scale]:
    """For each dimension, the best evidence of its noise."""
    workspace, applicable = task_set.workspace, scores.applicability(task_set, {})
    gone = retired(workspace)
    seen: dict[str, Pairs | Scores | Scale] = {
        name: Scale(len(dimension.anchors) or 2, np.array(applicable[name]))
        for name, dimension in workspace.config.rubric.items()
        if name not in gone
    }
    if not seen:
        raise EvalpipeError("There is no rubric, so there is no score whose drop could be detected. Add a dimension.")
    if sheets:
        seen |= {name: own for name, own in sheets[0][0].scores().items() if own.judged.any()}
    if len(sheets) == 2:
        seen |= {name: pairs for name, pairs in pairs_of(sheets[0], sheets[1]).items() if pairs.judged.any()}
    return seen


def _of_predictions(trials: Sequence[Trial], wanted: Wanted) -> dict[str, Any]:
    """Nothing tells how often two classifiers differ but two classifiers."""
    every = predictions.predictors(trials) if trials else []
    seen = [one for one in every if (one.predicted.present & one.truth.known).any()][:2]
    if len(seen) < 2:
        raise EvalpipeError(
            "With predictions, power is measured on two systems' predictions for items whose outcome is known. "
            "Run `evalpipe gate CANDIDATE` first."
        )
    truth, pairs = seen[1].truth, seen[1].against(seen[0])
    groups = Groups(truth.items, truth.slices, truth.stakes)
    found = power(noise_of(groups, pairs), wanted)
    cells = tuple(map(power_in_costs, with_stakes(found.cells, groups, pairs)))
    return {"systems": [one.trial.system.name for one in seen], **asdict(replace(found, cells=cells))}


def _trials(task_set: TaskSet, system: str | None, baseline: str | None) -> Iterator[Trial]:
    """The baseline, then the named system or else all. One that was not asked for by name may not resolve here."""
    with suppress(*([] if baseline else [EvalpipeError])):
        yield baseline_of(task_set, baseline)
    for name in [system] if system else [*task_set.workspace.config.systems, LOGGED]:
        with suppress(*([] if system else [EvalpipeError])):
            yield trial_of(task_set, name)
