"""Computes what the gate could detect, given the noise in the stored scores. It makes no call."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice

import numpy as np

from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.costs import power_in_costs, with_stakes
from evalpipe.gate.decision import PowerCell
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import Scale, Wanted, noise_of, power
from evalpipe.gate.run import predictions, sizing
from evalpipe.gate.run.pairs import pairs_of
from evalpipe.judging.run import scores
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.stats.scores import Scores
from evalpipe.store.retirements import retired
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial, baseline_of, trial_of
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet


@dataclass(frozen=True, slots=True)
class PowerResult:
    task_set: str
    systems: list[str]
    """The systems whose stored scores gave the noise."""
    repeats: int
    cells: Sequence[PowerCell]
    assumptions: dict[str, str]
    """For each dimension, a sentence on where its noise was taken from."""
    design: sizing.Recommendation | None
    """With predictions, no set is recommended."""


def run(
    workspace: Workspace,
    system: str | None,
    baseline: str | None,
    judge_name: str | None,
    delta: float | None,
    delta_group: float | None = None,
) -> PowerResult:
    task_set, wanted = task_sets.load(workspace), Wanted(workspace.config.gate, delta, delta_group)
    trials = list({trial.system.system_id: trial for trial in _trials(task_set, system, baseline)}.values())
    if workspace.config.predictions:
        return _of_predictions(task_set, trials, wanted)
    judge = resolve_judge(workspace, judge_name) if judge_name or workspace.config.judges else None
    stored = (scores.batch_of(trial, judge, outputs.load(trial)) for trial in trials if judge)
    batches = list(islice(filter(_is_judged, stored), 2))
    repeats = [[batch, *_later_repeats(batch, batches[-1].trial.repeats)] for batch in batches]
    noise = noise_of(Groups(task_set.items, task_set.slices), _seen(task_set, repeats))
    detectable = power(noise, wanted)
    return PowerResult(
        task_set=task_set.version,
        systems=[batch.trial.system.name for batch in batches],
        repeats=min(map(len, repeats)) if repeats[1:] else 1,
        cells=detectable.cells,
        assumptions=detectable.assumptions,
        design=sizing.recommend(task_set, noise, wanted, judge, repeats),
    )


def _is_judged(batch: scores.ScoringBatch) -> bool:
    return any(dimension.judged.any() for dimension in batch.scores().values())


def _later_repeats(first: scores.ScoringBatch, repeats: int) -> list[scores.ScoringBatch]:
    """Return the later repeats that were judged as widely as the first, which leaves out a second draw."""
    later = scores.batches_of(first.trial.numbered(range(2, repeats + 1)), first.judge)
    return [batch for batch in later if _is_judged(batch) and 2 * len(batch.outputs) > len(first.outputs)]


def _seen(task_set: TaskSet, batches: Sequence[Sequence[scores.ScoringBatch]]) -> dict[str, Pairs | Scores | Scale]:
    """Return the best evidence of each dimension's noise: two systems' pairs, one's scores, or just its scale."""
    workspace, applicable = task_set.workspace, scores.applicability(task_set, {})
    gone = retired(workspace)
    seen: dict[str, Pairs | Scores | Scale] = {
        name: Scale(len(dimension.anchors) or 2, np.array(applicable[name]))
        for name, dimension in workspace.config.rubric.items()
        if name not in gone
    }
    if not seen:
        raise EvalpipeError("There is no rubric, so there is no score whose drop could be detected. Add a dimension.")
    if batches:
        seen |= {name: scored for name, scored in batches[0][0].scores().items() if scored.judged.any()}
    if len(batches) == 2:
        seen |= {name: pairs for name, pairs in pairs_of(batches[0], batches[1]).items() if pairs.judged.any()}
    return seen


def _of_predictions(task_set: TaskSet, trials: Sequence[Trial], wanted: Wanted) -> PowerResult:
    """Measure the noise on two systems' predictions, as nothing else tells how often two classifiers differ."""
    predictors = predictions.predictors(trials) if trials else []
    seen = [predictor for predictor in predictors if (predictor.predicted.present & predictor.truth.known).any()][:2]
    if len(seen) < 2:
        raise EvalpipeError(
            "With predictions, power is measured on two systems' predictions for items whose outcome is known. "
            "Run `evalpipe gate CANDIDATE` first."
        )
    truth, pairs = seen[1].truth, seen[1].against(seen[0])
    groups = Groups(truth.items, truth.slices, truth.stakes)
    in_scores = power(noise_of(groups, pairs), wanted)
    cells = tuple(map(power_in_costs, with_stakes(in_scores.cells, groups, pairs)))
    names = [predictor.trial.system.name for predictor in seen]
    return PowerResult(task_set.version, names, 1, cells, in_scores.assumptions, design=None)


def _trials(task_set: TaskSet, system: str | None, baseline: str | None) -> Iterator[Trial]:
    """Yield the baseline, then the named system or else all. Skip one that was not named and does not resolve."""
    with suppress(*([] if baseline else [EvalpipeError])):
        yield baseline_of(task_set, baseline)
    for name in [system] if system else [*task_set.workspace.config.systems, LOGGED]:
        with suppress(*([] if system else [EvalpipeError])):
            yield trial_of(task_set, name)
