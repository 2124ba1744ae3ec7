"""Reads tables of pairwise verdicts, with a row for each order or one for both. An empty verdict is never a tie."""

from collections.abc import Iterator
from dataclasses import dataclass

from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.labels.label_table import is_blank, plain
from evalpipe.pairwise.matchup import Choice
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.fields import fold
from evalpipe.traffic.files import find_files, shown
from evalpipe.traffic.run.tables import read_rows
from evalpipe.traffic.tables import Row, columns_of

_BOTH_ORDERS = ("winner_original_order", "winner_swapped_order")
_OTHERS = ("first", "second", "winner", "dimension", "judge")


@dataclass(frozen=True, slots=True)
class Recorded:
    where: str
    id: str
    dimension: str | None
    first: str
    """The system that was shown first."""
    choice: Choice | None


def read_recorded(workspace: Workspace, table: Table, systems: tuple[str, str], judge: str | None) -> list[Recorded]:
    """Return one judge's verdicts on these two systems.

    A row that names no order is taken to have that of `systems`.
    """
    for file in find_files(workspace, table.path):
        present = {*map(fold, columns_of(workspace, file)), *table.fields}
        if not present >= {*_BOTH_ORDERS} and not present >= {"first", "second", "winner"}:
            raise EvalpipeError(
                f"{shown(workspace, file)} is not a table of pairwise verdicts. Give it the columns id, first, second "
                f"and winner, with a row for each order; or id, {either(_BOTH_ORDERS, 'and')}."
            )
    rows = _by_judge(workspace, read_rows(workspace, table, ["id"], [*_BOTH_ORDERS, *_OTHERS]), table, judge)
    verdicts = [verdict for row in rows for verdict in _verdicts_in(row, systems)]
    if not verdicts:
        named = dict.fromkeys(name for row in rows for key in ("first", "second") if (name := _cell(row, key)))
        has = f"It compares {either(list(named)[:10], 'and')}." if named else "It has no rows."
        raise EvalpipeError(f"{table.path[0]} has no verdict on {either(systems, 'and')}. {has}")
    return verdicts


def once_each(verdicts: list[Recorded]) -> dict[tuple[str, str | None, str], Recorded]:
    """Key the verdicts by id, dimension and the system shown first. A readable verdict outranks an unreadable one."""
    kept: dict[tuple[str, str | None, str], Recorded] = {}
    for verdict in sorted(verdicts, key=lambda verdict: verdict.choice is None):
        earlier = kept.setdefault((verdict.id, verdict.dimension, verdict.first), verdict)
        if verdict.choice not in (None, earlier.choice):
            raise EvalpipeError(
                f"{earlier.where} and {verdict.where} give one pair, with {verdict.first} first, different winners. "
                "Remove one."
            )
    return kept


def _by_judge(workspace: Workspace, rows: list[Row], table: Table, judge: str | None) -> list[Row]:
    judges = list(dict.fromkeys(name for row in rows if (name := _cell(row, "judge"))))
    if judges and (nameless := next((row for row in rows if not _cell(row, "judge")), None)):
        raise EvalpipeError(f"{nameless.where} has no judge, and other rows do. Fill it in.")
    # A project may call a table's only judge what it likes.
    if not judges or (len(judges) == 1 and judge in (None, *workspace.config.judges)):
        return rows
    if judge is None:
        raise EvalpipeError(f"{table.path[0]} holds several judges' verdicts. Pass --judge, with {either(judges)}.")
    if judge not in judges:
        raise EvalpipeError(f'{table.path[0]} has no judge "{judge}". {suggest(judge, judges)}')
    return [row for row in rows if _cell(row, "judge") == judge]


def _verdicts_in(row: Row, systems: tuple[str, str]) -> Iterator[Recorded]:
    first, second, request = (_cell(row, key) for key in ("first", "second", "id"))
    if request is None:
        raise EvalpipeError(f"{row.where} has no id. Fill it in.")
    if (first is None) != (second is None) or (first is None and _cell(row, "winner")):
        raise EvalpipeError(f"{row.where} does not say which system was first and which second. Fill both in.")
    order = (first, second) if first and second else systems
    if {*order} != {*systems}:
        return
    columns = {"winner": order, _BOTH_ORDERS[0]: order, _BOTH_ORDERS[1]: order[::-1]}
    for column, (shown_first, shown_second) in columns.items():
        yield Recorded(
            row.where, request, _cell(row, "dimension"), shown_first, _choice(row, column, shown_first, shown_second)
        )


def _choice(row: Row, column: str, first: str, second: str) -> Choice | None:
    written = _cell(row, column)
    if written is None:
        return None
    meanings: list[tuple[str, Choice]] = [(first, "first"), (second, "second"), ("tie", "tie")]
    # The exact spelling is tried first, as two systems' names may differ only in what `plain` drops.
    for spelling in (str, plain):
        for name, choice in meanings:
            if spelling(name) == spelling(written):
                return choice
    if is_blank(written):
        return None
    raise EvalpipeError(
        f'{row.where}: {column} is "{written[:60]}". Name the system that won, {first} or {second}, or write tie. '
        "Leave it empty for a verdict that could not be read."
    )


def _cell(row: Row, column: str) -> str | None:
    return (row.values[column] or "").strip() or None
