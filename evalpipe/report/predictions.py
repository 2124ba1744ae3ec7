"""Predictions against their outcomes, in the units of the user's costs."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from evalpipe.gate.prediction_results import PredictionTerms, Threshold
from evalpipe.gate.result import GateResult
from evalpipe.report.cells import group_name, judged_of_total
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.stats.figure import Figure
from evalpipe.wording import PER, amount

if TYPE_CHECKING:
    from evalpipe.gate.prediction_figures import PredictionCell, Probabilities
    from evalpipe.gate.run.predictions import ScoredPredictions
    from evalpipe.stats.classification import Bin

_RECALLS = (0.25, 0.5, 0.75, 0.9, 0.99)


def print_predictions(terminal: Terminal, summary: "ScoredPredictions", cells: Sequence["PredictionCell"]) -> None:
    """Print the table and the figures of `score`."""
    header = ["", "weight", "items", "positive", "cost", "", "precision", "", "recall", ""]
    terminal.table(header, map(_cell_row, cells), numeric=(1, 2, 3, 4))
    terminal.say(f"\n{_units(summary)} All is weighted back to traffic, with 95% intervals.", "dim")
    terminal.line(("Outcomes: ", "bold"), outcomes_in_words(summary))
    terminal.line(("Threshold: ", "bold"), _threshold(summary.threshold), ".")
    if summary.threshold.how == "chosen":
        terminal.say("So as not to flatter it, the table holds each item to a threshold chosen on the others.", "dim")
    if summary.probabilities:
        _print_probabilities(terminal, summary.probabilities)


def compared_in_words(result: GateResult) -> Iterator[str]:
    """What a verdict says of the predictions, under its costs."""
    if compared := result.predictions:
        yield _units(compared)
        if "chosen" in (compared.baseline.threshold.how, compared.candidate.threshold.how):
            yield "For these costs a chosen threshold may have moved, within noise, so that both systems flag as much."
        for system, overall in ((result.baseline, compared.baseline), (result.candidate, compared.candidate)):
            figures = f"precision {_with_span(overall.precision)}, recall {_with_span(overall.recall)}"
            yield f"{system.name}: {figures}; {_threshold(overall.threshold)}."
        yield f"Outcomes: {outcomes_in_words(compared)}"


def outcomes_in_words(summary: PredictionTerms) -> str:
    counts, until = summary.outcomes, summary.known_until
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name in ("positive", "negative"))
    known = f" They are known up to {until[:10]}" if until else " None has been recorded yet"
    waiting = f", and a request counts once it is {summary.wait_days:g} days older." if until else "."
    return f"{said}.{known}{waiting}" if summary.wait_days else f"{said}."


def _units(summary: PredictionTerms) -> str:
    costs = summary.costs
    return f"Cost is {PER}, at {amount(costs['miss'])} a miss and {amount(costs['false_alarm'])} a false alarm."


def _threshold(threshold: Threshold) -> str:
    if threshold.how == "classes":
        return "it gives classes, and takes no threshold"
    if threshold.how == "fixed":
        return f"flagged from {threshold.value}, as predictions.threshold says"
    if threshold.value is None:
        return "no threshold costs less on the open items than flagging nothing"
    return f"flag from {threshold.value}, which costs least on the open items"


def _cell_row(cell: "PredictionCell") -> list[Styled]:
    cost = cell.cost
    return [
        (group_name(cell), "bold" if cell.scope == "overall" else ""),
        number(cell.weight, ".1%"),
        f"{cell.total:,}{judged_of_total(cell)}",
        f"{cell.positives:,}",
        *((amount(cost.value), " to ".join(map(amount, cost.interval))) if cost else ("-", "")),
        *_columns(cell.precision),
        *_columns(cell.recall),
    ]


def _columns(figure: Figure | None, form: str = ".2f") -> tuple[str, str]:
    return (number(figure.value, form), span(figure.interval, form)) if figure else ("undefined", "")


def _with_span(figure: Figure | None, form: str = ".2f") -> str:
    return "{} ({})".format(*_columns(figure, form)) if figure else "undefined"


def _print_probabilities(terminal: Terminal, summary: "Probabilities") -> None:
    terminal.line(("\nPrecision and recall: ", "bold"), f"average precision {_with_span(summary.average_precision)}.")
    if curve := summary.curve:
        places = dict.fromkeys(sum(point.recall < wanted for point in curve) for wanted in _RECALLS)
        points = (curve[place] for place in places)
        rows = [[f"{point.threshold:.4g}", number(point.precision), number(point.recall)] for point in points]
        terminal.table(["threshold", "precision", "recall"], rows, numeric=(0, 1, 2))
    terminal.line(("\nCalibration: ", "bold"), f"Brier score {_with_span(summary.brier_score, '.4f')}.")
    header = ["probability", "weight", "items", "predicted", "observed", "", ""]
    terminal.table(header, map(_bin_row, summary.calibration), numeric=(1, 2, 3, 4))
    terminal.say()


def _bin_row(bin_: "Bin") -> list[Styled]:
    low, high = bin_.observed.interval
    return [
        f"{bin_.low:g} to {bin_.high:g}",
        number(bin_.weight, ".1%"),
        f"{bin_.items:,}",
        number(bin_.predicted, ".1%"),
        *_columns(bin_.observed, ".1%"),
        ("too high" if bin_.predicted > high else "too low" if bin_.predicted < low else "", "yellow"),
    ]
