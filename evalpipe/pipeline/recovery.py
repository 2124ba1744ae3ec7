"""Brings an instance into step with the store and evalpipe.yaml, whoever did the work and whatever was deleted."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from functools import cache, cached_property
from itertools import islice
from typing import Any

import dagster as dg

from evalpipe.errors import EvalpipeError, either
from evalpipe.identity import digest
from evalpipe.judging.judge import resolve_judge
from evalpipe.pipeline import partitions
from evalpipe.pipeline.cells import DATA_VERSION, ROWS, Cell, decision_metadata
from evalpipe.releases.run.history import History
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial, differing
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.run import freeze
from evalpipe.traffic.run import ingest

# A sensor's tick has a minute.
_EVENTS_PER_TICK = 1000
_WATCHED = ("task_sets", "check_results", "scores", "decisions")


class Recovery:
    def __init__(self, instance: dg.DagsterInstance, workspace: Workspace) -> None:
        self._instance, self._project, self._history = instance, workspace, History(workspace)
        self._versions: Callable[[str], dict[str, str]] = cache(self._data_versions)

    @cached_property
    def state(self) -> str:
        """While this stays the same there is nothing to do."""
        store = self._project.store
        return digest(
            [len(store.names(table)) for table in _WATCHED], self._configured_judges, self._configured_systems
        )

    def add_partitions(self) -> None:
        self._add(partitions.set_versions, list(self._history.task_sets))
        self._add(partitions.judge_versions, list(self._columns.values()))
        self._add(partitions.trials, list(self._rows.values()))

    def report_work(self) -> bool:
        """Whether it has caught up."""
        events = self._events()
        for event in islice(events, _EVENTS_PER_TICK):
            self._instance.report_runless_asset_event(event)
        return next(events, None) is None

    def _events(self) -> Iterator[dg.AssetMaterialization]:
        """Upstream first, and each made only when the one before it is recorded, so that none is born stale."""
        yield from self._task_sets()
        decided = {
            (row["candidate_id"], row["set_version"], row["judge_version"] or partitions.NO_JUDGE): row["decision"]
            for row in self._history.decisions
        }
        for trial in reversed(self._history.trials):
            own = trial.system.system_id, trial.task_set.version
            for judge_version, column in self._columns.items():
                key = dg.MultiPartitionKey({"judge": column, "trial": self._rows[own]})
                scored, answer = self._history.scored.get((*own, judge_version)), decided.get((*own, judge_version))
                if scored is not None or answer:
                    cell = Cell(self._instance, key, trial.system)
                    yield from self._work(cell, own in self._history.checked, scored, answer)
                    yield from self._changes(cell, trial)

    def _work(
        self, cell: Cell, checked: bool, scored: int | None, answer: Mapping[str, Any] | None
    ) -> Iterator[dg.AssetMaterialization]:
        judged = [] if scored is None else ["judges", "scores"]
        for table in ["systems", "outputs", *(["check_results"] if checked else []), *judged]:
            if cell.key not in self._versions(table):
                yield cell.event(table, {ROWS: scored} if table == "scores" else None)
        if answer and cell.key not in self._versions("decisions"):
            yield cell.event("decisions", decision_metadata(answer))

    def _task_sets(self) -> Iterator[dg.AssetMaterialization]:
        if (
            self._history.task_sets
            and self._project.config.logs
            and not self._instance.has_asset_key(dg.AssetKey("traffic"))
        ):
            yield dg.AssetMaterialization(
                "traffic", metadata={"dagster/row_count": ingest.stored(self._project).requests}
            )
        shown = self._instance.get_materialized_partitions(dg.AssetKey("items"))
        for version, task_set in self._history.task_sets.items():
            for subset in partitions.SUBSETS:
                if (key := partitions.subset_key(version, subset)) not in shown:
                    for table, rows in (
                        ("strata", len(task_set.strata)),
                        ("items", freeze.subset_sizes(task_set)[subset]),
                    ):
                        metadata: dict[str, int | str] = {ROWS: rows, "set_digest": task_set.about.set_digest}
                        yield dg.AssetMaterialization(table, partition=key, metadata=metadata)

    def _changes(self, cell: Cell, trial: Trial) -> Iterator[dg.AssetMaterialization]:
        """Where a name has come to mean another system or judge, a new data version turns its scores stale."""
        name = cell.key.keys_by_dimension["trial"].partition("@")[0]
        system = differing(trial.system.elements, self._configured_systems.get(name, trial.system.elements))
        judge = self._configured_judges.get(cell.key.keys_by_dimension["judge"].partition("@")[0], cell.judge_version)
        for table, changed in (("systems", system), ("judges", ["judge_version"] * (judge != cell.judge_version))):
            version = "+".join([cell.version(table), *changed])
            if self._versions(table).get(cell.key, cell.version(table)) != version:
                yield cell.event(table, {"changed_since": either(changed, "and")}, version)

    @cached_property
    def _rows(self) -> dict[tuple[str, str], str]:
        """By system_id and set version. A trial keeps the name that the grid already has for it."""
        keys = [*map(partitions.trial_key, self._history.trials), *reversed(self._keys(partitions.trials))]
        return {(parts[1], parts[2]): key for key in keys if len(parts := key.split("@")) == 3}

    @cached_property
    def _columns(self) -> dict[str, str]:
        """By judge version. A judge that is configured goes by that name, as no other can be run."""
        decided = {row["judge_version"]: row["judge"] for row in self._history.decisions}
        names = decided | self._history.judges | {version: name for name, version in self._configured_judges.items()}
        return {
            version or partitions.NO_JUDGE: f"{name}@{version}" if version else partitions.NO_JUDGE
            for version, name in names.items()
        }

    @cached_property
    def _configured_judges(self) -> dict[str, str]:
        found = {}
        for name in self._project.config.judges or [None]:
            with suppress(EvalpipeError):
                if judge := resolve_judge(self._project, name):
                    found[judge.name] = judge.version
        return found

    @cached_property
    def _configured_systems(self) -> dict[str, dict[str, str]]:
        """One that needs a variable which is not set here cannot be told to have changed."""
        found = {}
        for name in self._project.config.systems:
            with suppress(EvalpipeError):
                found[name] = resolve_system(self._project, name).elements
        return found

    def _keys(self, definition: dg.DynamicPartitionsDefinition) -> list[str]:
        return list(self._instance.get_dynamic_partitions(str(definition.name)))

    def _add(self, definition: dg.DynamicPartitionsDefinition, keys: list[str]) -> None:
        known = set(self._keys(definition))
        if new := [key for key in keys if key not in known]:
            self._instance.add_dynamic_partitions(str(definition.name), new)

    def _data_versions(self, table: str) -> dict[str, str]:
        """By partition, for those that are materialised."""
        latest = self._instance.event_log_storage.get_latest_tags_by_partition(
            dg.AssetKey(table), dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION]
        )
        return {key: tags[DATA_VERSION] for key, tags in latest.items()}
