"""Prints one system's scores."""

from collections.abc import Mapping, Sequence

from evalpipe.calls.spending import Paid
from evalpipe.gate.correction import CorrectedCell
from evalpipe.gate.prediction_figures import PredictionCell
from evalpipe.gate.run.scoring import CorrectionSummary, JudgedCell, ScoreResult
from evalpipe.report.cells import group_name, judged_of_total, print_grid
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.judges import judged_by
from evalpipe.report.predictions import print_predictions
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.wording import counted


def print_scores(terminal: Terminal, paid: Paid[ScoreResult]) -> None:
    result = paid.result
    system, judge = result.system, result.judge
    unjudged = ", held to their outcomes.\n" if result.predictions else ". There is no rubric, so nothing is judged.\n"
    if partial := result.partial:
        terminal.line(
            ("PARTIAL LOOK", "bold yellow"),
            f"  {result.items:,} of {partial.of_items:,} open items",
            f", from {partial.strata:,} of {partial.of_strata:,} strata" if partial.of_strata > 1 else "",
            ". Leave out --limit for the score.",
        )
    terminal.line(
        (system.name, "bold"),
        f" ({system.system_id}) on task set {result.task_set}, {counted(result.items, 'open item')}",
        f", {judged_by([judge.name])}.\n" if judge else unjudged,
    )
    judged = [cell for cell in result.cells if isinstance(cell, JudgedCell)]
    if result.predictions:
        predicted = [cell for cell in result.cells if isinstance(cell, PredictionCell)]
        print_predictions(terminal, result.predictions, predicted)
    elif judged:
        print_grid(terminal, judged, _score)
        terminal.say("Scores run from 0 to 1 and are weighted by traffic, with 95% intervals.", "dim")
    if result.corrections:
        _print_corrections(terminal, result.corrections, judged)
    print_outputs(terminal, result.items, result.repeats, result.outputs)
    print_checks(terminal, result.checks, with_examples=True)
    print_rules(terminal, result.rules)
    for note in result.notes:
        terminal.say(note)
    print_spending(terminal, paid.spending)
    if not result.partial:
        terminal.line(("Next: ", "bold"), "for a verdict on a new or changed system, run `evalpipe gate SYSTEM`.")


def print_outputs(terminal: Terminal, items: int, repeats: int, outputs: int) -> None:
    wanted = items * repeats
    if repeats > 1:
        terminal.say(f"Each item has {repeats} repeats, and all of them count.")
    if outputs < wanted:
        whole = f"the {wanted:,} repeats" if repeats > 1 else "the items"
        terminal.say(f"There is an output for only {outputs:,} of {whole}.", "yellow")


def _print_corrections(
    terminal: Terminal, corrections: Mapping[str, CorrectionSummary], cells: Sequence[JudgedCell]
) -> None:
    terminal.say("\nThe scores that people would have given, corrected for the judge's bias", "bold")
    if rows := [_corrected_row(cell, cell.corrected) for cell in cells if cell.corrected]:
        header = ["", "", "judge", "corrected", "", "labels", "the judge adds as much as"]
        terminal.table(header, rows, numeric=(2, 3, 5))
    by_note: dict[str, list[str]] = {}
    for dimension, correction in corrections.items():
        for note in correction.notes:
            by_note.setdefault(note, []).append(dimension)
    for note, dimensions in by_note.items():
        terminal.say(f"{', '.join(dimensions)}: {note}")
    terminal.say()


def _corrected_row(cell: JudgedCell, corrected: CorrectedCell) -> list[Styled]:
    style = "bold" if cell.scope == "overall" else ""
    return [
        cell.dimension,
        (group_name(cell), style),
        number(cell.score),
        (number(corrected.score), style),
        span(corrected.interval),
        f"{corrected.labels:,}",
        counted(corrected.extra_labels, "more label"),
    ]


def _score(cell: JudgedCell) -> Styled:
    if cell.score is None:
        return "-" + judged_of_total(cell)
    return f"{cell.score:.2f}  {span(cell.interval)}{judged_of_total(cell)}"
