"""Works out what the text in a column stands for. A column is judged whole, so that 1,5 settles what 1,234 means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from evalpipe.traffic.blanks import NO_VALUE
from evalpipe.traffic.fields import Field, KeyPath, pointer, spelled

AMBIGUOUS = " (decimals or thousands?)"
"""This is appended to a number that could be read in two ways, so that it is not read as a number."""

_SPACES = " \xa0\u202f'’"
_NUMBER = (
    r"[-+]?(?:(?:0|[1-9]\d{{0,17}}|[1-9]\d?\d?(?:[{group}]\d\d\d)+)(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d\d?)?"
)
_WITH = {mark: _NUMBER.format(mark=mark, group=group + _SPACES) for mark, group in (".,", ",.")}
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,17})")


@dataclass(frozen=True)
class Spelling:
    type: str | None
    """The DuckDB type, or None for a column with nothing in it."""
    decimal_mark: str | None = "."
    """The mark is None where nothing in the column tells 1,234 from 1.234."""

    def number(self, cell: str) -> str:
        """Return SQL for the text with a decimal point and no grouping. Ambiguous text does not become a number."""
        bare = f"trim({cell}, '$ ')"
        fits = {mark: f"regexp_full_match({bare}, $re${pattern}$re$)" for mark, pattern in _WITH.items()}
        plain = {mark: f"replace(regexp_replace({bare}, '[^-+0-9eE{mark}]', '', 'g'), ',', '.')" for mark in ".,"}
        if self.decimal_mark:
            return f"case when {fits[self.decimal_mark]} then {plain[self.decimal_mark]} else {cell} end"
        return f"""case
            when {fits["."]} and {fits[","]} and {plain["."]} != {plain[","]} then {cell} || '{AMBIGUOUS}'
            when {fits["."]} then {plain["."]} when {fits[","]} then {plain[","]} else {cell}
        end"""

    def value(self, cell: str) -> str:
        """Return SQL for the text as its type."""
        if self.type is None:
            return "null"
        if self.type == "VARCHAR":
            return cell
        text = self.number(cell) if self.type == "DOUBLE" else cell
        return f"try_cast(nullif(lower(trim({text})), 'nan') as {self.type})"

    def boxed(self, field: Field, cell: str, below: KeyPath) -> str:
        """Return SQL for a plain field, in a one-element list. `below` leads into JSON that the cell holds."""
        if below:
            return f"try([{spelled(field, f'json_extract({cell}, {pointer(below)})')}])"
        if field.typed:
            return f"[to_json({self.value(cell)})::varchar]"
        respelled = field.numeric or (self.type, self.decimal_mark) == ("DOUBLE", ",")
        return f"[{self.number(cell) if respelled else cell}]"


class ColumnSurvey:
    """Learns the type of a column from its texts, which may be added in any number of parts.

    >>> [ColumnSurvey(texts).spelling().type for texts in (["7"], ["007"], ["1,5", "1.234"], ["1,234"], ["TRUE"])]
    ['BIGINT', 'VARCHAR', 'DOUBLE', 'VARCHAR', 'BOOLEAN']
    """

    def __init__(self, texts: Iterable[str | None] = ()) -> None:
        self._has_text = self._has_value = False
        self._types = ["BOOLEAN", "BIGINT", "DOUBLE"]
        """The types that every value fits, the narrowest first."""
        self._decimal_marks: set[str] = set()
        """The marks that some number can only have as its decimal mark, as in 1,5."""
        self._doubtful_marks: set[str] = set()
        """The marks that some number may have for its decimals or for its thousands, as in 1,234."""
        self.add(texts)

    def add(self, texts: Iterable[str | None]) -> None:
        if not self._types:
            # The column is text, and only its decimal mark is still open.
            texts = (text for text in texts if text and len(text) < 100 and ("." in text or "," in text))
        written = {text.strip() for text in texts if text} - {""}
        values = {value for value in written if len(value) > 4 or value.lower() not in NO_VALUE}
        self._has_text |= bool(written)
        self._has_value |= bool(values)
        fits = {"BOOLEAN": all(value.lower() in ("true", "false") for value in values)}
        fits["BIGINT"] = fits["DOUBLE"] = all(map(_INTEGER.fullmatch, values))
        if not fits["BIGINT"]:
            amounts = {value.strip("$ ") for value in values if len(value) < 40}
            point, comma = (set(filter(re.compile(_WITH[mark]).fullmatch, amounts)) for mark in ".,")
            fits["DOUBLE"] = values <= point | comma
            self._decimal_marks.update(mark for mark, shown in ((".", point - comma), (",", comma - point)) if shown)
            self._doubtful_marks.update({".", ","}.intersection("".join(point & comma)))
        self._types = [name for name in self._types if fits[name]]

    def spelling(self, separator: str = "") -> Spelling:
        if not self._has_value:
            return Spelling("VARCHAR" if self._has_text else None)
        mark: str | None
        if self._decimal_marks:
            mark = min(self._decimal_marks) if len(self._decimal_marks) == 1 else None
        else:
            # Semicolons separate the columns where commas are decimal marks.
            mark = None if self._doubtful_marks & ({".", ","} if separator == ";" else {","}) else "."
        return Spelling(self._types[0] if mark and self._types else "VARCHAR", mark)
