"""Evaluates SQL conditions over items, for the sql check and for `when`, which limits a check or a dimension."""

import json
import re
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any, Self

import orjson

from evalpipe.checks.subject import PARTS
from evalpipe.errors import EvalpipeError, either
from evalpipe.store.engine import Connection, complaint, connect, identifier, literal
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output


def applies(expression: str, items: Sequence[Item], outputs: Mapping[str, Output] | None, where: str) -> list[bool]:
    """Return whether the expression is true of each item. `where` names its place in evalpipe.yaml, for errors."""
    with Conditions(items, [(outputs or {}).get(item.item_id) for item in items]) as conditions:
        return conditions.of_items(expression, where)


class Conditions:
    """Any number of conditions over the same items, on one connection."""

    def __init__(self, items: Sequence[Item], outputs: Sequence[Output | None]) -> None:
        self._items, self._outputs = items, outputs
        self._columns: dict[str, str] = {}
        self._text_attributes: set[str] = set()
        self._known: dict[str, list[bool]] = {}

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if "_connection" in vars(self):
            self._connection.close()

    def of_items(self, expression: str, where: str) -> list[bool]:
        if expression not in self._known:
            truths = self._truths(expression, range(len(self._items)), None, where)
            self._known[expression] = [bool(truth) for truth in truths]
        return self._known[expression]

    def of_outputs(self, expression: str, rows: list[int], texts: list[str | None], where: str) -> list[bool | None]:
        """Evaluate it with each text as `output`, beside that row's item. A NULL or an error gives None."""
        return self._truths(expression, rows, texts, where)

    @cached_property
    def _connection(self) -> Connection:
        connection = connect()
        # What a file holds could change a result without changing any version.
        connection.execute("set enable_external_access = false")
        return connection

    @cached_property
    def _names(self) -> list[str]:
        return [*sorted({name for item in self._items for name in item.attributes}.difference(PARTS)), *PARTS]

    def _truths(
        self, expression: str, rows: Sequence[int], texts: list[str | None] | None, where: str
    ) -> list[bool | None]:
        import duckdb

        if not self._items:
            return []
        try:
            return self._evaluate(expression, rows, texts)
        except duckdb.Error as error:
            # DuckDB quotes the value that it stumbled on, which may be a sealed item's.
            problem = complaint(error).split(" Candidate bindings")[0]
            if not isinstance(error, duckdb.BinderException | duckdb.ParserException | duckdb.CatalogException):
                problem = re.sub(
                    r"""(['"]).*\1""", lambda quoted: quoted[0] if quoted[0] in expression else "...", problem
                )
            names = self._names if texts is None else [*self._names, "output"]
            raise EvalpipeError(
                f'{where}: "{expression}" cannot be evaluated ({problem}). Write a SQL condition over '
                f"{either(names)}, with text in single quotes."
            ) from None

    def _evaluate(self, expression: str, rows: Sequence[int], texts: list[str | None] | None) -> list[bool | None]:
        import duckdb

        columns, documents = [f"unnest(range({len(rows)})) as evalpipe_place"], [orjson.dumps(list(rows)).decode()]
        columns.append(f"{_unnested('BIGINT')} as evalpipe_row")
        if texts is not None:
            columns.append(f"{_unnested('VARCHAR')} as output")
            documents.append(orjson.dumps(texts).decode())
        used = [name for name in self._names if name.lower() in expression.lower()]
        joins = "".join(f" join {self._column(name, ignore_case=texts is None)} using (evalpipe_row)" for name in used)
        truth = f"({expression}\n)" if texts is None else f"try({expression}\n)"
        query = f"select {truth} from (select {', '.join(columns)}){joins} order by evalpipe_place"
        result = self._connection.execute(query, documents)
        # A bare text or number would be cast to a truth value, which is never what was meant.
        types, truths = [str(column[1]) for column in result.description], result.fetchall()
        if len(truths) != len(rows) or len(types) != 1 or any(not isinstance(row[0], bool | None) for row in truths):
            raise duckdb.BinderException("it is not true or false of an item")
        return [row[0] for row in truths]

    def _column(self, name: str, *, ignore_case: bool) -> str:
        """Return a relation with that one value of every item.

        `when` ignores an attribute's case, as strata do, so that an item logged as EN cannot escape `language = 'en'`.
        """
        if name not in self._columns:
            values = [_value(name, item, output) for item, output in zip(self._items, self._outputs, strict=True)]
            numbered, table = f"unnest(range({len(values)})) as evalpipe_row", f"evalpipe_{len(self._columns)}"
            if all(value is None for value in values):
                # An untyped NULL goes with whatever the expression does to it.
                table = f"(select {numbered}, null as {identifier(name)})"
            else:
                sql_type, typed = _typed(values)
                create = f"create table {table} as select {numbered}, {_unnested(sql_type)} as {identifier(name)}"
                self._connection.execute(create, [json.dumps(typed)]).fetchall()
                if sql_type == "VARCHAR" and name not in PARTS:
                    self._text_attributes.add(name)
            self._columns[name] = table
        if ignore_case and name in self._text_attributes:
            column = identifier(name)
            return f"(select evalpipe_row, {column} collate nocase as {column} from {self._columns[name]})"
        return self._columns[name]


def _unnested(sql_type: str) -> str:
    return f"unnest(from_json(?, {literal(json.dumps([sql_type]))}))"


def _value(name: str, item: Item, output: Output | None) -> Any:
    if name == "input":
        return item.input if isinstance(item.input, str) else "\n".join(_text(m.get("content")) for m in item.input)
    if name == "context":
        return item.context if output is None or output.context is None else output.context
    return item.reference if name == "reference" else item.attributes.get(name)


def _text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if value in (None, [], {}) else json.dumps(value, ensure_ascii=False)


def _typed(values: list[Any]) -> tuple[str, list[Any]]:
    """Return the SQL type that holds every value, and the values in that type. Mixed values are compared as text."""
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
