"""Finds the stored scores that tell most about each dimension's noise."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import Self

from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.comparison import MIN_PAIRS
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.noise import Noise
from evalpipe.gate.run.pairs import pairs_of
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.scores import ScoringBatch, batches_of
from evalpipe.stats.scores import Scores
from evalpipe.systems.run.trials import Trial, trial_of


@dataclass(frozen=True)
class StoredNoise:
    by_dimension: dict[str, Noise]
    systems: list[str]
    """The systems whose scores gave it."""

    @classmethod
    def of(cls, trials: Sequence[Trial], judge: Judge, repeats: int) -> Self:
        """Take it from two systems' pairs, else from one's scores, else from the rubric, for means of `repeats`."""
        task_set = trials[0].task_set
        firsts = (batches_of([trial], judge)[0] for trial in with_the_others(trials))
        seen = list(islice((batch for batch in firsts if any(map(_is_enough, batch.scores().values()))), 2))
        groups, rubric = Groups(task_set.items, task_set.slices), task_set.workspace.config.rubric
        noises = {name: Noise.of_scale(len(rubric[name].anchors) or 2) for name in rubric if name not in judge.retired}
        for batch in reversed(seen):
            noises |= {name: Noise.of_scores(groups, one) for name, one in batch.scores().items() if _is_enough(one)}
        noises = {name: noise.of_means(repeats) for name, noise in noises.items()}
        if len(seen) == 2:
            first, second = (_with_repeats(batch, repeats) for batch in seen)
            for name, pairs in pairs_of(first, second).items():
                if _is_enough(pairs):
                    noises[name] = Noise.of_pairs(groups, pairs).of_means(repeats / min(len(first), len(second)))
        return cls(noises, [batch.trial.system.name for batch in seen])


def with_the_others(trials: Sequence[Trial]) -> Iterator[Trial]:
    """Yield these, and then every other system that resolves."""
    yield from trials
    task_set, known = trials[0].task_set, {trial.system.system_id for trial in trials}
    for name in [*task_set.workspace.config.systems, LOGGED]:
        with suppress(EvalpipeError):
            if (trial := trial_of(task_set, name)).system.system_id not in known:
                known.add(trial.system.system_id)
                yield trial


def _is_enough(seen: Pairs | Scores) -> bool:
    """The few scores of a run that was stopped early would mislead."""
    return bool(seen.judged.sum() >= max(min(MIN_PAIRS, seen.applicable.sum() / 2), 1))


def _with_repeats(first: ScoringBatch, repeats: int) -> list[ScoringBatch]:
    """Add the later repeats that were judged about as widely as the first."""
    later = batches_of(first.trial.numbered(range(2, repeats + 1)), first.judge)
    return [first, *(batch for batch in later if _judged(batch) > 0.9 * _judged(first))]


def _judged(batch: ScoringBatch) -> int:
    return sum(int(scores.judged.sum()) for scores in batch.scores().values())
