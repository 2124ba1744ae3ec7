"""Tables of labels, long or wide, from a judge or from people. A label that is no anchor is an error, never a score."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from evalpipe.config.project import LOGGED, Project
from evalpipe.config.rules import Dimension
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.traffic.tables import Row, read_rows


@dataclass(frozen=True, slots=True)
class TableLabel:
    where: str
    id: str
    """An item's id, or a logged request's."""
    system: str
    dimension: str
    rater: str | None
    label: str


def spelled_label(dimension: Dimension, value: object) -> str | None:
    """The anchor's label that a value spells. A spreadsheet or a JSON encoder may have turned 4 into 4.0."""
    written = str(value).strip()
    whole = re.fullmatch(r"(-?\d+)\.0+", written)
    return dimension.label_for(written) or (dimension.label_for(whole[1]) if whole else None)


def read_labels(project: Project, table: Table, *, with_rater: bool = False) -> list[TableLabel]:
    """Each label once. An empty cell gives none."""
    rubric = project.config.rubric
    required = ["id", "rater"] if with_rater else ["id"]
    optional = [name for name in dict.fromkeys(["system", "dimension", "label", *rubric]) if name not in required]
    rows = read_rows(project, table, required, optional)
    labels: dict[tuple[str | None, ...], TableLabel] = {}
    for row in rows:
        for label in _labels_in(row, rubric, required):
            agree(labels.setdefault((label.id, label.system, label.dimension, label.rater), label), label)
    if rows and not labels:
        raise EvalpipeError(
            f"{either(table.path, 'and')}: no row has a label. Give it the columns dimension and label, or one column "
            f"for each dimension ({either(rubric, 'and')}); `fields` maps columns that have other names."
        )
    return list(labels.values())


def agree(first: TableLabel, second: TableLabel) -> None:
    """Two rows about one output must give it one label."""
    if first.label != second.label:
        raise EvalpipeError(
            f'{first.where} and {second.where} label {first.dimension} of "{first.id}" differently: '
            f"{first.label} and {second.label}. Remove one."
        )


def _labels_in(row: Row, rubric: dict[str, Dimension], required: list[str]) -> Iterator[TableLabel]:
    cells = {column: text.strip() for column, text in row.values.items() if text and text.strip()}
    if "dimension" in cells:
        name = cells["dimension"]
        if name not in rubric:
            raise EvalpipeError(f'{row.where}: "{name}" is not a dimension of the rubric. {suggest(name, rubric)}')
        given = {name: cells["label"]} if "label" in cells else {}
    else:
        given = {name: cells[name] for name in rubric if name in cells}
        if "label" in cells and not given:
            raise EvalpipeError(f"{row.where} has a label and no dimension. Set dimension to {either(rubric)}.")
    for name, written in given.items():
        if lacking := [column for column in required if column not in cells]:
            raise EvalpipeError(f"{row.where} has no {lacking[0]}. Fill it in.")
        label = spelled_label(rubric[name], written)
        if label is None:
            raise EvalpipeError(
                f'{row.where}: "{written[:60]}" is not an anchor of {name}. Use {either(rubric[name].anchors)}.'
            )
        rater = cells["rater"] if "rater" in required else None
        yield TableLabel(row.where, cells["id"], cells.get("system", LOGGED), name, rater, label)
