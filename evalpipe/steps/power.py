"""What the gate could detect, given the noise in the scores that are stored. Nothing is called."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import asdict
from itertools import islice
from typing import Any

import numpy as np

from evalpipe.config.project import LOGGED, Project
from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Pairs, Scores
from evalpipe.gate.power import Scale, power
from evalpipe.judging.judge import resolve_judge
from evalpipe.judging.retirements import retired
from evalpipe.steps import outputs, scores, task_sets
from evalpipe.steps.pairs import pairs_of
from evalpipe.steps.task_sets import TaskSet
from evalpipe.steps.trials import Trial, baseline_of, trial_of


def run(
    project: Project, system: str | None, baseline: str | None, judge_name: str | None, delta: float | None
) -> dict[str, Any]:
    """What `power --json` prints."""
    task_set, rubric = task_sets.load(project), project.config.rubric
    if project.config.predictions:
        raise EvalpipeError("With predictions, each verdict states the smallest rise in cost that it could detect.")
    if not rubric:
        raise EvalpipeError("There is no rubric, so there is no score whose drop could be detected. Add a dimension.")
    judge = resolve_judge(project, judge_name) if judge_name or project.config.judges else None
    trials = {trial.system.system_id: trial for trial in _trials(task_set, system, baseline)}.values()
    every = (scores.sheet_of(trial, judge, outputs.load(trial)) for trial in trials if judge)
    sheets = list(islice((sheet for sheet in every if any(own.judged.any() for own in sheet.scores().values())), 2))

    applicable = scores.applicability(task_set, {})
    noise: dict[str, Pairs | Scores | Scale] = {
        name: Scale(len(dimension.anchors) or 2, np.array(applicable[name])) for name, dimension in rubric.items()
    }
    if sheets:
        noise |= {name: own for name, own in sheets[0].scores().items() if own.judged.any()}
    if len(sheets) == 2:
        noise |= {name: pairs for name, pairs in pairs_of(sheets[0], sheets[1]).items() if pairs.judged.any()}
    for name in retired(project):
        del noise[name]
    found = power(task_set.items, task_set.slices, noise, project.config.gate, delta)
    return {"task_set": task_set.version, "systems": [sheet.trial.system.name for sheet in sheets], **asdict(found)}


def _trials(task_set: TaskSet, system: str | None, baseline: str | None) -> Iterator[Trial]:
    """The baseline, then the named system or else all. One that was not asked for by name may not resolve here."""
    with suppress(*([] if baseline else [EvalpipeError])):
        yield baseline_of(task_set, baseline)
    for name in [system] if system else [*task_set.project.config.systems, LOGGED]:
        with suppress(*([] if system else [EvalpipeError])):
            yield trial_of(task_set, name)
