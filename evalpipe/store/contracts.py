"""Each table's columns, types and rules, stated once as a Great Expectations suite."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from evalpipe.errors import EvalpipeError
from evalpipe.store.bundled import CONTRACTS

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    description: str
    required: bool


@dataclass(frozen=True)
class Contract:
    table: str
    grain: str
    columns: tuple[Column, ...]
    rules: tuple[dict[str, Any], ...]

    @property
    def schema(self) -> "pl.Schema":
        import polars as pl

        types: dict[str, pl.DataType] = {
            "VARCHAR": pl.String(),
            "JSON": pl.String(),
            "BIGINT": pl.Int64(),
            "DOUBLE": pl.Float64(),
            "BOOLEAN": pl.Boolean(),
            "TIMESTAMPTZ": pl.Datetime("us", "UTC"),
        }
        types |= {f"{name}[]": pl.List(kind) for name, kind in types.items()}
        return pl.Schema({column.name: types[column.type] for column in self.columns})

    @property
    def optional_tail(self) -> tuple[Column, ...]:
        """The columns after the last required one. A table grows there, so an older file may lack them."""
        last_required = max(place for place, column in enumerate(self.columns) if column.required)
        return self.columns[last_required + 1 :]

    @property
    def keys(self) -> list[list[str]]:
        """Each list of columns that must be unique."""
        unique = (rule["kwargs"] for rule in self.rules if rule not in self.value_rules)
        return [rule.get("column_list") or [rule["column"]] for rule in unique]

    @property
    def value_rules(self) -> list[dict[str, Any]]:
        """The rules that each row keeps or breaks by itself."""
        return [rule for rule in self.rules if not rule["type"].endswith("_to_be_unique")]

    def columns_under(self, rules: Iterable[dict[str, Any]]) -> list[str]:
        """Return the columns that these rules need to see."""
        named = {rule["kwargs"].get("column") for rule in rules}
        return [column.name for column in self.columns if None in named or column.name in named]


class BrokenContract(EvalpipeError):
    def __init__(self, table: str, faults: Iterable[str]) -> None:
        self.table, self.faults = table, list(faults)
        super().__init__(f"The rows of {table} break its contract: {'; '.join(self.faults)}.")


def tables() -> list[str]:
    return sorted(path.stem for path in CONTRACTS.glob("*.json"))


@cache
def contract(table: str) -> Contract:
    suite = json.loads((CONTRACTS / f"{table}.json").read_bytes())
    declared = [entry for entry in suite["expectations"] if entry["type"] == "expect_column_to_exist"]
    rules = tuple(entry for entry in suite["expectations"] if entry not in declared)
    required = {rule["kwargs"]["column"] for rule in rules if rule["type"] == "expect_column_values_to_not_be_null"}
    columns = tuple(
        Column(
            entry["kwargs"]["column"],
            entry["meta"]["type"],
            entry["description"],
            entry["kwargs"]["column"] in required,
        )
        for entry in declared
    )
    return Contract(table, suite["notes"], columns, rules)
