"""One system's weighted scores."""

from dataclasses import asdict
from typing import Any

from evalpipe.calls.tally import Estimate, Tally
from evalpipe.checks.running import validate_checks
from evalpipe.checks.summary import rules_of
from evalpipe.gate.correction import Correction
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.scoring import score_cells
from evalpipe.judging.judge import Judge
from evalpipe.judging.retirements import on_retired
from evalpipe.steps import check_results, outcomes, outputs, predictions, scores
from evalpipe.steps.corrections import corrections_of
from evalpipe.steps.trials import Trial, described


def validate(trial: Trial) -> None:
    """Raise what is wrong with the checks or the rubric before anything is paid for."""
    validate_checks(trial.project, trial.task_set.items)
    outcomes.validate(trial.project, trial.task_set)
    scores.applicability(trial.task_set, {})


def is_scored(trial: Trial, judge: Judge | None) -> bool:
    stored = outputs.load(trial)
    if outcomes.unread(trial.project):
        return False
    if outputs.lacking(trial, stored) or check_results.unchecked(stored, check_results.load(trial)):
        return False
    return judge is None or not scores.sheet_of(trial, judge, stored).unscored


def summary(trial: Trial, judge: Judge | None) -> dict[str, Any]:
    """What `score --json` prints, from the store and people's labels."""
    stored, task_set = outputs.load(trial), trial.task_set
    by_dimension = scores.sheet_of(trial, judge, stored).scores() if judge else {}
    corrections = corrections_of(trial, by_dimension)
    cells = score_cells(task_set.items, task_set.slices, by_dimension)
    return {
        "system": described(trial, judge),
        "task_set": task_set.version,
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(task_set.items),
        "outputs": len(stored),
        "judgments": sum(int(own.judged.sum()) for own in by_dimension.values()),
        "checks": check_results.described(check_results.run(trial, stored)),
        "rules": rules_of(trial.project),
        "notes": [*on_retired(judge.retired if judge else {}), *outputs.on_failures(trial, stored.values())],
        "cells": [_described(cell, corrections.get(cell.dimension)) for cell in cells],
        "corrections": {
            name: {"labels": one.labels, "chosen": one.chosen, "notes": one.notes} for name, one in corrections.items()
        },
    } | predictions.summary(trial)


def _described(cell: ScoreCell, correction: Correction | None) -> dict[str, Any]:
    corrected = correction and correction.cells.get((cell.scope, cell.group))
    return asdict(cell) | {"corrected": corrected and asdict(corrected)}


def estimate(trials: list[Trial], judge: Judge | None) -> dict[str, Estimate]:
    """The calls that scoring these trials would still make, by role."""
    validate(trials[0])
    stored = [outputs.load(trial) for trial in trials]
    systems = sum((outputs.estimate(trial, own) for trial, own in zip(trials, stored, strict=True)), Estimate())
    if judge is None:
        return {"system": systems, "judge": Estimate()}
    expected = [own | outputs.stand_ins(trial, own) for trial, own in zip(trials, stored, strict=True)]
    sheets = [scores.sheet_of(trial, judge, own) for trial, own in zip(trials, expected, strict=True)]
    return {"system": systems, "judge": scores.estimate(sheets)}


def judge_trials(trials: list[Trial], judge: Judge | None, tally: Tally) -> None:
    if judge is not None:
        scores.run([scores.sheet_of(trial, judge, outputs.load(trial)) for trial in trials], tally)
