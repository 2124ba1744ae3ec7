"""Rewrites the values in a text that is JSON, or that quotes some, and leaves every other character as it was."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable
from typing import Protocol

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+')
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')


class Rewrite(Protocol):
    def __call__(self, text: str, label: str, *, is_key: bool = False) -> str: ...


def is_json(text: str) -> bool:
    """Whether the text is a JSON object, array or string."""
    if not text.lstrip().startswith(("{", "[", '"')):
        return False
    try:
        json.loads(text, parse_int=str)
    except (ValueError, RecursionError):
        return False
    return True


def rewrite_json(text: str, label: str, rewrite: Rewrite) -> str:
    """Pass each key, string and whole number through `rewrite`, with the last key as its label."""

    def token(match: re.Match[str]) -> str:
        nonlocal label
        if match[1] is None:
            if not match[0].isdigit():
                return match[0]
            old = match[0]
        else:
            old = json.loads(match[1]) if "\\" in match[1] else match[1][1:-1]
        if match[2]:
            new, label = rewrite(old, "", is_key=True), old
        else:
            new = rewrite(old, label)
        return match[0] if new == old else json.dumps(new, ensure_ascii=False) + (match[2] or "")

    return _TOKEN.sub(token, text)


def unescaped(text: str) -> tuple[str, Callable[[int], int]]:
    """The text with JSON's escapes read, and the way from a position in that back to one in `text`."""
    positions, shifts = [0], [0]

    def read(match: re.Match[str]) -> str:
        positions.append(match.start() - shifts[-1] + 1)
        shifts.append(shifts[-1] + len(match[0]) - 1)
        return str(json.loads(f'"{match[0]}"'))

    return _ESCAPE.sub(read, text), lambda at: at + shifts[bisect_right(positions, at) - 1]
