"""Reads tables of labels, long or wide, from a judge or from people."""

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace
from pathlib import Path

from evalpipe.config.project import LOGGED
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, either
from evalpipe.labels.label_table import KEYS, SHEET_COLUMN, SHEET_TEXTS, TableLabel, anchored, dimension_of, once_each
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import label_studio
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.fields import fold
from evalpipe.traffic.files import find_files, shown
from evalpipe.traffic.run.tables import read_rows
from evalpipe.traffic.tables import Row, columns_of

_REMARKS = re.compile(r"(note|comment|remark|reason|explanation|rationale)s?|.*\(text\)")


def read_labels(workspace: Workspace, table: Table) -> list[TableLabel]:
    """Return each of a recorded judge's labels once, checked against the rubric. An empty cell gives no label."""
    rubric = workspace.config.rubric
    written = (
        label
        for file in find_files(workspace, table.path)
        for label in written_labels(workspace, file, table.fields, rubric, with_rater=False)
    )
    return once_each(filter(None, (anchored(label, dimension_of(label, rubric)) for label in written)))


def written_labels(
    workspace: Workspace,
    file: Path,
    fields: dict[str, str],
    dimensions: Collection[str] | None,
    *,
    with_rater: bool = True,
) -> list[TableLabel]:
    """Return one file's labels as they are written. If `dimensions` is None, they are guessed from the columns."""
    columns, name = columns_of(workspace, file), shown(workspace, file)
    if not columns:
        return []
    if label_studio.is_export(columns):
        results = label_studio.rows_of(workspace, file, fields, standalone=dimensions is None)
        return [label for row in results for label in _labels_in(row, (), ["id", "rater"])]
    present = {fold(column) for column in columns}
    if SHEET_COLUMN in present:
        fields = {}
    elif label_studio.is_flat_export(present) and dimensions is None:
        fields = fields if "rater" in present else {"rater": "annotator", **fields}
        columns = [column for column in columns if fold(column) not in label_studio.BOOKKEEPING]
    is_long = all(key in present or key in fields for key in ("dimension", "label"))
    if dimensions is None:
        dimensions = [] if is_long else _likely_dimensions(columns, fields)
    elif not is_long:
        _refuse_misspelt(name, present - {*map(fold, fields.values())}, dimensions, fields)
    required = ["id", "rater"] if with_rater else ["id"]
    optional = [key for key in dict.fromkeys([*KEYS, *dimensions]) if key not in required]
    rows = read_rows(workspace, Table(path=[str(file)], fields=fields), required, optional)
    if rows and not is_long and not any(fold(key) in present or key in fields for key in [*dimensions, "label"]):
        listed = f" ({either(dimensions, 'and')})" if dimensions else ""
        raise EvalpipeError(
            f"{name}: no row has a label. Give it the columns dimension and label, or one column for each "
            f"dimension{listed}; `fields` maps columns that have other names."
        )
    return _spelled_alike([label for row in rows for label in _labels_in(row, dimensions, required)], dimensions)


def _spelled_alike(labels: list[TableLabel], dimensions: Collection[str]) -> list[TableLabel]:
    """Give a dimension that was typed in another case the rubric's spelling, or else the file's commonest."""
    written = [name for name, _ in Counter(label.dimension for label in labels).most_common()]
    key = {name: fold(unicodedata.normalize("NFKC", name)) for name in (*dimensions, *written)}
    usual = {folded: name for name, folded in reversed(key.items())}
    respelled = {name: usual[key[name]] for name in written if name not in dimensions and usual[key[name]] != name}
    return [
        replace(label, dimension=respelled[label.dimension]) if label.dimension in respelled else label
        for label in labels
    ]


def _likely_dimensions(columns: list[str], fields: dict[str, str]) -> list[str]:
    if named := [key for key in fields if key not in KEYS]:
        return named
    taken = {*KEYS, SHEET_COLUMN, *(fold(word) for sql in fields.values() for word in [sql, *re.findall(r"\w+", sql)])}
    if "label" in fields or "label" in map(fold, columns):
        return ["label"]
    if SHEET_COLUMN in columns:
        taken.update(name for name in SHEET_TEXTS if f"{name} (text)" not in columns)
    return [column.strip() for column in columns if fold(column) not in taken and not _REMARKS.fullmatch(fold(column))]


def _refuse_misspelt(file: str, present: set[str], dimensions: Collection[str], fields: dict[str, str]) -> None:
    """Raise if a column is nearly a dimension's name. Unknown columns are ignored, so its labels would be lost."""
    others = present - {*KEYS, *map(fold, dimensions)}
    for name in (name for name in dimensions if fold(name) not in present and name not in fields):
        if near := difflib.get_close_matches(fold(name), others, n=1, cutoff=0.75):
            raise EvalpipeError(
                f'{file}, header: "{near[0]}" is not a dimension of the rubric. Did you mean {name}? '
                "If it is something else, give it a name less like that."
            )


def _labels_in(row: Row, dimensions: Collection[str], required: list[str]) -> Iterator[TableLabel]:
    cells = {column: stripped for column, text in row.values.items() if text and (stripped := text.strip())}
    if "dimension" in cells:
        given = {cells["dimension"]: cells["label"]} if "label" in cells else {}
    else:
        given = {name: cells[name] for name in dimensions if name in cells}
        if "label" in cells and not given:
            raise EvalpipeError(f"{row.where} has a label and no dimension. Give its dimension's name.")
    given = {name: label for name, cell in given.items() if (label := label_studio.unwrapped(cell))}
    for column in required:
        if given and column not in cells:
            raise EvalpipeError(f"{row.where} has no {column}. Fill it in.")
    rater = cells.get("rater") if "rater" in required else None
    # An accent that was saved as a character of its own must not make one person two raters.
    rater = rater and unicodedata.normalize("NFKC", rater)
    if rater and rater.casefold() == GOLD:
        rater = GOLD
    for name, written in given.items():
        system, labelling = cells.get("system", LOGGED), cells.get("round", "")
        yield TableLabel(row.file, row.line, cells["id"], system, labelling, name, rater, written)
