"""Holds rows to their table's contract. An error gives counts alone, as the failing values may be personal.

Great Expectations takes seconds to start and needs every row in pandas. So rows that are being written are held to
expressions that are derived from the suite, and the suite itself runs in `verify` and under Dagster's daemon.
"""

import os
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalpipe.store.contracts import BrokenContract, contract

Rule = dict[str, Any]
"""One expectation, as the suite's file has it."""

_ROWS_FOR_THE_SUITE = 50_000


@dataclass
class _Counting:
    with_suite: bool = False
    rows: Counter[str] = field(default_factory=Counter)


_COUNTING = ContextVar[_Counting]("counting")


@contextmanager
def counting_validated(*, with_suite: bool) -> Iterator[Counter[str]]:
    """Count, by table, the rows that pass inside this block. `with_suite` has the suite see the first of them too."""
    outer = _COUNTING.set(counting := _Counting(with_suite))
    try:
        yield counting.rows
    finally:
        _COUNTING.reset(outer)


def enforce(table: str, rows: pl.DataFrame | pl.LazyFrame) -> None:
    """Raise BrokenContract unless every row keeps every rule."""
    rules, counting = contract(table).rules, _COUNTING.get(_Counting())
    counts = (_breaking(rule).sum().alias(str(place)) for place, rule in enumerate(rules))
    total, *broken = rows.lazy().select(pl.len(), *counts).collect().row(0)
    if any(broken):
        raise BrokenContract(table, (_fault(rule, count) for rule, count in zip(rules, broken, strict=True) if count))
    if counting.with_suite:
        run_suite(table, rows.lazy().head(_ROWS_FOR_THE_SUITE).collect(), rules)
    counting.rows[table] += total


def run_suite(table: str, rows: pl.DataFrame, rules: Sequence[Rule]) -> None:
    """Have Great Expectations hold the rows to these rules of the table's suite."""
    os.environ["GX_ANALYTICS_ENABLED"] = "false"
    import great_expectations as gx
    from great_expectations.data_context.types.base import ProgressBarsConfig

    context = gx.get_context(mode="ephemeral")
    context.variables.progress_bars = ProgressBarsConfig(globally=False)
    source = context.data_sources.add_pandas(table).add_dataframe_asset(table)
    frame = rows.select(contract(table).columns_under(rules)).to_pandas()
    batch = source.add_batch_definition_whole_dataframe(table).get_batch({"dataframe": frame})
    suite = gx.ExpectationSuite(name=table, expectations=[dict(rule) for rule in rules])
    results: list[Any] = batch.validate(suite, result_format="BASIC").results
    if faults := [
        _fault(result.expectation_config.to_json_dict(), result.result.get("unexpected_count", "some"))
        for result in results
        if not result.success
    ]:
        raise BrokenContract(table, faults)


def _breaking(rule: Rule) -> pl.Expr:
    """Return whether each row breaks the rule. As in Great Expectations, only the rule against nulls objects to one."""
    options = rule["kwargs"]
    names = _columns_of(rule)
    value = pl.col(names[0])
    match rule["type"]:
        case "expect_column_values_to_not_be_null":
            return value.is_null()
        case "expect_column_values_to_be_in_set":
            return ~value.is_in(options["value_set"])
        case "expect_column_values_to_be_between":
            too_high = value > options["max_value"] if "max_value" in options else pl.lit(False)
            too_low: pl.Expr = value < options["min_value"]
            return (too_low | too_high) & value.cast(pl.Float64).is_not_nan()
        case "expect_column_values_to_be_unique" | "expect_compound_columns_to_be_unique":
            key = pl.struct(names) if len(names) > 1 else value
            return key.is_duplicated() & pl.any_horizontal(pl.col(names).is_not_null())
    raise NotImplementedError(f"No expression is derived from {rule['type']}. Add one here.")


def _columns_of(rule: Rule) -> list[str]:
    return list(rule["kwargs"].get("column_list") or [rule["kwargs"]["column"]])


def _fault(rule: Rule, count: int | str) -> str:
    return f"{', '.join(_columns_of(rule))} fails {rule['type']} in {count} rows"
