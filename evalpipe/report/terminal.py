"""Lines and tables for a terminal or a CI log. Users' text is printed as text: no markup, and no control codes."""

import re
from collections.abc import Iterable, Sequence
from typing import TextIO

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

Styled = str | tuple[str, str]
"""Text, or text and its style."""

_CONTROL = re.compile(r"[\x00-\x09\x0b-\x1f\x7f-\x9f]")


class Terminal:
    def __init__(self, out: TextIO) -> None:
        self._console = Console(file=out, highlight=False, markup=False, emoji=False, soft_wrap=True)

    @property
    def width(self) -> int:
        return self._console.width if self._console.is_terminal else 120

    def say(self, text: str = "", style: str = "") -> None:
        self.line((text, style))

    def line(self, *parts: Styled) -> None:
        self._console.print(Text.assemble(*((_CONTROL.sub(" ", text), style) for text, style in map(_pair, parts))))

    def table(self, header: Sequence[str], rows: Iterable[Sequence[Styled]], numeric: Iterable[int] = ()) -> None:
        """Columns as wide as their contents; the `numeric` ones are set to the right."""
        lines = [[(name, "dim") for name in header], *([_pair(cell) for cell in row] for row in rows)]
        widths = [max(cell_len(line[column][0]) for line in lines) for column in range(len(header))]
        right = set(numeric)
        for line in lines:
            parts: list[Styled] = []
            for column, (text, style) in enumerate(line):
                gap = " " * (widths[column] - cell_len(text))
                padded = gap + text if column in right else text + gap * (column < len(header) - 1)
                parts.append((f"  {padded}".replace("\n", " "), style))
            self.line(*parts)


def _pair(part: Styled) -> tuple[str, str]:
    return (part, "") if isinstance(part, str) else part


def number(value: float | None, form: str = ".2f") -> str:
    """
    >>> number(0.5), number(None), number(-0.001, "+z.2f")
    ('0.50', '-', '+0.00')
    """
    return "-" if value is None else format(value, form)


def span(interval: Sequence[float] | None, form: str = ".2f") -> str:
    return f"{interval[0]:{form}} to {interval[1]:{form}}" if interval else "-"


def dollars(cost_usd: float | None) -> str:
    return "unknown" if cost_usd is None else f"${cost_usd:,.2f}" if cost_usd >= 0.1 else f"${cost_usd:.2g}"
