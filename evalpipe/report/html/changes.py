"""What differs between two prompts, by line and within a line by word."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from evalpipe.wording import counted

_CONTEXT = 2
# Matching words takes time with the square of their number.
_MOST_WORDS = 2000
_LEAST_ALIKE = 0.5


@dataclass(frozen=True)
class Line:
    kind: str
    """same, removed, added, or gap for lines that are left out."""
    parts: list[tuple[str, bool]]
    """Its text, and whether each piece is one that differs."""


def diff(before: str, after: str) -> list[Line]:
    """
    >>> [line.parts for line in diff("Be very brief.", "Be very warm.")]
    [[('Be very ', False), ('brief', True), ('.', False)], [('Be very ', False), ('warm', True), ('.', False)]]
    """
    old, new = before.splitlines(), after.splitlines()
    lines, reached = [], 0
    for hunk in SequenceMatcher(None, old, new, autojunk=False).get_grouped_opcodes(_CONTEXT):
        lines += _gap(hunk[0][1] - reached)
        for kind, start, reached, new_start, new_end in hunk:
            if kind == "equal":
                lines += [Line("same", [(text, False)]) for text in old[start:reached]]
            else:
                lines += _replaced(old[start:reached], new[new_start:new_end])
    return lines and lines + _gap(len(old) - reached)


def _gap(count: int) -> list[Line]:
    return [Line("gap", [(counted(count, "unchanged line"), False)])] if count else []


def _replaced(old: Sequence[str], new: Sequence[str]) -> Iterator[Line]:
    marked = [_by_word(old_line, new_line) for old_line, new_line in zip(old, new, strict=False)]
    for side, (kind, texts) in enumerate((("removed", old), ("added", new))):
        for place, text in enumerate(texts):
            pair = marked[place] if place < len(marked) else None
            yield Line(kind, pair[side] if pair else [(text, False)])


def _by_word(old_line: str, new_line: str) -> list[list[tuple[str, bool]]] | None:
    """None for lines that have too little in common for it to help."""
    old, new = (re.findall(r"\w+\s*|.", text) for text in (old_line, new_line))
    if max(len(old), len(new)) > _MOST_WORDS or (matcher := SequenceMatcher(None, old, new)).ratio() < _LEAST_ALIKE:
        return None
    steps = matcher.get_opcodes()
    return [
        [("".join(old[start:end]), kind != "equal") for kind, start, end, _, _ in steps if start < end],
        [("".join(new[start:end]), kind != "equal") for kind, _, _, start, end in steps if start < end],
    ]
