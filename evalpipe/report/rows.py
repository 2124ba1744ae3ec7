"""Prints the rows of a query."""

import json
from typing import Any

from evalpipe.maintenance.run.catalogue import QueryResult
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_MOST_ROWS = 200
_LONGEST_CELL = 80


def print_rows(terminal: Terminal, result: QueryResult) -> None:
    rows = result.rows
    if rows:
        numeric = [place for place, name in enumerate(rows[0]) if any(type(row[name]) in (int, float) for row in rows)]
        terminal.table(list(rows[0]), ([_cell(value) for value in row.values()] for row in rows[:_MOST_ROWS]), numeric)
    cut = f", of which the first {_MOST_ROWS} are shown; --json gives them all" if len(rows) > _MOST_ROWS else ""
    terminal.say(counted(len(rows), "row") + cut, "dim")


def _cell(value: Any) -> str:
    text = value if isinstance(value, str) else f"{value:.6g}" if isinstance(value, float) else json.dumps(value)
    return text if len(text) <= _LONGEST_CELL else text[: _LONGEST_CELL - 1] + "…"
