"""Stores a judge's scores on a trial's outputs.

A label is reused wherever its key recurs; a missing judgment is not.
"""

from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.conditions import applies
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.rules import ABSTAINED
from evalpipe.identity import digest
from evalpipe.judging.case import Abstained, Case, Labelled
from evalpipe.judging.judge import Judge, judgment_keys
from evalpipe.stats.scores import Scores, mean_where
from evalpipe.store.store import now
from evalpipe.systems.run import outputs as stored_outputs
from evalpipe.systems.run.trials import FIRST_TRY, Trial
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run.task_sets import TaskSet

Subject = tuple[str, str]
"""A dimension's name and an item's id."""


@dataclass(frozen=True)
class ScoringBatch:
    """What a judge has to label for one repeat of a trial, and the rows that the store holds for it."""

    trial: Trial
    judge: Judge
    outputs: Mapping[str, Output]
    applicable: dict[str, list[bool]]
    """Whether each dimension applies to each item, in the order of the items."""
    cases: list[tuple[str, Case]]
    """Each case comes after its judgment key."""
    stored: pl.DataFrame
    abstained: frozenset[Subject] = frozenset()
    """Where a dimension does not apply only because its check found nothing to decide."""

    @property
    def labels(self) -> dict[str, Labelled]:
        """The stored labels by judgment key, under whichever version of the set or the judge they were first given."""
        rows = self.stored.drop_nulls("score").unique("judgment_key", keep="first")
        columns = rows["judgment_key", "label", "score", "reason", "cost_usd", "judge_model"]
        return {key: Labelled(*rest) for key, *rest in columns.rows()}

    @property
    def unscored(self) -> list[tuple[str, Case]]:
        current = self.stored.filter(set_version=self.trial.task_set.version, judge_version=self.judge.version)
        done = set(current.filter(repeat=self.trial.repeat).drop_nulls("score")["item_id", "judgment_key"].rows())
        return [(key, case) for key, case in self.cases if (case.item.item_id, key) not in done]

    def only(self, wanted: Container[Subject]) -> "ScoringBatch":
        """Keep only the cases that are about these dimensions and items."""
        return replace(self, cases=[(key, case) for key, case in self.cases if case.about in wanted])

    def reloaded(self) -> "ScoringBatch":
        stored = self.trial.task_set.read("scores", self.trial.system.system_id)
        return replace(self, stored=stored).without_abstentions()

    def without_abstentions(self) -> "ScoringBatch":
        """A dimension does not apply to an output on which its check has abstained."""
        if not self.judge.checked:
            return self
        keys = set(self.stored.filter(pl.col("score").is_null(), label=ABSTAINED)["judgment_key"])
        gone, items = {case.about for key, case in self.cases if key in keys}, self.trial.task_set.items
        applicable = {
            name: [flag and (name, item.item_id) not in gone for item, flag in zip(items, flags, strict=True)]
            for name, flags in self.applicable.items()
        }
        cases = [(key, case) for key, case in self.cases if key not in keys]
        return replace(self, applicable=applicable, cases=cases, abstained=self.abstained | gone)

    def scores(self) -> dict[str, Scores]:
        labels = self.labels
        by_subject = {case.about: labels[key].score for key, case in self.cases if key in labels}
        return {
            name: Scores.of([by_subject.get((name, item.item_id)) for item in self.trial.task_set.items], applicable)
            for name, applicable in self.applicable.items()
        }


def batch_of(trial: Trial, judge: Judge, outputs: Mapping[str, Output]) -> ScoringBatch:
    items = trial.task_set.items
    every = applicability(trial.task_set, outputs)
    applicable = {name: flags for name, flags in every.items() if name not in judge.retired}
    # A try is judged afresh even if its output is the same as before, since the first label may be the mistake.
    judged_again = trial.repeat if trial.repeat >= FIRST_TRY else 0
    cases = [
        Case(item, output, name, trial.system.name, judged_again, system_prompt=trial.system.prompt_text)
        for name, flags in applicable.items()
        for item, flag in zip(items, flags, strict=True)
        if flag and (output := outputs.get(item.item_id)) and output.answered
    ]
    keyed = list(zip(map(judgment_keys(judge), cases), cases, strict=True))
    return ScoringBatch(trial, judge, outputs, applicable, keyed, pl.DataFrame()).reloaded()


def batches_of(draws: Iterable[Trial], judge: Judge) -> list[ScoringBatch]:
    return [batch_of(draw, judge, stored_outputs.load(draw)) for draw in draws]


def by_system(batches: Iterable[ScoringBatch]) -> list[list[ScoringBatch]]:
    """Group the batches so that each system's repeats are together."""
    groups: dict[str, list[ScoringBatch]] = {}
    for batch in batches:
        groups.setdefault(batch.trial.system.system_id, []).append(batch)
    return list(groups.values())


