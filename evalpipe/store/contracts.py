"""Each table's columns, types and rules, stated once as a Great Expectations suite."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from evalpipe.errors import EvalpipeError
from evalpipe.store.bundled import CONTRACTS

if TYPE_CHECKING:
    import polars as pl

_VALIDATED = ContextVar[Counter[str]]("validated")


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


@contextmanager
def counting_validated() -> Iterator[Counter[str]]:
    """Count, by table, the rows that pass their suite inside this block."""
    outer = _VALIDATED.set(validated := Counter[str]())
    try:
        yield validated
    finally:
        _VALIDATED.reset(outer)


def enforce(table: str, frames: Iterable["pl.DataFrame | pl.LazyFrame"], only: Iterable[dict[str, Any]] = ()) -> None:
    """Run the table's suite on each frame. The error gives counts alone, as the failing values may be personal."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig
    from great_expectations.execution_engine import pandas_execution_engine

    # Below this size it hashes every cell, for a fingerprint that nothing reads. That takes longer than the rules.
    pandas_execution_engine.HASH_THRESHOLD = 0
    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas(table).add_dataframe_asset(table)
    batches = source.add_batch_definition_whole_dataframe(table)
    rules = [dict(rule) for rule in only or contract(table).rules]
    columns, suite = contract(table).columns_under(rules), gx.ExpectationSuite(name=table, expectations=rules)
    for frame in frames:
        rows = frame.lazy().select(columns).collect()
        batch = batches.get_batch({"dataframe": rows.to_pandas()})
        outcome = batch.validate(suite, result_format="BASIC")
        if not outcome.success:
            raise BrokenContract(table, (_fault(result) for result in outcome.results if not result.success))
        _VALIDATED.get(Counter())[table] += len(rows)


def _fault(result: Any) -> str:
    rule = result.expectation_config
    subject = rule.kwargs.get("column") or ", ".join(rule.kwargs["column_list"])
    return f"{subject} fails {rule.type} in {result.result.get('unexpected_count', 'some')} rows"
