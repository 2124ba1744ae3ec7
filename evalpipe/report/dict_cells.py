"""The grid of report.cells, for results that are still dictionaries. Delete this module with its last user."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from evalpipe.report.terminal import Styled, Terminal, number
from evalpipe.wording import amount

Cell = Mapping[str, Any]
_MOST_STRATA = 24
_COLUMN_WIDTH = 22


def group_name(cell: Cell) -> str:
    return str(cell["group"] or cell["scope"])


def figure(cell: Cell, value: float | None, sign: str = "") -> str:
    """One of a compared cell's figures: a score, or with predictions a cost."""
    return number(value, f"{sign}z.2f") if value is None or cell["stake"] is None else amount(value, sign)


def figures(cell: Cell, ends: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(figure(cell, end, sign) for end in ends) if ends else "-"


def print_grid(terminal: Terminal, cells: Sequence[Cell], content: Callable[[Cell], Styled]) -> None:
    """Where strata are too many to read, their slices stand for them, beside any stratum that was flagged."""
    groups: dict[tuple[str, str], dict[str, Cell]] = {}
    for cell in cells:
        groups.setdefault((cell["scope"], group_name(cell)), {})[cell["dimension"]] = cell
    strata = [key for key in groups if key[0] == "stratum"]
    crowded = len(strata) > _MOST_STRATA and any(scope == "slice" for scope, _ in groups)
    hidden = {key for key in strata if crowded and not any(map(_is_flagged, groups[key].values()))}
    scopes = list(dict.fromkeys(scope for scope, _ in groups))
    order = sorted(groups, key=lambda key: (scopes.index(key[0]), key[1].partition("=")[0]))
    shown = {key: groups[key] for key in order if key not in hidden}

    dimensions = list(dict.fromkeys(cell["dimension"] for cell in cells))
    fit = max(1, (terminal.width - max(len(name) for _, name in shown) - 18) // _COLUMN_WIDTH)
    for start in range(0, len(dimensions), fit):
        names = dimensions[start : start + fit]
        rows = [
            [
                (name, "bold" if scope == "overall" else ""),
                number(next(iter(row.values()))["weight"], ".1%"),
                f"{max(cell.get('total', cell['items']) for cell in row.values()):,}",
                *(content(row[one]) if one in row else "-" for one in names),
            ]
            for (scope, name), row in shown.items()
        ]
        terminal.table(["", "weight", "items", *names], rows, numeric=(1, 2))
        terminal.say()
    if hidden:
        terminal.say(f"{len(hidden)} strata are shown through their slices; --json has each.", "dim")


def judged_of_total(cell: Cell) -> str:
    return "" if cell["items"] == cell["total"] else f" ({cell['items']} of {cell['total']})"


def _is_flagged(cell: Cell) -> bool:
    return cell.get("status") in ("regression", "within_noise", "missing")
