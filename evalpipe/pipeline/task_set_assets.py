"""From the logs to a task set."""

from dataclasses import asdict

import dagster as dg

from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import SUBSETS, by_subset, subset_key
from evalpipe.pipeline.specs import Events, contract_check, contracts_kept, table_spec
from evalpipe.steps import freeze, ingest


@dg.multi_asset(specs=[table_spec("traffic", "traffic")], check_specs=[contract_check("traffic")])
def traffic(launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        result = launch.results["traffic"] = ingest.run(launch.project)
    counts = {name: value for name, value in asdict(result).items() if name != "examples"}
    yield dg.MaterializeResult(asset_key="traffic", metadata={"dagster/row_count": result.requests, **counts})
    yield from contracts_kept("traffic")


@dg.multi_asset(
    specs=[
        table_spec("strata", "task_set", ["traffic"], by_subset),
        table_spec("items", "task_set", ["traffic", "strata"], by_subset),
    ],
    check_specs=[contract_check("strata"), contract_check("items")],
)
def task_set(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    """One draw makes every subset of a version, whichever of them the run is for."""
    with launch.step():
        drawn = freeze.run(launch.project)
    counts = freeze.subset_sizes(drawn)
    for subset in SUBSETS:
        key = subset_key(drawn.version, subset)
        for table, rows in (("strata", len(drawn.strata)), ("items", counts[subset])):
            metadata = {"dagster/partition_row_count": rows, "set_digest": drawn.about["set_digest"]}
            if key == context.partition_key:
                yield dg.MaterializeResult(asset_key=table, metadata=metadata)
            else:
                context.log_event(dg.AssetMaterialization(table, partition=key, metadata=metadata))
    yield from contracts_kept("strata", "items")
