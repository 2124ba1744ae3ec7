"""Rewrites the texts in a JSON value, or in a text that is JSON, and leaves every other character as it was."""

import json
import re
from bisect import bisect_right
from collections.abc import Callable, Mapping
from typing import Any, Protocol

_TOKEN = re.compile(r'("(?:[^"\\]++|\\.)*+")(\s*+:)?|-?\d[\d.eE+-]*+')
_ESCAPE = re.compile(r'\\(?:u[0-9a-fA-F]{4}|["\\/bfnrt])')
_SURROGATE = re.compile(r"[\ud800-\udfff]")


class Rewrite(Protocol):
    def __call__(self, text: str, label: str, *, is_key: bool = False) -> str: ...


def is_json(text: str) -> bool:
    """Tell whether the text is a JSON object, array or string."""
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
    """Return the text with JSON's escapes decoded, and a function that maps a position in it back to `text`."""
    positions, shifts = [0], [0]

    def read(match: re.Match[str]) -> str:
        positions.append(match.start() - shifts[-1] + 1)
        shifts.append(shifts[-1] + len(match[0]) - 1)
        return str(json.loads(f'"{match[0]}"'))

    return _ESCAPE.sub(read, text), lambda at: at + shifts[bisect_right(positions, at) - 1]


def well_formed(text: str) -> str:
    if text.isascii() or not _SURROGATE.search(text):
        return text
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def rewrite_value(value: Any, label: str, rewrite: Rewrite) -> Any:
    """Pass each key, string and long whole number of parsed JSON through `rewrite`."""
    if isinstance(value, str):
        return rewrite(value, label)
    if value is None:
        return None
    if isinstance(value, (list, tuple)):
        return [rewrite_value(inner, label, rewrite) for inner in value]
    if isinstance(value, (dict, Mapping)):
        rewritten: dict[Any, Any] = {}
        for key, inner in value.items():
            new = rewrite(key, "", is_key=True) if isinstance(key, str) else key
            # Two spellings of one value have one pseudonym, and neither entry may be lost.
            while new in rewritten:
                new = f"{new}'"
            rewritten[new] = rewrite_value(inner, str(key), rewrite)
        return rewritten
    if isinstance(value, int | float) and 1e5 <= value < 1e19 and value == int(value):
        digits = str(int(value))
        return value if (new := rewrite(digits, label)) == digits else new
    return value


def texts_in(value: Any, *, keys: bool = True) -> list[tuple[str, str]]:
    """List each text in a JSON value as people would read it, with the key that holds it.

    >>> texts_in({"draft": '{"to": "Jo"}'}, keys=False)
    [('Jo', 'to')]
    """
    texts = []

    def note(text: str, label: str, *, is_key: bool = False) -> str:
        if is_json(text):
            rewrite_json(text, label, note)
        elif keys or not is_key:
            texts.append((well_formed(unescaped(text)[0] if "\\" in text else text), label))
        return text

    rewrite_value(value, "", note)
    return texts
