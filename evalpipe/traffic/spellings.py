"""What the text in a column stands for. A column is judged whole, so that 1,5 settles what 1,234 means."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from evalpipe.traffic.fields import Field, KeyPath, pointer, spelled

NO_VALUE = ("", "nan", "nat", "null", "none", "na", "n/a")
"""How programs write that a number or a time is unknown."""

_SPACES = " \xa0\u202f'’"
_NUMBER = (
    r"[-+]?(?:(?:0|[1-9]\d{{0,17}}|[1-9]\d?\d?(?:[{group}]\d\d\d)+)(?:[{mark}]\d+)?|[{mark}]\d+)(?:[eE][-+]?\d\d?)?"
)
_WITH = {mark: _NUMBER.format(mark=mark, group=group + _SPACES) for mark, group in (".,", ",.")}
_INTEGER = re.compile(r"-?(?:0|[1-9]\d{0,17})")


@dataclass(frozen=True)
class Spelling:
    type: str | None
    """None for a column with nothing in it."""
    decimal_mark: str | None = "."
    """None where nothing in the column tells 1,234 from 1.234."""

    @classmethod
    def of(cls, texts: Iterable[str | None], separator: str = "") -> Self:
        """
        >>> [Spelling.of(texts).type for texts in (["7"], ["007"], ["1,5", "1.234"], ["1,234"], ["TRUE"])]
        ['BIGINT', 'VARCHAR', 'DOUBLE', 'VARCHAR', 'BOOLEAN']
        """
        written = {text.strip() for text in texts if text} - {""}
        values = {value for value in written if len(value) > 4 or value.lower() not in NO_VALUE}
        if not values:
            return cls("VARCHAR" if written else None)
        if all(value.lower() in ("true", "false") for value in values):
            return cls("BOOLEAN")
        if all(map(_INTEGER.fullmatch, values)):
            return cls("BIGINT")
        amounts = {value.strip("$ ") for value in values if len(value) < 40}
        point, comma = (set(filter(re.compile(_WITH[mark]).fullmatch, amounts)) for mark in ".,")
        mark: str | None
        if point != comma:
            mark = None if point - comma and comma - point else "." if point - comma else ","
        else:
            # Semicolons separate the columns where commas are decimal marks.
            doubtful = any("," in value or ("." in value and separator == ";") for value in point)
            mark = None if doubtful else "."
        return cls("DOUBLE" if mark and values <= point | comma else "VARCHAR", mark)

    def number(self, cell: str) -> str:
        """SQL for the text with a decimal point and no grouping. What is no number, or is ambiguous, stays none."""
        bare = f"trim({cell}, '$ ')"
        fits = {mark: f"regexp_full_match({bare}, $re${pattern}$re$)" for mark, pattern in _WITH.items()}
        plain = {mark: f"replace(regexp_replace({bare}, '[^-+0-9eE{mark}]', '', 'g'), ',', '.')" for mark in ".,"}
        if self.decimal_mark:
            return f"case when {fits[self.decimal_mark]} then {plain[self.decimal_mark]} else {cell} end"
        return f"""case
            when {fits["."]} and {fits[","]} and {plain["."]} != {plain[","]} then {cell} || ' (decimals or thousands?)'
            when {fits["."]} then {plain["."]} when {fits[","]} then {plain[","]} else {cell}
        end"""

    def value(self, cell: str) -> str:
        """SQL for the text as its type."""
        if self.type is None:
            return "null"
        if self.type == "VARCHAR":
            return cell
        text = self.number(cell) if self.type == "DOUBLE" else cell
        return f"try_cast(nullif(lower(trim({text})), 'nan') as {self.type})"

    def boxed(self, field: Field, cell: str, below: KeyPath) -> str:
        """SQL for a plain field, in a one-element list. `below` leads into JSON that the cell holds."""
        if below:
            return f"try([{spelled(field, f'json_extract({cell}, {pointer(below)})')}])"
        if field.typed:
            return f"[to_json({self.value(cell)})::varchar]"
        respelled = field.numeric or (self.type, self.decimal_mark) == ("DOUBLE", ",")
        return f"[{self.number(cell) if respelled else cell}]"
