"""Cells as a grid: a row for each group, and a column for each dimension."""

from collections.abc import Callable, Sequence
from typing import Protocol, TypeVar

from evalpipe.gate.decision import Cell, PowerCell
from evalpipe.gate.reasons import as_drop
from evalpipe.report.terminal import Styled, Terminal, number
from evalpipe.wording import amount

_MOST_STRATA = 24


class GridCell(Protocol):
    """What every kind of cell has: a comparison's, a score's, a power analysis's or a win rate's."""

    @property
    def dimension(self) -> str: ...
    @property
    def scope(self) -> str: ...
    @property
    def group(self) -> str | None: ...
    @property
    def weight(self) -> float | None: ...
    @property
    def items(self) -> int: ...


_Cell = TypeVar("_Cell", bound=GridCell)


def group_name(cell: GridCell) -> str:
    return cell.group or cell.scope


def figure(cell: Cell | PowerCell, value: float | None, sign: str = "") -> str:
    """Format one of a cell's figures, which is a score, or with predictions a cost."""
    return number(value, f"{sign}z.2f") if value is None or cell.stake is None else amount(value, sign)


def figures(cell: Cell | PowerCell, ends: Sequence[float] | None, sign: str = "") -> str:
    return " to ".join(figure(cell, end, sign) for end in ends) if ends else "-"


def bound_in_words(cell: Cell) -> str:
    """Set a cell's bound against its tolerance, as in "0.027 ≤ 0.075". It is empty for a cell that gets no proof."""
    if cell.bound is None or cell.tolerance is None:
        return ""
    return f"{as_drop(cell.bound):0<5} {'≤' if cell.proven else '>'} {as_drop(cell.tolerance)}"


def is_unproven(cell: Cell) -> bool:
    return cell.bound is not None and not cell.proven


def passed_unproven(cell: GridCell) -> bool:
    """Whether no drop was found in it, but its items ran out before a proof."""
    return isinstance(cell, Cell) and cell.status == "ok" and is_unproven(cell)


def judged_of_total(cell: GridCell) -> str:
    return "" if cell.items == _total(cell) else f" ({cell.items} of {_total(cell)})"


def is_flagged(cell: GridCell) -> bool:
    return isinstance(cell, Cell) and cell.status in ("regression", "within_noise", "missing")


def print_grid(
    terminal: Terminal, cells: Sequence[_Cell], content: Callable[[_Cell], Styled], column_width: int = 22
) -> None:
    """Where strata are too many to read, their slices stand for them, beside any that is flagged or unproven."""
    groups: dict[tuple[str, str], dict[str, _Cell]] = {}
    for cell in cells:
        groups.setdefault((cell.scope, group_name(cell)), {})[cell.dimension] = cell
    strata = [key for key in groups if key[0] == "stratum"]
    crowded = len(strata) > _MOST_STRATA and any(scope == "slice" for scope, _ in groups)
    notable = {key for key in strata if any(is_flagged(cell) or passed_unproven(cell) for cell in groups[key].values())}
    hidden = set(strata) - notable if crowded else set()
    scopes = list(dict.fromkeys(scope for scope, _ in groups))
    order = sorted(groups, key=lambda key: (scopes.index(key[0]), key[1].partition("=")[0]))
    shown = {key: groups[key] for key in order if key not in hidden}

    dimensions = list(dict.fromkeys(cell.dimension for cell in cells))
    fit = max(1, (terminal.width - max(len(name) for _, name in shown) - 18) // column_width)
    for start in range(0, len(dimensions), fit):
        columns = dimensions[start : start + fit]
        rows = [
            [
                (name, "bold" if scope == "overall" else ""),
                number(next(iter(row.values())).weight, ".1%"),
                f"{max(map(_total, row.values())):,}",
                *(content(row[dimension]) if dimension in row else "-" for dimension in columns),
            ]
            for (scope, name), row in shown.items()
        ]
        terminal.table(["", "weight", "items", *columns], rows, numeric=(1, 2))
        terminal.say()
    if hidden:
        terminal.say(f"Rows for {len(hidden)} combinations of these values are left out; --json has them.", "dim")


def _total(cell: GridCell) -> int:
    """The items that the dimension applies to, judged or not. A power analysis judges none, and has only `items`."""
    return getattr(cell, "total", cell.items)
