"""What the UI is told about one cell of the grid: ids and aggregates, never an item's text.

A data version is a digest of contents, so doing the same work again leaves nothing stale.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg

from evalpipe.identity import digest
from evalpipe.pipeline.partitions import register
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.report.markdown import verdict_markdown
from evalpipe.systems.system import System

DATA_VERSION = "dagster/data_version"
ROWS = "dagster/partition_row_count"
UPSTREAM = {
    "systems": [],
    "outputs": ["items", "systems", "sealed_openings"],
    "check_results": ["outputs"],
    "judges": [],
    "scores": ["outputs", "check_results", "systems", "judges"],
    "decisions": ["scores", "check_results", "qualifications"],
}


@dataclass(frozen=True)
class Cell:
    instance: dg.DagsterInstance
    key: dg.MultiPartitionKey
    system: System

    @property
    def judge_version(self) -> str:
        return str(self.key.keys_by_dimension["judge"].rpartition("@")[2])

    def result(self, table: str, more: Mapping[str, Any] | None = None) -> dg.MaterializeResult[Any]:
        """For the run's own cell."""
        version, tags = dg.DataVersion(self.version(table)), self._provenance(table)
        return dg.MaterializeResult(
            asset_key=table, metadata=self._metadata(table, more), data_version=version, tags=tags
        )

    def event(
        self, table: str, more: Mapping[str, Any] | None = None, version: str | None = None
    ) -> dg.AssetMaterialization:
        """For work that was done beside the run's own, or by no run of this instance."""
        tags = self._provenance(table) | {
            DATA_VERSION: version or self.version(table),
            "dagster/code_version": "stored",
        }
        return dg.AssetMaterialization(table, partition=self.key, metadata=self._metadata(table, more), tags=tags)

    def show(self, context: dg.AssetExecutionContext, *tables: str) -> None:
        """Mark these as materialised, unless they are."""
        register(self.instance, self.key)
        for table in tables:
            if not self.instance.fetch_materializations(
                dg.AssetRecordsFilter(dg.AssetKey(table), [self.key]), 1
            ).records:
                context.log_event(self.event(table))

    def version(self, table: str) -> str:
        own = {"systems": self.system.system_id, "judges": self.judge_version}
        return own.get(table) or digest(table, str(self.key))

    def _metadata(self, table: str, more: Mapping[str, Any] | None) -> dict[str, Any]:
        system = {} if table == "judges" else {"system_id": self.system.system_id, **self.system.elements}
        return {**(more or {}), **system, "judge_version": self.judge_version}

    def _provenance(self, table: str) -> dict[str, str]:
        """Dagster notes it only for a run's own results, and only as things stood when the step began."""
        upstream = [dg.AssetKey(name) for name in UPSTREAM[table]]
        records = self.instance.get_asset_records(upstream) if upstream else []
        latest = {one.asset_entry.asset_key: one.asset_entry.last_materialization_record for one in records}
        tags = {}
        for key in upstream:
            record, name = latest.get(key), key.to_user_string()
            own = record and record.asset_materialization and record.asset_materialization.tags
            tags[f"dagster/input_data_version/{name}"] = (own or {}).get(DATA_VERSION, "INITIAL")
            tags[f"dagster/input_event_pointer/{name}"] = str(record.storage_id) if record else "NULL"
        return tags


def decision_metadata(answer: Mapping[str, Any]) -> dict[str, Any]:
    reasons = [reason | {"message": without_quote(reason["message"])} for reason in answer["reasons"]]
    return {
        "verdict": answer["verdict"],
        "report": dg.MetadataValue.md(verdict_markdown({**answer, "reasons": reasons})),
        "baseline": answer["baseline"]["name"],
        **({"release": answer["release"]} if answer["release"] else {}),
    }
