"""Writes the sheets that people fill in. They name no system and no judge, and no cell can become a formula."""

import csv
import io
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evalpipe.config.rules import Dimension
from evalpipe.display.text import judged
from evalpipe.judging.case import Case
from evalpipe.labels.label_table import NOT_APPLICABLE, SHEET_COLUMN, SHEET_TEXTS

_STARTS_FORMULA = r"[=+\-@＝＋－＠]"
_BULLET = r"[ ]*[+-] [^\W\d][^(|!\[\r\n]*(?:[\r\n]|\Z)"
# A spreadsheet that is set to split at semicolons or tabs starts a cell in the middle of ours, and on each line.
# A list's line of words is left as it is: with no bracket, bar or ! it can call nothing.
_FORMULA = re.compile(
    rf'^(?=[\s"]*{_STARTS_FORMULA}|[\t\r])|(?:(?<=[;\t])|(?<=[\r\n])(?!{_BULLET}))(?=[ "]*{_STARTS_FORMULA})'
)


@dataclass(frozen=True, slots=True)
class SheetRow:
    id: str
    case: Case
    """Only its item and output are used, so its dimension does not matter."""
    asked: Collection[str]
    """The dimensions that are to be labelled."""


def sheet_text(sheet: str, rater: str, rows: Sequence[SheetRow], dimensions: Collection[str]) -> str:
    shown = [judged(row.case) for row in rows]
    parts = [name for name in SHEET_TEXTS if any(texts[name] for texts in shown)]
    out = io.StringIO()
    writer = csv.writer(out, quoting=csv.QUOTE_ALL)
    titles = [f"{name} (text)" if name in map(str.casefold, dimensions) else name for name in parts]
    writer.writerow(["id", "rater", *titles, *dimensions, SHEET_COLUMN])
    for row, texts in zip(rows, shown, strict=True):
        blanks = ["" if name in row.asked else NOT_APPLICABLE for name in dimensions]
        writer.writerow([row.id, rater, *(inert(texts[name]) for name in parts), *blanks, sheet])
    return out.getvalue()


def guide_text(rubric: Mapping[str, Dimension]) -> str:
    lines = [
        "How to fill in the sheet",
        "",
        "Work alone. For each row, read the input and the output, then type one label under each dimension.",
        f"Leave a cell empty if you cannot tell, and leave {NOT_APPLICABLE} where it stands.",
        "Save the sheet as CSV in UTF-8, with its id column as it is.",
        "An apostrophe before = + - or @ is not part of the text: it keeps a spreadsheet from running it.",
    ]
    for name, dimension in rubric.items():
        lines += ["", f"{name}: {dimension.question}", *(f"  {a}: {b}" for a, b in dimension.anchors.items())]
    return "\n".join([*lines, ""])


def inert(text: str) -> str:
    """Put an apostrophe wherever a spreadsheet would start a formula.

    >>> inert("=SUM(A1)"), inert("a;=1+1"), inert("a - b")
    ("'=SUM(A1)", "a;'=1+1", 'a - b')
    """
    return _FORMULA.sub("'", text)
