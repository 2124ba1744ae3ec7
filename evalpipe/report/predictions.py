"""Predictions against their outcomes, in the units of the user's costs."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from evalpipe.report.dict_cells import Cell, group_name, judged_of_total
from evalpipe.report.terminal import Styled, Terminal, number, span
from evalpipe.wording import PER, amount

Figure = Mapping[str, Any] | None
_RECALLS = (0.25, 0.5, 0.75, 0.9, 0.99)


def print_predictions(terminal: Terminal, found: Mapping[str, Any], cells: Sequence[Cell]) -> None:
    """For `score`."""
    header = ["", "weight", "items", "positive", "cost", "", "precision", "", "recall", ""]
    terminal.table(header, map(_cell_row, cells), numeric=(1, 2, 3, 4))
    terminal.say(f"\n{_units(found)} All is weighted back to traffic, with 95% intervals.", "dim")
    terminal.line(("Outcomes: ", "bold"), outcomes_in_words(found))
    terminal.line(("Threshold: ", "bold"), _threshold(found["threshold"]), ".")
    if found["threshold"]["how"] == "chosen":
        terminal.say("So as not to flatter it, the table holds each item to a threshold chosen on the others.", "dim")
    if found["probabilities"]:
        _print_probabilities(terminal, found["probabilities"])


def compared_in_words(result: Mapping[str, Any]) -> Iterator[str]:
    """For `gate`, under its costs."""
    if found := result["predictions"]:
        yield _units(found)
        if "chosen" in (found[role]["threshold"]["how"] for role in ("baseline", "candidate")):
            yield "For these costs a chosen threshold may have moved, within noise, so that both systems flag as much."
        for role in ("baseline", "candidate"):
            yield f"{result[role]['name']}: {system_in_words(found[role])}"
        yield f"Outcomes: {outcomes_in_words(found)}"


def system_in_words(system: Mapping[str, Any]) -> str:
    figures = ", ".join(f"{name} {_with_span(system[name])}" for name in ("precision", "recall"))
    return f"{figures}; {_threshold(system['threshold'])}."


def outcomes_in_words(found: Mapping[str, Any]) -> str:
    counts, until = found["outcomes"], found["known_until"]
    said = ", ".join(f"{count:,} {name}" for name, count in counts.items() if count or name in ("positive", "negative"))
    known = f" They are known up to {until[:10]}" if until else " None has been recorded yet"
    waiting = f", and a request counts once it is {found['wait_days']:g} days older." if until else "."
    return f"{said}.{known}{waiting}" if found["wait_days"] else f"{said}."


def _units(found: Mapping[str, Any]) -> str:
    costs = found["costs"]
    return f"Cost is {PER}, at {amount(costs['miss'])} a miss and {amount(costs['false_alarm'])} a false alarm."


def _threshold(threshold: Mapping[str, Any]) -> str:
    if threshold["how"] == "classes":
        return "it gives classes, and takes no threshold"
    if threshold["how"] == "fixed":
        return f"flagged from {threshold['value']}, as predictions.threshold says"
    if threshold["value"] is None:
        return "no threshold costs less on the open items than flagging nothing"
    return f"flag from {threshold['value']}, which costs least on the open items"


def _cell_row(cell: Cell) -> list[Styled]:
    cost = cell["cost"]
    return [
        (group_name(cell), "bold" if cell["scope"] == "overall" else ""),
        number(cell["weight"], ".1%"),
        f"{cell['total']:,}{judged_of_total(cell)}",
        f"{cell['positives']:,}",
        *((amount(cost["value"]), " to ".join(map(amount, cost["interval"]))) if cost else ("-", "")),
        *_columns(cell["precision"]),
        *_columns(cell["recall"]),
    ]


def _columns(figure: Figure, form: str = ".2f") -> tuple[str, str]:
    return (number(figure["value"], form), span(figure["interval"], form)) if figure else ("undefined", "")


def _with_span(figure: Figure, form: str = ".2f") -> str:
    return "{} ({})".format(*_columns(figure, form)) if figure else "undefined"


def _print_probabilities(terminal: Terminal, found: Mapping[str, Any]) -> None:
    terminal.line(("\nPrecision and recall: ", "bold"), f"average precision {_with_span(found['average_precision'])}.")
    if curve := found["curve"]:
        places = dict.fromkeys(sum(point["recall"] < wanted for point in curve) for wanted in _RECALLS)
        points = (curve[place] for place in places)
        rows = [[f"{one['threshold']:.4g}", number(one["precision"]), number(one["recall"])] for one in points]
        terminal.table(["threshold", "precision", "recall"], rows, numeric=(0, 1, 2))
    terminal.line(("\nCalibration: ", "bold"), f"Brier score {_with_span(found['brier_score'], '.4f')}.")
    header = ["probability", "weight", "items", "predicted", "observed", "", ""]
    terminal.table(header, map(_bin_row, found["calibration"]), numeric=(1, 2, 3, 4))
    terminal.say()


def _bin_row(own: Mapping[str, Any]) -> list[Styled]:
    low, high = own["observed"]["interval"]
    return [
        f"{own['low']:g} to {own['high']:g}",
        number(own["weight"], ".1%"),
        f"{own['items']:,}",
        number(own["predicted"], ".1%"),
        *_columns(own["observed"], ".1%"),
        ("too high" if own["predicted"] > high else "too low" if own["predicted"] < low else "", "yellow"),
    ]
