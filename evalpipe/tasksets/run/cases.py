"""Keeps the store in step with the file of cases. Each state of the file is stored once, under its digest.

With cases alone, each state is a version of the task set. Beside logs it is laid over the version that was drawn, so an
edit neither opens the seal nor restarts what belongs to that version.
"""

import hashlib
import uuid
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path

import polars as pl

from evalpipe.config.tables import Cases
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.coverage import Coverage
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import bound_key, key_digest, project_key
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import FROM_CASES, Item
from evalpipe.tasksets.records import Provenance, StratumRecord
from evalpipe.tasksets.run.item_rows import items_of, row_of
from evalpipe.traffic.extent import TrafficExtent
from evalpipe.traffic.files import matching_files

FOLDER = "cases"
"""The folder of `items` for the cases that lie beside logs. It is also their `set_version`."""


def files_of(workspace: Workspace, cases: Cases) -> list[Path]:
    if absent := [written for written in cases.path if not matching_files(workspace, [written])]:
        raise EvalpipeError(f"There is no file of cases at {absent[0]}. Put it there, or correct cases.path.")
    return matching_files(workspace, cases.path)


def state(workspace: Workspace, cases: Cases) -> str:
    """A digest of all that the stored cases follow from. The files are not parsed for it."""
    contents = [hashlib.sha256(file.read_bytes()).hexdigest() for file in files_of(workspace, cases)]
    settings = [cases.fields, cases.attributes, workspace.config.privacy.model_dump()]
    return digest(contents, settings, erasures.state(workspace))


def save_beside_logs(workspace: Workspace, cases: Cases) -> str:
    """Store the cases as they are now, unless that has been done. Return their digest."""
    if not workspace.store.has("items", name := state(workspace, cases), FOLDER):
        items = [replace(item, subset="case", stratum=FOLDER) for item in _prepared(workspace, cases, name)]
        rows = [row_of(item) | {"set_version": FOLDER, "draw": name} for item in items]
        workspace.store.create("items", name, rows, FOLDER)
    return name


def beside_logs(workspace: Workspace, name: str) -> list[Item]:
    return items_of(workspace.store.read_files("items", [workspace.store.path("items", name, FOLDER)]))


def save_as_version(workspace: Workspace, cases: Cases, version: str) -> None:
    """Make that version of the cases alone, all open and of equal weight, unless another writer makes it first."""
    store, name = workspace.store, state(workspace, cases)
    if not (items := _prepared(workspace, cases, name)):
        raise EvalpipeError(f"{cases.path[0]} holds no case. Give it a row for each, with its input.")
    weight, keys = 1 / len(items), {"set_version": version, "draw": uuid.uuid4().hex[:16]}
    items = [replace(item, weight=weight, release_weight=weight) for item in items]
    about = Provenance(
        requests=len(items),
        has_logged_outputs=False,
        key_digest=key_digest(project_key(workspace)) if any(item.replaced for item in items) else None,
        settings=workspace.config.task_set,
        length_cuts=None,
        traffic_read=TrafficExtent("", 0),
        newest_request_at=None,
        tick=None,
        notes=[],
        sealed_digest=digest([]),
        cases=name,
    )
    store.create("items", keys["draw"], [row_of(item) | keys for item in items], version)
    store.create(
        "strata", keys["draw"], [asdict(StratumRecord("all", [], len(items), 1.0, len(items))) | keys], version
    )
    set_digest = digest(sorted((item.item_id, item.subset, item.stratum, weight, weight) for item in items))
    made = {"frozen_at": now(), "privacy": Coverage.of(workspace).model_dump(), "set_digest": set_digest}
    store.create("task_sets", version, [{**about.columns(), **keys, **made}])


def remembered(workspace: Workspace, cases: Cases) -> list[Item]:
    """Read the cases that have not been forgotten."""
    from evalpipe.tasksets.run import case_files

    items = case_files.read(workspace, cases, files_of(workspace, cases), project_key(workspace))
    gone = erasures.tombstones(workspace)
    return [item for item in items if not any(gone.has("id", own) for own in (item.item_id, item.request_id) if own)]


def _prepared(workspace: Workspace, cases: Cases, name: str) -> list[Item]:
    """Read the cases, and see that each has the outputs that the store can give it."""
    items = remembered(workspace, cases)
    if state(workspace, cases) != name:
        raise EvalpipeError(f"{cases.path[0]} changed while it was being read. Run this again.")
    if any(item.replaced for item in items):
        bound_key(workspace)
    _carry_outputs(workspace, items)
    return items


def _carry_outputs(workspace: Workspace, items: Sequence[Item]) -> None:
    """Give a case whose reference or checks were edited the outputs that it had, also those of past systems."""
    from evalpipe.tasksets.run.case_files import question_of

    store = workspace.store
    earlier = store.read("items", where=pl.col("since_version") == FROM_CASES).unique("item_id")
    by_question: dict[str, list[str]] = {}
    for item in items_of(earlier):
        by_question.setdefault(question_of(item), []).append(item.item_id)
    twins = [(old, new.item_id) for new in items for old in by_question.get(question_of(new), ()) if old != new.item_id]
    if not twins:
        return
    links = pl.DataFrame(twins, schema=["item_id", "edited"], orient="row")
    stored = store.read("outputs", where=pl.col("item_id").is_in([item_id for twin in twins for item_id in twin]))
    # A recorded system answers by a case's id, and not by its question.
    recorded = store.read("systems", where=pl.col("kind") == "recorded")
    stored = stored.join(recorded, on="system_id", how="anti", maintain_order="left")
    carried = stored.join(links, on="item_id", maintain_order="left").with_columns(item_id="edited").drop("edited")
    # The new reference or checks may spell out a name that was guessed in an output, which would then not match.
    carried = carried.filter(~pl.col("output").str.contains(r"(?i)\b(name|contact)-\d{3}").fill_null(False))
    carried = carried.join(stored, on=["system_id", "item_id"], how="anti", maintain_order="left")
    carried = carried.unique(["system_id", "item_id", "repeat", "rerun"], keep="first", maintain_order=True)
    for (system_id,), rows in carried.group_by("system_id"):
        store.append("outputs", rows, str(system_id))
