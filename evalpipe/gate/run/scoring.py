"""Scores one system on a task set, and says what is still to be called for that."""

from dataclasses import asdict, dataclass

from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.checks.dimensions import validate_dimensions
from evalpipe.checks.run import check_results
from evalpipe.checks.running import validate_checks
from evalpipe.checks.summary import CheckSummary, RuleCounts, rules_of
from evalpipe.gate import unlogged_calls
from evalpipe.gate.correction import Chosen, CorrectedCell, Correction
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.prediction_figures import PredictionCell
from evalpipe.gate.run.corrections import corrections_of
from evalpipe.gate.run.predictions import ScoredPredictions, scored
from evalpipe.gate.scoring import score_cells
from evalpipe.judging.judge import Judge, JudgeDescription
from evalpipe.judging.run import scores
from evalpipe.store.retirements import on_retired, retired
from evalpipe.systems.run import fresh, outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import SystemDescription
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import outcomes


@dataclass(frozen=True, slots=True)
class JudgedCell(ScoreCell):
    corrected: CorrectedCell | None
    """The score on the people's scale, where their labels can stand for the cell."""


@dataclass(frozen=True, slots=True)
class CorrectionSummary:
    labels: int
    chosen: Chosen
    notes: list[str]


@dataclass(frozen=True, slots=True)
class PartialLook:
    """What a score with `--limit` has left out."""

    of_items: int
    strata: int
    of_strata: int


@dataclass(frozen=True, slots=True)
class ScoreResult:
    system: SystemDescription
    task_set: str
    judge: JudgeDescription | None
    items: int
    repeats: int
    outputs: int
    judgments: int
    checks: list[CheckSummary]
    rules: RuleCounts
    notes: list[str]
    cells: list[JudgedCell] | list[PredictionCell]
    corrections: dict[str, CorrectionSummary]
    predictions: ScoredPredictions | None
    partial: PartialLook | None = None
    """None if the score is on every open item."""


def validate(trial: Trial) -> None:
    """Raise what is wrong with the checks or the rubric before anything is paid for."""
    validate_checks(trial.workspace, trial.task_set.items)
    validate_dimensions(trial.workspace, trial.task_set.items)
    outcomes.validate(trial.workspace, trial.task_set)
    scores.applicability(trial.task_set, {})


def is_scored(trial: Trial, judge: Judge | None) -> bool:
    return not outcomes.unread(trial.workspace) and all(_is_scored(draw, judge) for draw in trial.draws)


def _is_scored(draw: Trial, judge: Judge | None) -> bool:
    stored = outputs.load(draw)
    if outputs.lacking(draw, stored) or check_results.unchecked(stored, check_results.load(draw, stored)):
        return False
    return judge is None or not scores.batch_of(draw, judge, stored).unscored


def summary(trial: Trial, judge: Judge | None, partial: PartialLook | None = None) -> ScoreResult:
    """Summarise what the store holds for the trial, with its scores corrected by people's labels."""
    stored, task_set = [outputs.load(draw) for draw in trial.draws], trial.task_set
    batches = _batches(trial.draws, judge, stored) if judge else []
    by_repeat = [batch.scores() for batch in batches]
    every_output = [output for by_item in stored for output in by_item.values()]
    # People label the first repeat.
    corrections = corrections_of(trial, by_repeat[0] if batches and not partial else {})
    cells = score_cells(task_set.items, task_set.slices, scores.mean_of(batches) if batches else {})
    predicted = scored(trial)
    return ScoreResult(
        system=trial.system.described(judge.version if judge else None),
        task_set=task_set.version,
        judge=JudgeDescription(judge.name, judge.version) if judge else None,
        items=len(task_set.items),
        repeats=len(stored),
        outputs=len(every_output),
        judgments=sum(int(dimension.judged.sum()) for repeat in by_repeat for dimension in repeat.values()),
        checks=check_results.run(trial, *stored),
        rules=rules_of(trial.workspace, retired(trial.workspace)),
        notes=[
            *on_retired(judge.retired if judge else {}),
            *outputs.on_failures(trial, every_output),
            *unlogged_calls.notes(trial.system.name, every_output),
            *fresh.on_age([trial]),
        ],
        cells=predicted[0] if predicted else [_corrected(cell, corrections.get(cell.dimension)) for cell in cells],
        corrections={
            name: CorrectionSummary(correction.labels, correction.chosen, correction.notes)
            for name, correction in corrections.items()
        },
        predictions=predicted[1] if predicted else None,
        partial=partial,
    )


def _corrected(cell: ScoreCell, correction: Correction | None) -> JudgedCell:
    corrected = correction.cells.get((cell.scope, cell.group)) if correction else None
    return JudgedCell(**asdict(cell), corrected=corrected)


def _batches(trials: list[Trial], judge: Judge, stored: list[dict[str, Output]]) -> list[scores.ScoringBatch]:
    return [scores.batch_of(trial, judge, by_item) for trial, by_item in zip(trials, stored, strict=True)]


def estimate(trials: list[Trial], judge: Judge | None) -> dict[str, Estimate]:
    """Estimate the calls that scoring these trials would still make, by role."""
    validate(trials[0])
    stored = [outputs.load(trial) for trial in trials]
    systems = sum((outputs.estimate(trial, by_item) for trial, by_item in zip(trials, stored, strict=True)), Estimate())
    if judge is None:
        return {"system": systems, "judge": Estimate()}
    expected = [by_item | outputs.stand_ins(trial, by_item) for trial, by_item in zip(trials, stored, strict=True)]
    return {"system": systems, "judge": scores.estimate(_batches(trials, judge, expected))}


def judge_trials(trials: list[Trial], judge: Judge | None, call_usage: CallUsage) -> None:
    if judge is not None:
        scores.run(scores.batches_of(trials, judge), call_usage)
