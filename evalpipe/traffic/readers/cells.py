"""Reads CSV files and workbooks as rows of text under a header, numbered as a spreadsheet numbers them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from evalpipe.errors import EvalpipeError
from evalpipe.traffic.files import GZIP_CUT, MOST_ROW_BYTES, NOT_UTF8, TOO_LONG, kind_of, opened

Cells = tuple[int, list[str] | str]
"""A row's number, and its cells or else the reason that it cannot be read."""

_HEAD_ROWS = 200
_UNDECODED = re.compile("[\udc80-\udcff]")


class Sheet:
    def __init__(self, name: str, path: Path) -> None:
        self.name, self.separator = name, ""
        self.title = ""
        """The name of the sheet that is read, in a workbook."""
        self._errors: dict[int, dict[int, str]] = {}
        """A workbook's error values, such as #REF!, by row and by the column's place."""
        rows = self._workbook(path) if kind_of(path) == "xlsx" else self._csv(path)
        filled = (row for row in rows if isinstance(row[1], str) or "".join(row[1]).strip() or row[0] in self._errors)
        head = list(islice(filled, _HEAD_ROWS))
        titles = _titles([cells for _, cells in head])
        number, header = head[titles] if head else (1, [])
        if isinstance(header, str):
            raise EvalpipeError(f"{name}, row {number}: {header}. Save the file as CSV in UTF-8.")
        self.header = [cell.strip() for cell in header]
        while self.header and not self.header[-1]:
            self.header.pop()
        self._rows = self._fitted(chain(head[titles + 1 :], filled))

    def rows(self, read: Collection[int]) -> Iterator[Cells]:
        """Give the rows that are not empty, once. An error value is a fault in the columns whose places are `read`."""
        return self._without_errors(read) if self._errors else self._rows

    def _without_errors(self, read: Collection[int]) -> Iterator[Cells]:
        for number, cells in self._rows:
            errors = self._errors.get(number, {})
            if places := [place for place in errors if place in read]:
                yield number, f'it has the error {errors[places[0]]} in the column "{self.header[places[0]]}"'
            elif "".join(cells).strip():
                yield number, cells

    def _fitted(self, rows: Iterable[Cells]) -> Iterator[Cells]:
        width = len(self.header)
        for number, cells in rows:
            if isinstance(cells, str) or len(cells) == width:
                yield number, cells
            elif len(cells) < width:
                yield number, "it has fewer columns than the header"
            else:
                yield number, "it has more columns than the header" if "".join(cells[width:]).strip() else cells[:width]

    def _csv(self, path: Path) -> Iterator[Cells]:
        csv.field_size_limit(MOST_ROW_BYTES)
        with opened(self.name, path) as file:
            text = io.TextIOWrapper(file, "utf-8-sig", "surrogateescape", newline="")  # type: ignore[type-var]
            head: list[str] = []
            with suppress(EOFError):
                head.extend(islice(text, _HEAD_ROWS))
            text.seek(0)
            self.separator = max("\t;,|", key=lambda separator: _fit(head, separator))
            # Where the header has a space after each separator, such a space is no part of a value.
            header = next((line for line in head if self.separator in line), "")
            spaced = header.count(self.separator) == header.count(f"{self.separator} ") > 0
            yield from _split(text, self.separator, spaced=spaced)

    def _workbook(self, path: Path) -> Iterator[Cells]:
        from python_calamine import CalamineError, CalamineWorkbook, CellError

        try:
            with path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
                rows: Sequence[Sequence[object]] = []
                for self.title in book.sheet_names:
                    sheet = book.get_sheet_by_name(self.title, load_merged_cells=False)
                    if rows := sheet.to_python(skip_empty_area=False, preserve_errors=True):
                        break
        except CalamineError as error:
            raise EvalpipeError(f"{self.name} cannot be read as a workbook ({error}). Save it again.") from None
        for number, row in enumerate(rows, 1):
            if CellError in map(type, row):
                self._errors[number] = {at: cell.value for at, cell in enumerate(row) if isinstance(cell, CellError)}
        for number, row in enumerate(rows, 1):
            errors = self._errors.get(number, ())
            yield number, ["" if place in errors else _text(value) for place, value in enumerate(row)]


def other_sheets_with(path: Path, read: str, column: str) -> list[str]:
    """List the sheets, other than the one that is `read`, that have a column of this name near their top."""
    from python_calamine import CalamineWorkbook

    with path.open("rb") as raw, CalamineWorkbook.from_filelike(raw) as book:
        sheets = (book.get_sheet_by_name(name, load_merged_cells=False) for name in book.sheet_names if name != read)
        heads = {sheet.name: sheet.to_python(nrows=5) for sheet in sheets}
    return [name for name, head in heads.items() if column in (str(cell).strip() for cell in chain(*head))]


def _split(lines: Iterable[str], separator: str, *, spaced: bool = False) -> Iterator[Cells]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=spaced, strict=True)
    number = 0
    while True:
        number, lines_before = number + 1, reader.line_num
        try:
            cells = next(reader)
        except StopIteration:
            return
        except EOFError:
            yield number, GZIP_CUT
            return
        except csv.Error as error:
            yield number, TOO_LONG if "limit" in str(error) else "it has a quote that is not closed, or not doubled"
            for _ in range(reader.line_num - lines_before - 1):
                yield (number := number + 1), "a quote above it is not closed"
        else:
            yield number, NOT_UTF8 if _UNDECODED.search("".join(cells)) else cells


def _fit(head: list[str], separator: str) -> tuple[int, int]:
    """Count the rows that the separator splits alike, and their columns. A single column is read with commas."""
    widths = [len(cells) if isinstance(cells, list) else 1 for _, cells in _split(head, separator) if cells]
    rows, width = max(((rows, width) for width, rows in Counter(widths).items() if width > 1), default=(0, 0))
    return (rows, width) if 5 * rows >= 2 * len(widths) and rows else (0, int(separator == ","))


def _titles(head: list[list[str] | str]) -> int:
    """Count the rows above the header: those that fill one cell, or at most half of the columns."""
    filled = [sum(bool(cell.strip()) for cell in cells) if isinstance(cells, list) else 0 for cells in head]
    [(usual, _)] = Counter(filled[1:] or [0]).most_common(1)
    for place, (cells, count) in enumerate(zip(head[:20], filled, strict=False)):
        # An index column has no name.
        names = count + (count == 1 and len(cells) == 2 and not cells[0])
        if isinstance(cells, str) or 2 * names > usual:
            return place
    return 0


def _text(value: object) -> str:
    if isinstance(value, bool):
        return str(value).lower()
    return str(int(value)) if isinstance(value, float) and value.is_integer() else str(value)