def mean_of(repeats: Sequence[ScoringBatch]) -> dict[str, Scores]:
    """Return by dimension each item's mean over the repeats that it applies to. It is missing if one of them is."""
    by_repeat, means = [batch.scores() for batch in repeats], {}
    for name in by_repeat[0]:
        counts = [scores[name].applicable for scores in by_repeat]
        means[name] = Scores(mean_where([scores[name].values for scores in by_repeat], counts), np.any(counts, axis=0))
    return means


def applicability(task_set: TaskSet, outputs: Mapping[str, Output]) -> dict[str, list[bool]]:
    items = task_set.items
    return {
        name: applies(dimension.when, items, outputs, f"{CONFIG_FILE}, rubric.{name}.when")
        if dimension.when
        else [True] * len(items)
        for name, dimension in task_set.workspace.config.rubric.items()
    }


def run(batches: Sequence[ScoringBatch], call_usage: CallUsage, known: Mapping[str, Labelled] | None = None) -> None:
    """Judge the batches together, so that an output that two systems share is judged once.

    `known` has the labels of other batches.
    """
    from evalpipe.judging.run.judgments import judge_cases

    workspace, judge = batches[0].trial.workspace, batches[0].judge
    unscored = [batch.unscored for batch in batches]
    judgments: dict[str, Labelled | Missing] = {**(known or {}), **_labels(batches)}
    wanted = {key: case for cases in unscored for key, case in cases if key not in judgments}
    call_usage.reused += sum(len(batch.cases) for batch in batches) - len(wanted)
    saved = set[str]()

    def keep(so_far: Mapping[str, Labelled | Missing]) -> None:
        fresh = so_far.keys() - saved
        _save(batches, [[(key, case) for key, case in cases if key in fresh] for cases in unscored], so_far)
        saved.update(fresh)

    if wanted:
        judgments.update(
            zip(wanted, judge_cases(workspace, judge, list(wanted.values()), call_usage, keep), strict=True)
        )
    shown = (judgments[key] for key, case in wanted.items() if case.item.subset != "sealed")
    missing = (judgment for judgment in shown if isinstance(judgment, Missing) and not isinstance(judgment, Abstained))
    call_usage.missing.update(f"{judge.name}: {judgment.why}" for judgment in missing)
    keep(judgments)


def _save(
    batches: Sequence[ScoringBatch],
    judged: Sequence[list[tuple[str, Case]]],
    judgments: Mapping[str, Labelled | Missing],
) -> None:
    workspace, judge = batches[0].trial.workspace, batches[0].judge
    judge_row = {"judge_version": judge.version, "name": judge.name, "kind": judge.kind, "first_run_at": now()}
    judge_row["dimension_versions"] = judge.dimension_versions
    workspace.store.create("judges", digest(judge.name), [judge_row], judge.version)
    for batch, cases in zip(batches, judged, strict=True):
        versions = {"set_version": batch.trial.task_set.version, "judge_version": judge.version}
        rows = [
            _scores_row(key, case, judgments[key]) | versions | {"repeat": batch.trial.repeat} for key, case in cases
        ]
        batch.trial.task_set.append("scores", batch.trial.system.system_id, rows)


def estimate(batches: Sequence[ScoringBatch], *, batch: bool = False) -> Estimate:
    """Estimate the calls that `run` would make. With `batch`, they are priced for the provider's batch interface."""
    from evalpipe.judging.run.judgments import estimate_judging

    known = _labels(batches)
    cases = [case for scoring in batches for key, case in scoring.unscored if key not in known]
    costs = {key: label.cost_usd for key, label in known.items() if label.cost_usd}
    paid = {key: (case, costs[key]) for scoring in batches for key, case in scoring.cases if key in costs}
    return estimate_judging(batches[0].trial.workspace, batches[0].judge, cases, list(paid.values()), batch=batch)


def _labels(batches: Sequence[ScoringBatch]) -> dict[str, Labelled]:
    return {key: label for batch in batches for key, label in batch.labels.items()}


def _scores_row(key: str, case: Case, judgment: Labelled | Missing) -> dict[str, Any]:
    row = {"item_id": case.item.item_id, "dimension": case.dimension, "judgment_key": key}
    if isinstance(judgment, Missing):
        label = ABSTAINED if isinstance(judgment, Abstained) else None
        return row | {"label": label, "reason": judgment.why, "reply": judgment.reply}
    return row | {
        "label": judgment.label,
        "score": judgment.score,
        "reason": judgment.reason,
        "cost_usd": judgment.cost_usd,
        "judge_model": judgment.model,
    }
