"""Brings an instance into step with the store and evalpipe.yaml, whoever did the work and whatever was deleted."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from functools import cache, cached_property

import dagster as dg

from evalpipe.errors import EvalpipeError, either
from evalpipe.gate.result import GateResult
from evalpipe.identity import digest
from evalpipe.pipeline import partitions, verdicts
from evalpipe.pipeline.cells import Cell
from evalpipe.pipeline.reporting import DATA_VERSION, materialization
from evalpipe.pipeline.specs import table_version
from evalpipe.pipeline.task_set_assets import subset_events
from evalpipe.releases.run.history import History
from evalpipe.results import from_json
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial, differing
from evalpipe.systems.system import System, resolve_system
from evalpipe.traffic.run import ingest

# A sensor's tick has a minute.
_EVENTS_PER_TICK = 500
_WATCHED = ("task_sets", "check_results", "scores", "decisions")
_Event = dg.AssetMaterialization | dg.AssetCheckEvaluation


class Recovery:
    def __init__(self, instance: dg.DagsterInstance, workspace: Workspace) -> None:
        self._instance, self._workspace, self._history = instance, workspace, History(workspace)
        self._shown: Callable[[str], dict[str, str]] = cache(self._data_versions)

    @cached_property
    def state(self) -> str:
        """A digest that stays the same for as long as there is nothing to do."""
        file_counts = [len(self._workspace.store.names(table)) for table in _WATCHED]
        return digest(file_counts, self._judge_keys, {name: system.system_id for name, system in self._systems.items()})

    def add_partitions(self) -> None:
        """Offer every stored trial, every configured system on the newest set, and every configured judge."""
        self._add(partitions.set_versions, self._history.task_sets)
        self._add(partitions.judge_versions, self._judge_keys)
        self._add(partitions.trials, [*self._trial_keys.values(), *self._configured_trial_keys])

    def remove_partitions(self) -> None:
        """Withdraw the judges that cannot be run, and the trials that were offered for a system that is now gone.

        A key is kept if its name is configured and cannot be resolved here, as when a variable is not set.
        """
        config = self._workspace.config
        unresolved_judges = config.judges.keys() - {key.partition("@")[0] for key in self._judge_keys}
        for key in self._keys(partitions.judge_versions):
            if key not in self._judge_keys and key.partition("@")[0] not in unresolved_judges:
                self._instance.delete_dynamic_partition(str(partitions.judge_versions.name), key)
        unresolved_systems = config.systems.keys() - self._systems.keys()
        for key in self._keys(partitions.trials):
            name, _, trial = key.partition("@")
            if not (trial in self._trial_keys or key in self._configured_trial_keys or name in unresolved_systems):
                self._instance.delete_dynamic_partition(str(partitions.trials.name), key)

    def report_work(self) -> bool:
        """Report what the store holds and the UI lacks. The result is False if some is left for the next tick."""
        reported = 0
        for events in (self._task_set_events(), *self._events_by_cell()):
            if reported >= _EVENTS_PER_TICK:
                return False
            for event in events:
                self._instance.report_runless_asset_event(event)
                reported += 1
        return True

    def _task_set_events(self) -> Iterator[_Event]:
        workspace, task_sets = self._workspace, self._history.task_sets.values()
        if task_sets and workspace.config.logs and not self._instance.has_asset_key(dg.AssetKey("traffic")):
            rows, version = ingest.stored(workspace).requests, table_version(workspace, "traffic").value
            yield dg.AssetMaterialization("traffic", metadata={"dagster/row_count": rows}, tags={DATA_VERSION: version})
        shown = self._instance.get_materialized_partitions(dg.AssetKey("items"))
        for task_set in task_sets:
            yield from (event for event in subset_events(task_set) if event.partition not in shown)

    def _events_by_cell(self) -> Iterator[Iterator[_Event]]:
        latest_answers = {
            (row["candidate_id"], row["set_version"], row["judge_version"] or partitions.NO_JUDGE): row["decision"]
            for row in self._history.decisions
        }
        for trial in reversed(self._history.trials):
            trial_key = self._trial_keys[_without_name(trial)]
            for judge_key in self._judge_keys:
                cell = Cell(dg.MultiPartitionKey({"judge": judge_key, "trial": trial_key}), trial)
                ids = trial.system.system_id, trial.task_set.version, cell.judge_version
                score_count, answer = self._history.scored.get(ids), latest_answers.get(ids)
                if score_count is not None or answer:
                    yield self._cell_events(cell, score_count, from_json(GateResult, answer) if answer else None)

    def _cell_events(self, cell: Cell, score_count: int | None, answer: GateResult | None) -> Iterator[_Event]:
        """Once an asset is reported, so is each one after it, which would otherwise turn stale.

        An event is made only when the one before it is recorded, since its provenance points to that one.
        """
        system = cell.trial.system
        is_checked = (system.system_id, cell.trial.task_set.version) in self._history.checked
        judged = [] if score_count is None else ["judges", "scores"]
        is_behind = False
        for table in ["systems", "outputs", *(["check_results"] if is_checked else []), *judged]:
            shown = self._shown(table).get(cell.key)
            if is_behind or shown is None or (table == "scores" and not shown.endswith(f"-{score_count}")):
                is_behind = True
                yield materialization(self._instance, cell, cell.contents(table))
        if answer and (is_behind or self._shown("decisions").get(cell.key) != verdicts.decision_version(answer)):
            yield materialization(self._instance, cell, verdicts.decision_contents(cell, answer))
            yield verdicts.promoted_evaluation(cell, answer)
        # Where the name has come to mean another system, a new data version turns the cell's scores stale.
        name = cell.key.keys_by_dimension["trial"].partition("@")[0]
        changed = differing(system.elements, self._systems.get(name, system).elements)
        version = "+".join([system.system_id, *changed])
        if self._shown("systems").get(cell.key, system.system_id) != version:
            metadata = {**cell.system_tuple, "changed_since": either(changed, "and")}
            contents = replace(cell.contents("systems"), data_version=version, metadata=metadata)
            yield materialization(self._instance, cell, contents)

    @cached_property
    def _trial_keys(self) -> dict[str, str]:
        """The key of each stored trial, by SYSTEM_ID@VERSION. A trial keeps the name that the grid has for it."""
        in_grid = {key.partition("@")[2]: key for key in reversed(self._keys(partitions.trials))}
        return {
            _without_name(trial): in_grid.get(_without_name(trial), partitions.trial_key(trial))
            for trial in self._history.trials
        }

    @cached_property
    def _configured_trial_keys(self) -> list[str]:
        newest = list(self._history.task_sets.values())[-1:]
        return [
            partitions.trial_key(Trial(task_set, system)) for task_set in newest for system in self._systems.values()
        ]

    @cached_property
    def _judge_keys(self) -> list[str]:
        return list(dict.fromkeys(partitions.configured_judge_keys(self._workspace)))

    @cached_property
    def _systems(self) -> dict[str, System]:
        """The configured systems by name, but for those that need a variable which is not set here."""
        systems = {}
        for name in self._workspace.config.systems:
            with suppress(EvalpipeError):
                systems[name] = resolve_system(self._workspace, name)
        return systems

    def _keys(self, definition: dg.DynamicPartitionsDefinition) -> list[str]:
        return list(self._instance.get_dynamic_partitions(str(definition.name)))

    def _add(self, definition: dg.DynamicPartitionsDefinition, keys: Iterable[str]) -> None:
        known = set(self._keys(definition))
        if new := [key for key in dict.fromkeys(keys) if key not in known]:
            self._instance.add_dynamic_partitions(str(definition.name), new)

    def _data_versions(self, table: str) -> dict[str, str]:
        """The data version of each partition that is materialised."""
        latest = self._instance.event_log_storage.get_latest_tags_by_partition(
            dg.AssetKey(table), dg.DagsterEventType.ASSET_MATERIALIZATION, [DATA_VERSION]
        )
        return {key: tags[DATA_VERSION] for key, tags in latest.items()}


def _without_name(trial: Trial) -> str:
    return partitions.trial_key(trial).partition("@")[2]
