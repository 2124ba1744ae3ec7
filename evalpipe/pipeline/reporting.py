"""Events for work that no step of this instance has reported, such as another machine's."""

import dagster as dg

from evalpipe.pipeline.cells import UPSTREAM, Cell, Contents

DATA_VERSION = "dagster/data_version"


def materialization(instance: dg.DagsterInstance, cell: Cell, contents: Contents) -> dg.AssetMaterialization:
    """Dagster derives provenance only for a step's own results, and would show an event without any as stale."""
    tags = {DATA_VERSION: contents.data_version, "dagster/code_version": "stored"}
    for upstream in UPSTREAM[contents.asset]:
        record = next(iter(instance.fetch_materializations(dg.AssetKey(upstream), limit=1).records), None)
        upstream_tags = (record and record.asset_materialization and record.asset_materialization.tags) or {}
        tags[f"dagster/input_data_version/{upstream}"] = upstream_tags.get(DATA_VERSION, "INITIAL")
        tags[f"dagster/input_event_pointer/{upstream}"] = str(record.storage_id) if record else "NULL"
    return dg.AssetMaterialization(contents.asset, partition=cell.key, metadata=contents.metadata, tags=tags)
