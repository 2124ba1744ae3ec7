"""An asset is a table: its name, description and columns come from the table's contract."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import dagster as dg

from evalpipe.identity import digest
from evalpipe.pipeline.column_lineage import sources
from evalpipe.store.contracts import Column, contract
from evalpipe.store.workspace import Workspace

CONTRACT_CHECK = "contract"
Events = Iterator[dg.MaterializeResult[Any] | dg.AssetCheckResult]


def table_spec(
    table: str, group: str, deps: Iterable[str] = (), partitions: dg.PartitionsDefinition[Any] | None = None
) -> dg.AssetSpec:
    terms, deps = contract(table), list(deps)
    made_from = {column.name: sources(table, column.name, deps) for column in terms.columns}
    lineage = {name: [dg.TableColumnDep(*source) for source in origin] for name, origin in made_from.items() if origin}
    columns = [_column(column, made_from[column.name]) for column in terms.columns]
    return dg.AssetSpec(
        table,
        description=terms.grain,
        group_name=group,
        deps=deps,
        partitions_def=partitions,
        kinds={"parquet"},
        metadata={
            "dagster/column_schema": dg.TableSchema(columns),
            "dagster/column_lineage": dg.TableColumnLineage(lineage),
        },
    )


def _column(column: Column, made_from: list[tuple[str, str]]) -> dg.TableColumn:
    """Only Dagster+ draws column lineage, so the description states it too."""
    origin = f" From {', '.join(f'`{table}.{name}`' for table, name in made_from)}." if made_from else ""
    constraints = dg.TableColumnConstraints(nullable=not column.required)
    return dg.TableColumn(column.name, column.type, column.description + origin, constraints)


def table_version(workspace: Workspace, table: str, folders: Iterable[str] = ("",)) -> dg.DataVersion:
    """A file of the store is written once, so the names of a table's files stand for its contents."""
    return dg.DataVersion(digest([file.name for folder in folders for file in workspace.store.names(table, folder)]))


def filled(workspace: Workspace, table: str, metadata: Mapping[str, Any] | None = None) -> dg.MaterializeResult[None]:
    """The result of an asset that is a whole table."""
    return dg.MaterializeResult(asset_key=table, metadata=metadata, data_version=table_version(workspace, table))


def contract_check(table: str) -> dg.AssetCheckSpec:
    description = "The table's Great Expectations suite, on the rows that a run adds. None that breaks it is stored."
    return dg.AssetCheckSpec(CONTRACT_CHECK, asset=table, description=description)


def reported(
    context: dg.AssetExecutionContext, results: Iterable[dg.MaterializeResult[Any]], validated: Mapping[str, int]
) -> Events:
    """The results of the assets that the run selects, and a passed contract check for each suite that did run.

    `validated` counts the rows that each table's suite passed. With none, the check has no result, which Dagster allows
    of an asset with `can_subset`. `Launch.step` reports a failure.
    """
    yield from (result for result in results if result.asset_key in context.selected_asset_keys)
    for table, rows in validated.items():
        if rows and dg.AssetCheckKey(dg.AssetKey(table), CONTRACT_CHECK) in context.selected_asset_check_keys:
            yield dg.AssetCheckResult(asset_key=table, check_name=CONTRACT_CHECK, passed=True, metadata={"rows": rows})
