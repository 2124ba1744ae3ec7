"""The expressions that are derived from a suite find what Great Expectations finds."""

import random
from datetime import UTC, datetime

import polars as pl
import pytest

from evalpipe.store.contracts import BrokenContract, contract, tables
from evalpipe.store.validation import enforce, run_suite

VALUES = {
    pl.String: ["a", "b", "promote", "sealed", "rotating"],
    pl.Int64: [-1, 0, 1, 2, 500],
    pl.Float64: [-2.0, -0.5, 0.0, 0.5, 1.0, 1.5],
    pl.Boolean: [True, False],
    pl.Datetime: [datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2)],
    pl.List: [[]],
}


def faults(validate, *arguments):
    with pytest.raises(BrokenContract) as raised:
        validate(*arguments)
    return sorted(raised.value.faults)


def generated(table):
    rng, schema = random.Random(table), contract(table).schema
    columns = {name: rng.choices([None, *VALUES[kind.base_type()]], k=30) for name, kind in schema.items()}
    rows = pl.DataFrame(columns, schema)
    return pl.concat([rows, rows.head(3), rows.clear(2)])


@pytest.mark.parametrize("table", tables())
def test_every_rule_of_every_suite_has_an_expression(table):
    enforce(table, generated(table).clear())
    assert faults(enforce, table, generated(table))


@pytest.mark.outside
@pytest.mark.parametrize("table", tables())
def test_both_count_the_same_broken_rows(table):
    rows = generated(table)
    assert faults(enforce, table, rows) == faults(run_suite, table, rows, contract(table).rules)
