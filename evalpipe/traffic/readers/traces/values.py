"""Reads one value of a log. Exports spell a value in several ways, and may leave it out or leave it empty."""

from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from evalpipe.conversations.json_text import parsed


def first(source: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of these keys that is not empty."""
    for key in keys:
        if (value := source.get(key)) is not None and value != "":
            return value
    return None


def object_in(value: Any) -> dict[str, Any]:
    """Return an object that an export may have saved as JSON text, or left out."""
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def whole(value: Any) -> int | None:
    return None if value is None or value == "" else int(float(value))


def amount(value: Any) -> float | None:
    """Read a cost. Tools write 0 for a model whose price they do not know, so 0 is unknown."""
    return float(value or 0) or None


def seconds(value: Any) -> float | None:
    """Convert an ISO 8601 time, or an epoch number in any unit, to seconds. A time with no zone is UTC.

    >>> seconds("2023-11-14 22:13:20"), seconds("1700000000000000000"), seconds(0)
    (1700000000.0, 1700000000.0, None)
    """
    if isinstance(value, str) and value[4:5] == "-":
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    number = float(value or 0)
    return number / (1e9 if number >= 1e17 else 1e6 if number >= 1e14 else 1e3 if number >= 1e11 else 1) or None


def nested(flat: dict[str, Any]) -> dict[str, Any]:
    """Turn dotted keys into nested objects.

    >>> nested({"app.tier": "gold", "app": "shop", "region": "eu"})
    {'app': {'tier': 'gold'}, 'region': 'eu'}
    """
    tree: dict[str, Any] = {}
    for key, value in flat.items():
        *path, leaf = key.split(".")
        branch = tree
        for step in path:
            if not isinstance(branch.get(step), dict):
                branch[step] = {}
            branch = branch[step]
        branch.setdefault(leaf, value)
    return tree
