"""`when`: a SQL expression that says which items a check or a dimension is about."""

import json
import re
from collections.abc import Mapping, Sequence
from typing import Any

import duckdb

from evalpipe.errors import EvalpipeError, either
from evalpipe.store.engine import complaint, connect, identifier, literal
from evalpipe.systems.output import Output
from evalpipe.tasksets.item import Item

_PARTS = ("input", "context", "reference")


def applies(expression: str, items: Sequence[Item], outputs: Mapping[str, Output] | None, where: str) -> list[bool]:
    """Whether the expression is true of each item. `where` names its place in evalpipe.yaml, for errors."""
    if not items:
        return []
    attributes = sorted({name for item in items for name in item.attributes}.difference(_PARTS))
    used = [name for name in (*_PARTS, *attributes) if name.lower() in expression.lower()]
    columns = {name: [_value(name, item, outputs or {}) for item in items] for name in used}
    try:
        true_of = _rows_where(expression, columns, len(items))
    except duckdb.Error as error:
        # DuckDB quotes the value that it stumbled on, which may be a sealed item's.
        problem = complaint(error).split(" Candidate bindings")[0]
        if not isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException):
            problem = re.sub(r"""(['"]).*\1""", lambda quoted: quoted[0] if quoted[0] in expression else "...", problem)
        raise EvalpipeError(
            f'{where}: "{expression}" cannot be evaluated ({problem}). Write a SQL condition over '
            f"{either([*attributes, *_PARTS])}, with text in single quotes."
        ) from None
    return [row in true_of for row in range(len(items))]


def _value(name: str, item: Item, outputs: Mapping[str, Output]) -> Any:
    if name == "input":
        return item.input if isinstance(item.input, str) else "\n".join(_text(m.get("content")) for m in item.input)
    if name == "context":
        retrieved = outputs[item.item_id].context if item.item_id in outputs else None
        return item.context if retrieved is None else retrieved
    return item.reference if name == "reference" else item.attributes.get(name)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)


def _typed(values: list[Any]) -> tuple[str, list[Any]]:
    """The SQL type that holds every value, and the values in that type. Mixed values are compared as text."""
    types = {type(value) for value in values if value is not None}
    if types == {bool}:
        return "BOOLEAN", values
    if types <= {int, float}:
        return "HUGEINT" if types == {int} else "DOUBLE", values
    if types == {list}:
        return "VARCHAR[]", [value and [_text(inner) for inner in value] for value in values]
    if types == {dict}:
        return "JSON", [value or None for value in values]
    return "VARCHAR", [None if value is None else _text(value) for value in values]


def _rows_where(expression: str, columns: dict[str, list[Any]], count: int) -> set[int]:
    selected, documents = [f"unnest(range({count})) as evalpipe_row"], []
    for name, values in columns.items():
        if all(value is None for value in values):
            # An untyped NULL goes with whatever the expression does to it.
            selected.append(f"null as {identifier(name)}")
            continue
        sql_type, typed = _typed(values)
        selected.append(f"unnest(from_json(?, {literal(json.dumps([sql_type]))})) as {identifier(name)}")
        documents.append(json.dumps(typed))
    # A bare text or number would be cast to a truth value, which is never what was meant.
    query = f"select evalpipe_row, ({expression}\n) from (select {', '.join(selected)})"
    with connect() as connection:
        rows = connection.execute(query, documents).fetchall()
    if len(rows) != count or any(len(row) != 2 or not isinstance(row[1], bool | None) for row in rows):
        raise duckdb.BinderException("it is not true or false of an item")
    return {row for row, holds in rows if holds}
