"""Checks that the store is whole. It changes nothing, and shows only names and counts of the sealed store's files."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import key_if_here
from evalpipe.progress import track
from evalpipe.store import sealed_access
from evalpipe.store.audit import Fault, check_contract, check_digests, missing
from evalpipe.store.contracts import tables
from evalpipe.store.engine import connect
from evalpipe.store.store import Store
from evalpipe.store.sweeping import marked_rows, scrubbed_files
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.files import shown


@dataclass(frozen=True)
class NamedFault:
    kind: str
    file: str | None
    message: str


@dataclass(frozen=True)
class Verified:
    ok: bool
    files: int
    sealed_store: bool
    """Whether the sealed store was verified too."""
    faults: list[NamedFault]
    skipped: list[str]
    """A sentence for each thing that could not be verified."""


def run(workspace: Workspace) -> Verified:
    stores, skipped = [open_store(workspace)], []
    if why := sealed_access.why_out_of_reach(workspace):
        skipped.append(f"The sealed store was not verified: {why}.")
    else:
        stores.append(workspace.sealed_store)
    files, faults = set[Path](), list[Fault]()
    with track("Verifying the store", len(stores) * len(tables())) as advance:
        for store in stores:
            for table in tables():
                sound, unsound = check_digests(store, table, afresh=True)
                faults += [*unsound, *check_contract(table, sound)]
                files.update(sound)
                advance(1)
        faulty = {fault.file for fault in faults}
        faults += [fault for fault in _task_set_faults(workspace, stores, files - faulty) if fault.file not in faulty]
        if faulty.intersection(stores[0].names(erasures.TABLE)):
            skipped.append("Erasures were not verified, as their record is at fault.")
        elif erasures.unfinished(workspace):
            faults = [fault for fault in faults if fault.kind != "task_set"] + [
                Fault("erasure", None, erasures.UNFINISHED)
            ]
        elif erasures.state(workspace) and not faults:
            if _has_key(workspace):
                faults += _forgotten_data_faults(workspace, stores)
            else:
                skipped.append(
                    "That forgotten requests are still gone was not verified: the project's key is not here."
                )
    return Verified(
        ok=not faults,
        files=len(files | {fault.file for fault in faults if fault.file}),
        sealed_store=len(stores) > 1,
        faults=[
            NamedFault(fault.kind, named(workspace, stores, fault.file) if fault.file else None, fault.message)
            for fault in faults
        ],
        skipped=skipped,
    )


def open_store(workspace: Workspace) -> Store:
    store = workspace.store
    if store.disk.is_empty(store.root):
        raise EvalpipeError(f"There is no store in {workspace.config.store}. `evalpipe ingest` or `freeze` makes one.")
    return store


def named(workspace: Workspace, stores: Sequence[Store], file: Path) -> str:
    """Return the name that messages use for a stored file."""
    remote = (store.disk.address(file) for store in stores if store.disk.is_remote and file.is_relative_to(store.root))
    return next(remote, None) or shown(workspace, file)


def _task_set_faults(workspace: Workspace, stores: Sequence[Store], sound: set[Path]) -> Iterator[Fault]:
    """Check that each version has all its files, even if their digests were lost with them."""
    store, known = stores[0], task_sets.versions(workspace)
    for version in (f"v{number + 1}" for number in range(int(known[-1][1:]) if known else 0)):
        if (file := store.path("task_sets", version)) not in sound:
            yield missing(file)
            continue
        [about] = store.read_files("task_sets", [file]).to_dicts()
        parts = [store.path(table, about["draw"], version) for table in ("strata", "items")]
        strata = store.read_files("strata", parts[:1] if parts[0] in sound else [])
        if strata["reserve_size"].sum():
            parts.append(store.path("reserve_items", about["draw"], version))
        if len(stores) > 1 and strata["sealed_items"].sum():
            parts.append(stores[1].path("items", about["draw"], version))
        if absent := [part for part in parts if part not in sound]:
            yield from map(missing, absent)
        elif len(stores) > 1 and task_sets.stored_digest(workspace, version, about["draw"]) != about["set_digest"]:
            yield Fault("task_set", file, "does not have the digest of the items and weights that are stored for it.")


def _has_key(workspace: Workspace) -> bool:
    with suppress(EvalpipeError):
        return key_if_here(workspace) is not None
    return False


def _forgotten_data_faults(workspace: Workspace, stores: Sequence[Store]) -> list[Fault]:
    """Look for erased data that has been stored again.

    The fault names no file, as that would reveal whether the request is sealed.
    """
    tombstones = erasures.tombstones(workspace, stores[1:])
    places = ((store, table) for store in stores for table in tables())
    with connect() as connection:
        for place in places:
            if marked_rows(connection, *place, tombstones) or any(scrubbed_files(*place, tombstones)):
                message = "Forgotten data has been stored again. Run `evalpipe forget` to erase it."
                return [Fault("erasure", None, message)]
    return []
