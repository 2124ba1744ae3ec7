"""One system's scores, and what calls cost."""

from collections.abc import Mapping
from typing import Any

from evalpipe.calls.spending import Spending
from evalpipe.checks.summary import CheckSummary, RuleCounts
from evalpipe.gate.prediction_figures import PredictionCell
from evalpipe.gate.run.predictions import ScoredPredictions
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.dict_cells import Cell, group_name, judged_of_total, print_grid
from evalpipe.report.predictions import print_predictions
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.results import from_json
from evalpipe.wording import counted


def print_scores(terminal: Terminal, result: Mapping[str, Any]) -> None:
    system, judge = result["system"], result["judge"]
    unjudged = (
        ", held to their outcomes.\n" if result["predictions"] else ". There is no rubric, so nothing is judged.\n"
    )
    terminal.line(
        (system["name"], "bold"),
        f" ({system['system_id']}) on task set {result['task_set']}, {counted(result['items'], 'open item')}",
        f", judged by {judge['name']}.\n" if judge else unjudged,
    )
    if result["predictions"]:
        print_predictions(
            terminal,
            from_json(ScoredPredictions, result["predictions"]),
            from_json(list[PredictionCell], result["cells"]),
        )
    elif result["cells"]:
        print_grid(terminal, result["cells"], _score)
        terminal.say("Scores run from 0 to 1 and are weighted by traffic, with 95% intervals.", "dim")
    _print_corrections(terminal, result)
    print_outputs(terminal, result["items"], result["repeats"], result["outputs"])
    print_checks(terminal, from_json(list[CheckSummary], result["checks"]), with_examples=True)
    print_rules(terminal, from_json(RuleCounts, result["rules"]))
    for note in result["notes"]:
        terminal.say(note)
    print_calls(terminal, result)


def print_outputs(terminal: Terminal, items: int, repeats: int, outputs: int) -> None:
    wanted = items * repeats
    if repeats > 1:
        terminal.say(f"Each item has {repeats} repeats, and all of them count.")
    if outputs < wanted:
        whole = f"the {wanted:,} repeats" if repeats > 1 else "the items"
        terminal.say(f"There is an output for only {outputs:,} of {whole}.", "yellow")


def print_calls(terminal: Terminal, result: Mapping[str, Any]) -> None:
    print_spending(terminal, from_json(Spending, result))


def _print_corrections(terminal: Terminal, result: Mapping[str, Any]) -> None:
    if not result["corrections"]:
        return
    terminal.say("\nOn the people's scale, corrected for the judge's bias", "bold")
    cells = [cell for cell in result["cells"] if cell["corrected"]]
    if cells:
        header = ["", "", "judge", "corrected", "", "labels", "the judge was worth"]
        terminal.table(header, map(_corrected_row, cells), numeric=(2, 3, 5))
    by_note: dict[str, list[str]] = {}
    for dimension, correction in result["corrections"].items():
        for note in correction["notes"]:
            by_note.setdefault(note, []).append(dimension)
    for note, dimensions in by_note.items():
        terminal.say(f"{', '.join(dimensions)}: {note}")
    terminal.say()


def _corrected_row(cell: Cell) -> list[Styled]:
    found, style = cell["corrected"], "bold" if cell["scope"] == "overall" else ""
    return [
        cell["dimension"],
        (group_name(cell), style),
        number(cell["score"]),
        (number(found["score"]), style),
        span(found["interval"]),
        f"{found['labels']:,}",
        counted(found["extra_labels"], "more label"),
    ]


def _score(cell: Cell) -> Styled:
    if cell["score"] is None:
        return "-" + judged_of_total(cell)
    return f"{cell['score']:.2f}  {span(cell['interval'])}{judged_of_total(cell)}"
