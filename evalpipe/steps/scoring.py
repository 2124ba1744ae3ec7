"""One system's weighted scores."""

from dataclasses import asdict
from typing import Any

from evalpipe.calls.tally import Estimate, Tally
from evalpipe.checks.running import validate_checks
from evalpipe.gate.scoring import score_cells
from evalpipe.judging.judge import Judge
from evalpipe.steps import check_results, outputs, scores
from evalpipe.steps.trials import Trial, described


def validate(trial: Trial) -> None:
    """Raise what is wrong with the checks or the rubric before anything is paid for."""
    validate_checks(trial.project, trial.task_set.items)
    scores.applicability(trial.task_set, {})


def is_scored(trial: Trial, judge: Judge | None) -> bool:
    stored = outputs.load(trial)
    if outputs.lacking(trial, stored) or check_results.unchecked(stored, check_results.load(trial)):
        return False
    return judge is None or not scores.sheet_of(trial, judge, stored).unscored


def summary(trial: Trial, judge: Judge | None) -> dict[str, Any]:
    """What `score --json` prints, from the store alone."""
    stored, task_set = outputs.load(trial), trial.task_set
    by_dimension = scores.sheet_of(trial, judge, stored).scores() if judge else {}
    return {
        "system": described(trial, judge),
        "task_set": task_set.version,
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(task_set.items),
        "outputs": len(stored),
        "judgments": sum(int(own.judged.sum()) for own in by_dimension.values()),
        "checks": check_results.described(check_results.run(trial, stored)),
        "cells": [asdict(cell) for cell in score_cells(task_set.items, task_set.slices, by_dimension)],
    }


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
