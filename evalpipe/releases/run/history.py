"""Reads what the store holds, as it was stored. No system is resolved, so none of these trials can be called."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.store.store import records, scan
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import FIRST_TRY, Trial
from evalpipe.systems.system import System, stored_system
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet


@dataclass(frozen=True)
class History:
    workspace: Workspace

    @cached_property
    def systems(self) -> dict[str, System]:
        """The systems by system_id, each under its first name, oldest first."""
        rows = self.workspace.store.read("systems").sort("first_run_at")
        return {
            row["system_id"]: stored_system(row)
            for row in rows.unique("system_id", keep="first", maintain_order=True).to_dicts()
        }

    @cached_property
    def judges(self) -> dict[str, str]:
        """Each judge's first name, by its version."""
        rows = self.workspace.store.read("judges").sort("first_run_at", descending=True)
        return dict(rows["judge_version", "name"].rows())

    @cached_property
    def scored(self) -> dict[tuple[str, str, str], int]:
        """The number of scores on open items outside the reserve, by system_id, set version and judge version."""
        keys = ["system_id", "set_version", "judge_version"]
        counted = self._scan("scores").filter(pl.col("repeat") < FIRST_TRY)
        counted = counted.join(self._scan("reserve_items"), on=["set_version", "item_id"], how="anti")
        counts = counted.group_by(keys).agg(pl.col("score").count()).collect()
        return {(system, version, judge): count for system, version, judge, count in counts.rows()}

    @cached_property
    def checked(self) -> set[tuple[str, str]]:
        return set(self._scan("check_results").select("system_id", "set_version").unique().collect().rows())

    @cached_property
    def trials(self) -> list[Trial]:
        """Every system on each version of the set that it was checked or judged on, oldest first and without sealed
        items.
        """
        tried = self.checked | {key[:2] for key in self.scored}
        return [
            Trial(task_set, system, callable=False)
            for version, task_set in self.task_sets.items()
            for system_id, system in self.systems.items()
            if (system_id, version) in tried
        ]

    @cached_property
    def task_sets(self) -> dict[str, TaskSet]:
        return {version: task_sets.as_stored(self.workspace, version) for version in task_sets.versions(self.workspace)}

    @cached_property
    def decisions(self) -> list[dict[str, Any]]:
        """The rows of `decisions`, oldest first."""
        rows = self.workspace.store.read("decisions").unique("decision_id", keep="first", maintain_order=True)
        return records("decisions", rows)

    def _scan(self, table: str) -> pl.LazyFrame:
        """Only the columns that are asked for are read, where `Store.read` would load every judge's reason."""
        return scan(table, self.workspace.store.files(table))
