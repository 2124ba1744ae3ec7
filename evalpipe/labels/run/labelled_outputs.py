"""Finds the outputs that people's labels are about.

A request that is not an open item may be a sealed one. All such requests are treated alike: they are read from the
logs, pseudonymised, and kept in the sealed store. Nothing here looks at which items are sealed.
"""

from collections.abc import Iterator
from contextlib import nullcontext, suppress
from dataclasses import dataclass

import polars as pl

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.labels.run.labels import human_labels
from evalpipe.store import sealed_access
from evalpipe.store.store import frame, now, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import System, resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.recleaning import Recleaner
from evalpipe.traffic.files import matching_files
from evalpipe.traffic.run import ingest
from evalpipe.wording import counted

Key = tuple[str, str]
"""An item's id and a system's id."""


@dataclass(frozen=True, slots=True)
class LabelledOutput:
    item: Item
    output: Output


def keep(workspace: Workspace) -> None:
    """Store the label files that have changed, and the outputs that they label, for a machine that has no logs."""
    if label_files.unread(workspace):
        labels = human_labels(workspace, save=False)
        can_keep_all = labels["is_open"].all() or sealed_access.if_in_reach(workspace, to_write=True)
        load(workspace, labels if can_keep_all else labels.filter("is_open"))
        # This comes last, as the files then count as read, and a run that was cut short would not come back to them.
        label_files.run(workspace)


def load(workspace: Workspace, labels: pl.DataFrame, *, save: bool = True) -> dict[Key, LabelledOutput]:
    """Return the labelled outputs that can be found. No system is called, as its answer now is not what people saw."""
    wanted = labels.unique(["item_id", "system_id"], maintain_order=True)
    labelled = dict(_of_open_items(workspace, wanted.filter("is_open"), save))
    outside = wanted.filter(~pl.col("is_open"))
    if outside.is_empty():
        return labelled
    store, is_wanted = sealed_access.if_in_reach(workspace), pl.col("item_id").is_in(outside["item_id"].to_list())
    rows = store.read("labelled_requests", where=is_wanted) if store else frame("labelled_requests", [])
    stored, recleaner = records("labelled_requests", rows), Recleaner(workspace)
    for row, item in zip(stored, recleaner.items([Item(**row["item"]) for row in stored]), strict=True):
        output = recleaner.output(Output(**row["output"]), item)
        labelled.setdefault((row["item_id"], row["system_id"]), LabelledOutput(item, output))
    fresh: dict[Key, LabelledOutput] = {}
    with nullcontext() if store else suppress(PermissionError):
        fresh = dict(_from_logs(workspace, outside.join(rows, on=["item_id", "system_id"], how="anti")))
    if store is None and len(fresh) < len(outside):
        # A judge that was held to fewer labels here would get another qualification than elsewhere.
        raise EvalpipeError(
            f"{counted(len(outside) - len(fresh), 'labelled output')} of requests that are not open items cannot be "
            "read: neither the sealed store nor the logs that hold them are in reach here. Run `evalpipe qualify` "
            "where one of them is. Every machine then uses its result."
        )
    if save and fresh and (store := sealed_access.if_in_reach(workspace, to_write=True)):
        store.append("labelled_requests", [_row(key, output) for key, output in fresh.items()])
    return labelled | fresh


def _row(key: Key, labelled: LabelledOutput) -> dict[str, object]:
    output = {name: getattr(labelled.output, name) for name in ("text", "context", "tool_calls", "trajectory", "error")}
    return {"item_id": key[0], "system_id": key[1], "item": labelled.item, "output": output, "created_at": now()}


def _of_open_items(workspace: Workspace, wanted: pl.DataFrame, save: bool) -> Iterator[tuple[Key, LabelledOutput]]:
    versions = [task_sets.load(workspace, version) for version in task_sets.versions(workspace)] if len(wanted) else []
    items = {item.item_id: item for version in versions for item in version.items}
    for (system_id,), rows in wanted.group_by("system_id"):
        system = _on_file(workspace, rows["system"], system_id)
        recorded = system if system and system.kind == "recorded" else None
        if save and recorded:
            outputs.run(Trial(versions[-1], recorded), CallUsage())
        stored: dict[str, Output] = {}
        for version in versions:
            stored |= outputs.load(Trial(version, System("", "", system_id, {}), callable=False))
        if recorded:
            stored |= _recorded(
                workspace, recorded, [items[item_id] for item_id in rows["item_id"] if item_id not in stored]
            )
        yield from (
            ((item_id, system_id), LabelledOutput(items[item_id], stored[item_id]))
            for item_id in rows["item_id"]
            if item_id in stored
        )


def _from_logs(workspace: Workspace, wanted: pl.DataFrame) -> Iterator[tuple[Key, LabelledOutput]]:
    systems = [
        (_on_file(workspace, rows["system"], system_id), rows) for (system_id,), rows in wanted.group_by("system_id")
    ]
    readable = [(system, rows["id"].to_list()) for system, rows in systems if system]
    logs = workspace.config.logs
    if not (readable and logs and matching_files(workspace, logs.path) and ingest.traffic_files(workspace)):
        return
    from evalpipe.labels.run.logged_requests import read_logged

    by_request = read_logged(workspace, {request for _, requests in readable for request in requests})
    for system, requests in readable:
        logged_outputs = [by_request[request] for request in requests if request in by_request]
        answers = {item.item_id: output for item, output in logged_outputs}
        if system.kind != LOGGED:
            answers = _recorded(workspace, system, [item for item, _ in logged_outputs])
        for item in (item for item, _ in logged_outputs if item.item_id in answers):
            yield (item.item_id, system.system_id), LabelledOutput(item, answers[item.item_id])


def _on_file(workspace: Workspace, names: pl.Series, system_id: str) -> System | None:
    """Return the system, if its outputs are in the logs or in a recorded file that has not changed."""
    for name in names.unique():
        with suppress(EvalpipeError):
            system = resolve_system(workspace, name)
            if system.system_id == system_id and system.kind in (LOGGED, "recorded"):
                return system
    return None


def _recorded(workspace: Workspace, system: System, items: list[Item]) -> dict[str, Output]:
    from evalpipe.systems.running import run_system

    answers = run_system(workspace, system, items, CallUsage()) if items else {}
    return {item_id: answer for item_id, answer in answers.items() if isinstance(answer, Output)}
