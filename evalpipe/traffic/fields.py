"""A field is one of evalpipe's columns, given as a SQL expression over the columns of a user's file."""

import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from evalpipe.errors import EvalpipeError, suggest
from evalpipe.store.engine import Connection, identifier, literal

KeyPath = tuple[str, ...]
_BUILT_IN_INSTEAD: dict[KeyPath, str] = {
    ("language",): ", or to detected_language",
    ("step",): ", or set logs.turns: all for the built-in one",
}
_NUMERIC = ("latency_ms", "cost_usd", "input_tokens", "output_tokens")


@dataclass(frozen=True)
class Field:
    sql: str
    role: str
    """The key of evalpipe.yaml that sets the field, such as logs.fields.input."""
    paths: tuple[KeyPath, ...]
    """The columns that it reads, each with the keys below it."""
    plain: bool
    """Whether it is one such path and nothing more. Its text is then taken as written, so 007 stays 007."""
    expected: bool = True
    """Whether a file without its columns is a mistake."""
    typed: bool = False
    """Whether to give it as JSON, which tells 3 from "3", and not as text."""
    numeric: bool = False
    """Whether it must be a number, which a spreadsheet may have spelled 1.234,5."""
    used: bool = True
    """Whether the value is read. If not, the field's columns are only checked to exist."""
    unpadded: bool = False
    """Whether its expression sees text without the spaces around it, so that " fraud " equals 'fraud'."""
    joined: frozenset[str] = frozenset()
    """Those of its columns that `logs.join` may bring, so that a log need not have them."""

    @property
    def expected_paths(self) -> list[KeyPath]:
        return [path for path in self.paths if self.expected and path[0] not in self.joined]

    def absent(self, file: str, path: KeyPath, columns: Iterable[str]) -> EvalpipeError:
        names = list(columns)
        nearest = suggest(".".join(path), names)
        hint = nearest if nearest.startswith("Did") else f"It has {', '.join(names[:30]) or 'none'}."
        guess = _BUILT_IN_INSTEAD.get(path, "")
        return EvalpipeError(
            f'{file} has no column "{".".join(path)}". {hint} Set {self.role} to the column that holds it{guess}.'
        )


def parse_field(connection: Connection, sql: str, role: str, *, expected: bool = True, typed: bool = False) -> Field:
    # A bare name may be one of SQL's keywords, such as order or group, or hold spaces and hyphens.
    candidates = [sql, ".".join(map(identifier, sql.split(".")))] if re.fullmatch(r"[\w .-]+", sql) else [sql]
    for candidate in candidates:
        [(serialised,)] = connection.execute("select json_serialize_sql(?)", [f"select ({candidate}\n)"]).fetchall()
        tree = json.loads(serialised)
        if not tree["error"] and len(tree["statements"]) == 1:
            node = tree["statements"][0]["node"]["select_list"][0]
            paths = tuple(dict.fromkeys(_paths(node, frozenset())))
            numeric = role.rpartition("fields.")[2] in _NUMERIC
            return Field(f"({candidate}\n)", role, paths, node["class"] == "COLUMN_REF", expected, typed, numeric)
    raise EvalpipeError(f'{role} is not a SQL expression: {tree.get("error_message", "it holds a ;")}. Found "{sql}".')


@cache
def fold(name: str) -> str:
    """Normalise a column's name, ignoring case and the choice of spaces, hyphens or underscores.

    >>> fold(" Request ID") == fold("request_id")
    True
    """
    return re.sub(r"[\s_-]+", "_", name.strip().casefold())


def computed(field: Field) -> str:
    """Return SQL for the field in a one-element list, which is NULL for a row that it cannot be computed on."""
    return f"list_transform(try([to_json({field.sql})]), lambda _value: {spelled(field, '_value')})"


def spelled(field: Field, as_json: str) -> str:
    """Return SQL for a JSON value as JSON or as text, whichever the field asks for."""
    return f"({as_json})::varchar" if field.typed else f"(({as_json}) ->> '$')"


def pointer(path: KeyPath) -> str:
    """Return a JSON pointer to the path, as a SQL literal."""
    return literal("".join("/" + key.replace("~", "~0").replace("/", "~1") for key in path))


def fault_when(condition: str, reason: str) -> str:
    return f"case when {condition} then {literal(reason)} end"


def _paths(node: Any, parameters: frozenset[str]) -> Iterator[KeyPath]:
    if isinstance(node, list):
        for inner in node:
            yield from _paths(inner, parameters)
    elif isinstance(node, dict):
        if node.get("class") == "COLUMN_REF":
            path = tuple(node["column_names"])
        else:
            # In text.lower(), the column looks like the function's schema.
            path = tuple(node["qualified_name"]["path"][:-1]) if node.get("class") == "FUNCTION" else ()
            if node.get("syntax_type") == "LAMBDA_KEYWORD":
                parameters |= {name for name, *_ in _paths(node["lhs"], frozenset())}
            yield from _paths(list(node.values()), parameters)
        if path and path[0] not in parameters and path[0].lower() not in ("main", "current_date", "current_timestamp"):
            yield path
