"""A label as a table has it. One that is not an anchor is an error, and never a score."""

import re
import unicodedata
from collections.abc import Iterable
from dataclasses import dataclass, replace

from evalpipe.config.rules import Dimension
from evalpipe.errors import EvalpipeError, either, suggest
from evalpipe.labels.raters import person_of
from evalpipe.traffic.rows import place

KEYS = ("id", "rater", "system", "round", "dimension", "label")
SHEET_COLUMN = "evalpipe_sheet"
"""This column marks a table as an exported sheet, whatever its file is called."""
NOT_APPLICABLE = "n/a"
SHEET_TEXTS = ("attributes", "input", "context", "reference", "tool_calls", "output")
_NO_LABEL = (NOT_APPLICABLE, "#n/a", "na", "nan", "null")
_WHOLE = re.compile(r"(-?\d+)[.,]0+")


@dataclass(frozen=True, slots=True)
class TableLabel:
    file: str
    line: int
    id: str
    """The id of an item, of a logged request, or of a row of an exported sheet."""
    system: str
    round: str
    """This tells a new labelling of an output from an earlier one. It is usually empty."""
    dimension: str
    rater: str | None
    label: str

    @property
    def where(self) -> str:
        return place(self.file, self.line)

    @property
    def person(self) -> str | None:
        return self.rater and person_of(self.rater)


def plain(written: str) -> str:
    """Normalise a label's case, spacing and digits. A spreadsheet may have turned 4 into 4.0.

    >>> plain(" Held."), plain("4.0"), plain("４")
    ('held', '4', '4')
    """
    text = unicodedata.normalize("NFKC", written).strip().casefold().removesuffix(".")
    return whole[1] if (whole := _WHOLE.fullmatch(text)) else text


def is_blank(written: str) -> bool:
    """Return whether the text is one of the ways to write that there is no label, such as n/a."""
    return plain(written) in _NO_LABEL


def spelled_label(dimension: Dimension, value: object) -> str | None:
    """Return the anchor's label that the value spells, or None if it spells none."""
    return dimension.label_for(str(value)) or dimension.label_for(plain(str(value)))


def anchored(label: TableLabel, dimension: Dimension) -> TableLabel | None:
    """Return the label as its anchor spells it, or None for an n/a. Raise if it is neither."""
    if label.label in dimension.anchors:
        return label
    if spelling := spelled_label(dimension, label.label):
        return replace(label, label=spelling)
    if is_blank(label.label):
        return None
    raise EvalpipeError(
        f'{label.where}: "{label.label[:60]}" is not an anchor of {label.dimension}. Use {either(dimension.anchors)}.'
    )


def dimension_of(label: TableLabel, rubric: dict[str, Dimension]) -> Dimension:
    if label.dimension not in rubric:
        raise EvalpipeError(
            f'{label.where}: "{label.dimension}" is not a dimension of the rubric. {suggest(label.dimension, rubric)}'
        )
    return rubric[label.dimension]


def once_each(labels: Iterable[TableLabel]) -> list[TableLabel]:
    """Drop repeated labels, and raise if a repeat differs from the first."""
    kept: dict[tuple[str | None, ...], TableLabel] = {}
    for label in labels:
        require_same_label(
            kept.setdefault((label.id, label.system, label.round, label.dimension, label.person), label), label
        )
    return list(kept.values())


def require_same_label(first: TableLabel, second: TableLabel) -> None:
    """Raise if two rows about one output give it different labels."""
    if first.label != second.label:
        raise EvalpipeError(
            f'{first.where} and {second.where} label {first.dimension} of "{first.id}" differently: '
            f"{first.label} and {second.label}. Remove one."
        )
