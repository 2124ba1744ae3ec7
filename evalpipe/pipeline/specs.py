"""An asset is a table: its name, description and columns come from the table's contract."""

from collections.abc import Iterable, Iterator
from typing import Any

import dagster as dg

from evalpipe.pipeline.column_lineage import sources
from evalpipe.store.contracts import Column, contract

CONTRACT_CHECK = "contract"
Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


def table_spec(
    table: str, group: str, deps: Iterable[str] = (), partitions: dg.PartitionsDefinition[Any] | None = None
) -> dg.AssetSpec:
    terms, deps = contract(table), list(deps)
    made_from = {one.name: sources(table, one.name, deps) for one in terms.columns}
    lineage = {name: [dg.TableColumnDep(*source) for source in own] for name, own in made_from.items() if own}
    return dg.AssetSpec(
        table,
        description=terms.grain,
        group_name=group,
        deps=deps,
        partitions_def=partitions,
        kinds={"parquet"},
        metadata={
            "dagster/column_schema": dg.TableSchema([_column(one, made_from[one.name]) for one in terms.columns]),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        },
    )


def _column(column: Column, made_from: list[tuple[str, str]]) -> dg.TableColumn:
    """Only Dagster+ draws column lineage, so the description states it too."""
    origin = f" From {', '.join(f'`{table}.{name}`' for table, name in made_from)}." if made_from else ""
    constraints = dg.TableColumnConstraints(nullable=not column.required)
    return dg.TableColumn(column.name, column.type, column.description + origin, constraints)


def contract_check(table: str) -> dg.AssetCheckSpec:
    description = "The table's Great Expectations suite. Rows that break it are never stored."
    return dg.AssetCheckSpec(CONTRACT_CHECK, asset=table, description=description, blocking=True)


def contracts_kept(*tables: str) -> Events:
    """A step enforces the contracts before it stores a row, so one that has returned has kept them.

    `Launch.step` reports the failure.
    """
    for table in tables:
        yield dg.AssetCheckResult(asset_key=table, check_name=CONTRACT_CHECK, passed=True)
