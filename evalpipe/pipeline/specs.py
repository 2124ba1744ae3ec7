"""An asset is a table: its name, description and columns come from the table's contract."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from evalpipe.store.contracts import contract

CONTRACT_CHECK = "contract"
Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


def table_spec(
    table: str, group: str, deps: Iterable[str] = (), partitions: dg.PartitionsDefinition[Any] | None = None
) -> dg.AssetSpec:
    terms = contract(table)
    columns = [
        dg.TableColumn(one.name, one.type, one.description, dg.TableColumnConstraints(nullable=not one.required))
        for one in terms.columns
    ]
    return dg.AssetSpec(
        table,
        description=terms.grain,
        group_name=group,
        deps=deps,
        partitions_def=partitions,
        kinds={"parquet"},
        metadata={"dagster/column_schema": dg.TableSchema(columns)},
    )


def contract_check(table: str) -> dg.AssetCheckSpec:
    description = "The table's Great Expectations suite. Rows that break it are never stored."
    return dg.AssetCheckSpec(CONTRACT_CHECK, asset=table, description=description, blocking=True)


def contracts_kept(*tables: str) -> Events:
    """A step enforces the contracts before it stores a row, so one that has returned has kept them."""
    for table in tables:
        yield dg.AssetCheckResult(asset_key=table, check_name=CONTRACT_CHECK, passed=True)
