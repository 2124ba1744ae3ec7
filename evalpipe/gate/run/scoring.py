"""One system's weighted scores."""

from dataclasses import asdict
from typing import Any

from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.run import check_results
from evalpipe.checks.running import validate_checks
from evalpipe.checks.summary import rules_of
from evalpipe.gate.correction import Correction
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.run import predictions
from evalpipe.gate.run.corrections import corrections_of
from evalpipe.gate.scoring import score_cells
from evalpipe.judging.judge import Judge
from evalpipe.judging.run import scores
from evalpipe.results import as_json
from evalpipe.store.retirements import on_retired, retired
from evalpipe.systems.run import fresh, outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run import outcomes


def validate(trial: Trial) -> None:
    """Raise what is wrong with the checks or the rubric before anything is paid for."""
    validate_checks(trial.workspace, trial.task_set.items)
    outcomes.validate(trial.workspace, trial.task_set)
    scores.applicability(trial.task_set, {})


def is_scored(trial: Trial, judge: Judge | None) -> bool:
    return not outcomes.unread(trial.workspace) and all(_is_scored(draw, judge) for draw in trial.draws)


def _is_scored(draw: Trial, judge: Judge | None) -> bool:
    stored = outputs.load(draw)
    if outputs.lacking(draw, stored) or check_results.unchecked(stored, check_results.load(draw, stored)):
        return False
    return judge is None or not scores.batch_of(draw, judge, stored).unscored


def summary(trial: Trial, judge: Judge | None) -> dict[str, Any]:
    """What `score --json` prints, from the store and people's labels."""
    stored, task_set = [outputs.load(draw) for draw in trial.draws], trial.task_set
    sheets = [scores.batch_of(draw, judge, own) for draw, own in zip(trial.draws, stored, strict=True) if judge]
    by_repeat, every_output = [sheet.scores() for sheet in sheets], [one for own in stored for one in own.values()]
    by_dimension = scores.mean_of(sheets) if sheets else {}
    # People label the first repeat.
    corrections = corrections_of(trial, by_repeat[0] if sheets else {})
    cells = score_cells(task_set.items, task_set.slices, by_dimension)
    return {
        "system": as_json(trial.system.described(judge.version if judge else None)),
        "task_set": task_set.version,
        "judge": judge and {"name": judge.name, "version": judge.version},
        "items": len(task_set.items),
        "repeats": len(stored),
        "outputs": len(every_output),
        "judgments": sum(int(own.judged.sum()) for repeat in by_repeat for own in repeat.values()),
        "checks": as_json(check_results.run(trial, *stored)),
        "rules": as_json(rules_of(trial.workspace, retired(trial.workspace))),
        "notes": [
            *on_retired(judge.retired if judge else {}),
            *outputs.on_failures(trial, every_output),
            *fresh.on_age([trial]),
        ],
        "cells": [_described(cell, corrections.get(cell.dimension)) for cell in cells],
        "corrections": {
            name: {"labels": one.labels, "chosen": one.chosen, "notes": one.notes} for name, one in corrections.items()
        },
    } | (
        {"cells": as_json(predicted[0]), "predictions": as_json(predicted[1])}
        if (predicted := predictions.scored(trial))
        else {"predictions": None}
    )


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
    sheets = [scores.batch_of(trial, judge, own) for trial, own in zip(trials, expected, strict=True)]
    return {"system": systems, "judge": scores.estimate(sheets)}


def judge_trials(trials: list[Trial], judge: Judge | None, call_usage: CallUsage) -> None:
    if judge is not None:
        scores.run(scores.batches_of(trials, judge), call_usage)
