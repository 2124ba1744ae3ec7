"""Parses one line of a JSON file into the objects that it holds."""

from typing import Any

from evalpipe.conversations.json_text import loaded

NOT_JSON = "it is not JSON, or is cut short"
NOT_AN_OBJECT = "it is not a JSON object"

Line = tuple[str, int, bytes | str]
"""A file, a line's number, and its JSON or else the reason that it cannot be read."""
Unparsed = bytes | dict[str, Any] | str
"""A line of JSON, or a row of a file that has columns, or else the reason that the row cannot be read."""


def objects_in(row: Unparsed) -> list[dict[str, Any] | str]:
    """Return the row's objects, with a reason in place of each that cannot be read. A line may hold an array."""
    if not isinstance(row, bytes):
        return [row]
    try:
        value = loaded(row)
    except ValueError:
        return [NOT_JSON]
    return [one if isinstance(one, dict) else NOT_AN_OBJECT for one in (value if isinstance(value, list) else [value])]
