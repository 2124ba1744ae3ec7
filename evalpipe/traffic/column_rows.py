"""Fields from files that have columns of their own: CSV and Parquet."""

import glob
from collections.abc import Mapping
from pathlib import Path

import duckdb

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import Connection, complaint, identifier, literal
from evalpipe.traffic.fields import Field, computed, fault_when, fold, spelled
from evalpipe.traffic.files import kind_of

_DIALECT = """header = true, quote = '"', escape = '"', comment = '', max_line_size = 16_000_000"""
# Dates stay text, for the sniffer would guess silently at 01/02/2024.
_SNIFFED = "auto_type_candidates = ['BOOLEAN', 'BIGINT', 'DOUBLE', 'VARCHAR']"
_REJECTED = {
    "INVALID ENCODING": "it is not UTF-8 text",
    "MISSING COLUMNS": "it has fewer columns than the header",
    "TOO MANY COLUMNS": "it has more columns than the header",
    "UNQUOTED VALUE": "it has a quote that is not closed",
    "LINE SIZE OVER MAXIMUM": "it is over 16 MB",
}


class ColumnRows:
    def __init__(self, connection: Connection, fields: Mapping[str, Field], name: str, path: Path) -> None:
        self._connection, self._fields, self._name = connection, fields, name
        self._is_csv = kind_of(path) == "csv"
        source = literal(glob.escape(str(path)))
        try:
            self._types, self._reader = self._open_csv(source) if self._is_csv else self._open_parquet(source)
        except duckdb.Error as error:
            raise EvalpipeError(
                f"{name} cannot be read as {'CSV in UTF-8' if self._is_csv else 'Parquet'}. Export it again. "
                f"({complaint(error).split(' Original Line')[0]})"
            ) from None
        self._headers = {fold(header): header for header in self._types}
        for field in fields.values():
            for keys in field.paths:
                if field.expected and not self._header(keys):
                    raise field.absent(name, keys, self._types)

    def select(self) -> str:
        cells = [f"_row.{identifier(header)}" for header in self._types]
        scope: dict[str, str] = {}
        faults = ["null::varchar"]
        for field in self._fields.values():
            for keys in field.paths:
                if (header := self._header(keys)) and not (field.plain and (self._is_csv or len(keys) == 1)):
                    cell = f"_row.{identifier(header)}"
                    kind = "json" if len(keys) > 1 and self._types[header] == "VARCHAR" else self._types[header]
                    value = scope[keys[0].lower()] = f"try_cast({cell} as {kind})"
                    faults.append(
                        fault_when(f"{cell} is not null and {value} is null", f"{header} is of another type than usual")
                    )
        return f"""
            select {literal(self._name)} as _file, ordinality + {int(self._is_csv)} as _line,
                   to_json([{", ".join(f"{cell}::varchar" for cell in cells)}])::varchar as _content,
                   coalesce({", ".join(faults)}) as _fault, _row,
                   {", ".join(f"{value} as {identifier(key)}" for key, value in scope.items())}
            from (from {self._reader} with ordinality) as _row
            where {" or ".join(f"{cell} is not null" for cell in cells)}
        """

    def boxed(self) -> dict[str, str]:
        """SQL for each field over the select, in a one-element list that is NULL where it cannot be computed."""
        return {name: self._boxed(field) for name, field in self._fields.items()}

    def rejected(self) -> list[tuple[int, str]]:
        """The lines that the select could not split into columns, once it has run."""
        if not self._is_csv:
            return []
        found = self._connection.execute("select line, min(error_type::varchar) from reject_errors group by line")
        lines = [(line, _REJECTED.get(kind, "it is not a CSV row")) for line, kind in found.fetchall()]
        self._connection.execute("drop table reject_errors; drop table reject_scans")
        return lines

    def _header(self, keys: tuple[str, ...]) -> str | None:
        # A flattened export calls its column request.text.
        names = (".".join(keys), keys[0])
        return next((name for name in names if name in self._types), None) or next(
            (self._headers[fold(name)] for name in names if fold(name) in self._headers), None
        )

    def _boxed(self, field: Field) -> str:
        keys = field.paths[0] if field.plain else ()
        header = self._header(keys) if keys else None
        if field.plain and header is None:
            return "[null::varchar]"
        if header is None or not (self._is_csv or len(keys) == 1):
            return f"list_transform({computed(field)}, lambda _value: {spelled(field, '_value')})"
        cell = f"_row.{identifier(header)}"
        if len(keys) > 1 and fold(header) == fold(keys[0]):
            below = f"json_extract({cell}, {literal('/' + '/'.join(keys[1:]))})"
            return f"try([{spelled(field, below)}])"
        if not field.typed and (self._is_csv or self._types[header] == "VARCHAR"):
            return f"[{cell}]"
        typed = f"coalesce(to_json(try_cast({cell} as {self._types[header]})), to_json({cell}))"
        return f"[{spelled(field, typed)}]"

    def _open_parquet(self, source: str) -> tuple[dict[str, str], str]:
        reader = f"read_parquet({source})"
        return {name: kind for name, kind, *_ in self._connection.execute(f"describe from {reader}").fetchall()}, reader

    def _open_csv(self, source: str) -> tuple[dict[str, str], str]:
        # Only the strict sniffer sees past a title, and only the tolerant one past a bad row. Misled, each finds
        # fewer columns than the other.
        sniffed = self._sniff(source, tolerant=True)
        if len(sniffed[2]) == 1:
            sniffed = max(sniffed, self._sniff(source, tolerant=False), key=lambda one: len(one[2]))
        delimiter, skip, columns = sniffed
        as_text = ", ".join(f"{literal(column['name'])}: 'VARCHAR'" for column in columns)
        reader = (
            f"read_csv({source}, {_DIALECT}, auto_detect = false, delim = {literal(delimiter)}, skip = {skip}, "
            f"columns = {{{as_text}}}, store_rejects = true)"
        )
        return {column["name"]: column["type"] for column in columns}, reader

    def _sniff(self, source: str, tolerant: bool) -> tuple[str, int, list[dict[str, str]]]:
        options = f"{_DIALECT}, {_SNIFFED}, ignore_errors = {tolerant}"
        try:
            found = self._connection.execute(f"select Delimiter, SkipRows, Columns from sniff_csv({source}, {options})")
            [(delimiter, skip, columns)] = found.fetchall()
        except duckdb.InvalidInputException:
            if tolerant:
                raise
            return ",", 0, []
        return delimiter, skip, columns
