"""Reads the team's file of cases. Every row becomes a pseudonymised item, or an error that names the row."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import orjson

from evalpipe.config.case_checks import checks_in
from evalpipe.config.project import Project
from evalpipe.config.tables import CASE_FIELDS, ITEM_PARTS, Cases, Table
from evalpipe.config.yaml_values import NUMBER, typed, values_in
from evalpipe.conversations.json_text import nested
from evalpipe.conversations.messages import Unreadable
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.engine import identifier
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.case_cells import unescaped
from evalpipe.tasksets.item import FROM_CASES, Item
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.traffic.fields import fold
from evalpipe.traffic.files import kind_of, shown
from evalpipe.traffic.readers.cells import Sheet, other_sheets_with
from evalpipe.traffic.readers.shown_cells import formatted_cells
from evalpipe.traffic.requests import written_request
from evalpipe.traffic.run.tables import read_rows
from evalpipe.traffic.tables import columns_of

YAML = (".yaml", ".yml")
_YES, _NO = ("true", "yes", "y", "x", "1"), ("", "false", "no", "n", "0")

Cells = dict[str, str | None]


@dataclass(frozen=True)
class Located:
    item: Item
    file: Path
    row: int
    """The number of its row or line, or its place in a YAML list, from 1."""


def read(workspace: Workspace, cases: Cases, files: Sequence[Path], key: bytes) -> list[Item]:
    """Return the cases in the files' order. Rows that are alike in all but their id and note are one case."""
    items: dict[str, Item] = {}
    for item in (case.item for case in located(workspace, cases, files, key)):
        first = items.get(item.item_id, item)
        items[item.item_id] = replace(first, pinned=first.pinned or item.pinned)
    return list(items.values())


def located(workspace: Workspace, cases: Cases, files: Sequence[Path], key: bytes) -> list[Located]:
    rows = [(file, *row) for file in files for row in rows_of(workspace, cases, file)]
    names = dict.fromkeys(name for *_, cells in rows for name in cells if name not in CASE_FIELDS)
    like = {name: _example([cells.get(name) for *_, cells in rows]) for name in names}
    rules, with_media = PrivacyRules.of(workspace), workspace.config.privacy.media
    found = []
    for file, row, where, cells in rows:
        if not (cells["input"] or "").strip():
            raise EvalpipeError(f"{where} has no input. Fill it in, or remove the row.")
        maker = ItemMaker(key, rules.quoting(cells["checks"]), with_media=with_media)
        try:
            item = maker.item("", written_request(dict.fromkeys(names) | cells, like))
        except Unreadable as fault:
            raise EvalpipeError(f"{where}: {fault}. Correct it, or remove the row.") from None
        if checks := (cells["checks"] or "").strip() or None:
            checks_in(checks, where)
        item = replace(item, item_id=digest(question_of(item), item.reference, checks), request_id=cells["id"] or None)
        item = replace(item, since_version=FROM_CASES, checks=checks, pinned=_is_pinned(cells["pinned"], where))
        found.append(Located(item, file, row))
    return found


def question_of(item: Item) -> str:
    """A digest of all that can change a system's stored output. An empty attribute is as good as none."""
    attributes = {name: value for name, value in sorted(item.attributes.items()) if value is not None}
    return digest(item.input, item.context, attributes, sorted(item.replaced.items()), item.rare_parts)


@contextmanager
def as_table(project: Project, file: Path) -> Iterator[Path]:
    """Give a file that the readers of tables take. For YAML that is a temporary copy, with a case on each line."""
    if file.suffix.lower() not in YAML:
        yield file
        return
    name = shown(project, file)
    entries = typed(values_in(project.read_text(str(file), "cases"), name)) or []
    if not (isinstance(entries, list) and all(isinstance(entry, dict) for entry in entries)):
        raise EvalpipeError(f"{name} is not a list of cases. Begin each with a dash, as in `- input: Hello`.")
    with TemporaryDirectory() as folder:
        copy = Path(folder, f"{file.stem}.jsonl")
        copy.write_bytes(b"".join(orjson.dumps(entry) + b"\n" for entry in entries))
        yield copy


