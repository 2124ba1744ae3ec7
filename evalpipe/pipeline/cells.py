"""What the UI is told about one cell of the grid: ids and aggregates of the open items, and never an item's text.

A data version is a digest of contents, so doing the same work again leaves nothing stale.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import dagster as dg
import polars as pl

from evalpipe.identity import digest
from evalpipe.store.store import scan
from evalpipe.systems.run.trials import FIRST_TRY, Trial

ROWS = "dagster/partition_row_count"
UPSTREAM = {
    "systems": [],
    "outputs": ["items", "systems", "sealed_openings"],
    "check_results": ["outputs"],
    "baseline_outputs": ["check_results"],
    "judges": [],
    "scores": ["outputs", "check_results", "baseline_outputs", "systems", "judges"],
    "reserve_scores": ["scores", "qualifications"],
    "decisions": ["scores", "check_results", "qualifications", "reserve_scores"],
}
_CONTENTS = {
    "outputs": ["item_id", "repeat", "output", "context", "tool_calls", "error"],
    "check_results": ["item_id", "repeat", "checks_version", "check_name", "passed"],
    "scores": ["item_id", "repeat", "dimension", "score"],
}


@dataclass(frozen=True)
class Contents:
    """What an asset holds in one partition."""

    asset: str
    data_version: str
    metadata: Mapping[str, Any]

    def as_result(self) -> dg.MaterializeResult[None]:
        version = dg.DataVersion(self.data_version)
        return dg.MaterializeResult(asset_key=self.asset, metadata=self.metadata, data_version=version)


@dataclass(frozen=True)
class Cell:
    key: dg.MultiPartitionKey
    trial: Trial

    @property
    def judge_version(self) -> str:
        return str(self.key.keys_by_dimension["judge"].rpartition("@")[2])

    @property
    def system_tuple(self) -> dict[str, str]:
        system = self.trial.system
        return {"system_id": system.system_id, **system.elements, "judge_version": self.judge_version}

    def contents(self, table: str) -> Contents:
        """Read what the store holds for this cell. The data version of a table of items ends in its number of rows."""
        if table == "systems":
            return Contents(table, self.trial.system.system_id, self.system_tuple)
        if table == "judges":
            return Contents(table, self.judge_version, {"judge_version": self.judge_version})
        rows = self._rows(table)
        version = f"{digest(rows.sort(pl.all()).write_json())}-{len(rows)}"
        return Contents(table, version, {ROWS: len(rows), **self.system_tuple})

    def _rows(self, table: str) -> pl.DataFrame:
        task_set = self.trial.task_set
        files = task_set.workspace.store.files(table, self.trial.system.system_id)
        if not files:
            return pl.DataFrame({"item_id": []})
        in_set = pl.col("item_id").is_in([item.item_id for item in task_set.items])
        rows = scan(table, files).filter(in_set, pl.col("repeat") < FIRST_TRY)
        if table != "outputs":
            rows = rows.filter(set_version=task_set.version)
        if table == "scores":
            rows = rows.filter(judge_version=self.judge_version).drop_nulls("score")
        return rows.select(_CONTENTS[table]).collect()