def attributes_of(cases: Cases, columns: Sequence[str]) -> dict[str, str]:
    """Return each attribute's SQL. By default they are the columns that no field has taken."""
    if cases.attributes is not None:
        return cases.attributes
    used = " ".join(cases.fields.values())
    taken = {*CASE_FIELDS, "notes", *ITEM_PARTS, *map(fold, re.findall(r"\w+", used) + re.findall(r'"([^"]+)"', used))}
    taken |= set(map(fold, cases.fields.values()))
    return {re.sub(r"\W+", "_", name): identifier(name) for name in columns if fold(name) not in taken}


def rows_of(workspace: Workspace, cases: Cases, file: Path) -> list[tuple[int, str, Cells]]:
    """Return each row's number, its place in words, and its cells as they were written."""
    with as_table(workspace, file) as table:
        if not (columns := columns_of(workspace, table)):
            return []
        attributes = attributes_of(cases, columns)
        if kind_of(table) in ("csv", "xlsx"):
            _require_mapped(cases, columns, shown(workspace, file))
        optional = [name for name in (*CASE_FIELDS, *attributes) if name != "input"]
        rows = read_rows(workspace, Table(path=[str(table)], fields=cases.fields | attributes), ["input"], optional)
    found, as_shown = [], _as_shown(cases, shown(workspace, file), file) if kind_of(table) == "xlsx" else {}
    for row in rows:
        # Only rows that `pin` may have written lose an apostrophe, so that the team's own text stays as it is.
        was_escaped = file.suffix.lower() in (".csv", ".tsv") and row.values["pinned"]
        cells = {
            name: (unescaped(text) if was_escaped else text) if text else None for name, text in row.values.items()
        } | as_shown.get(row.line, {})
        if any((text or "").strip() for text in cells.values()):
            found.append(
                (row.line, row.where if table == file else f"{shown(workspace, file)}, case {row.line}", cells)
            )
    return found


def _as_shown(cases: Cases, name: str, file: Path) -> dict[int, Cells]:
    """By row, the fields that a workbook shows otherwise than it holds them. Whoever wrote them meant what they saw."""
    sheet, found = Sheet(name, file), dict[int, Cells]()
    places = {fold(column): place for place, column in enumerate(sheet.header)}
    columns = {field: fold(cases.fields.get(field, field).strip('"')) for field in ("input", "context", "reference")}
    fields = {field: places[column] for field, column in columns.items() if column in places}
    if "input" in fields and (others := other_sheets_with(file, sheet.title, sheet.header[fields["input"]])):
        raise EvalpipeError(
            f'{name} also has cases on the sheet "{others[0]}", and only "{sheet.title}" is read. Put them all on '
            "one sheet, or save each sheet as a file and list those in cases.path."
        )
    for cell in formatted_cells(file, sheet.title):
        for field in (field for field, place in fields.items() if place == cell.place):
            if cell.shown is None:
                raise EvalpipeError(
                    f"{name}, cell {cell.name}: its number format leaves open what it shows. Type it as text, after "
                    "an apostrophe, or save the sheet as CSV in UTF-8."
                )
            found.setdefault(cell.row, {})[field] = cell.shown
    return found


def _require_mapped(cases: Cases, columns: Sequence[str], file: str) -> None:
    """A misspelt column of references or checks would otherwise leave every case without any."""
    known = set(map(fold, columns))
    for name, sql in cases.fields.items():
        if re.fullmatch(r'[A-Za-z_]\w*|"[^"]+"', sql) and fold(sql.strip('"')) not in {*known, "null", "true", "false"}:
            raise EvalpipeError(
                f"{file} has no column {sql}, which cases.fields.{name} names. It has {', '.join(columns[:30])}."
            )


def _example(values: Sequence[str | None]) -> Any:
    """Return a value of the type that all of a column's values have."""
    given = [value for value in values if value]
    if given and all(value.lower() in ("true", "false") for value in given):
        return True
    is_typed = all(NUMBER.fullmatch(value.removesuffix(".0")) or not isinstance(nested(value), str) for value in given)
    return 0 if given and is_typed else ""


def _is_pinned(written: str | None, where: str) -> bool:
    word = (written or "").strip().lower()
    if word not in (*_YES, *_NO):
        raise EvalpipeError(f'{where}: pinned is "{word[:40]}". Write yes or no, or leave it empty.')
    return word in _YES
