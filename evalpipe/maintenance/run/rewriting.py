"""The steps that `forget` and `clean` share. They are the only commands that rewrite what is stored."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import product

from filelock import FileLock, Timeout

from evalpipe.calls.journal import JOURNAL_FILE, open_journal
from evalpipe.errors import EvalpipeError
from evalpipe.maintenance.run import verify
from evalpipe.store import sealed_access
from evalpipe.store.audit import check_digests
from evalpipe.store.contracts import tables
from evalpipe.store.disk import DISK
from evalpipe.store.store import Store
from evalpipe.store.sweeping import sweep_database
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.workspace import Workspace


@contextmanager
def alone(workspace: Workspace) -> Iterator[None]:
    """Keep runs from starting, and raise if one is under way.

    A run holds items in memory and would store them again.
    """
    with FileLock(workspace.local / "dagster.lock"):
        try:
            for run_lock in (workspace.local / "running").glob("*"):
                with FileLock(run_lock, blocking=False):
                    pass
        except Timeout:
            raise EvalpipeError("A run is under way in this project. Let it end, and run this again.") from None
        yield


def sound_stores(workspace: Workspace, *, all_needed: bool) -> list[Store]:
    """Return the open store, and the sealed one if it is in reach. Raise if a file in either is damaged."""
    stores = [verify.open_store(workspace)]
    if all_needed:
        sealed_access.require(workspace, "Every erasure", "Nothing was erased.")
    if sealed := sealed_access.if_in_reach(workspace, to_write=True):
        stores.append(sealed)
    for store, table in product(stores, tables()):
        for fault in check_digests(store, table)[1]:
            # Rewriting a damaged file would give it a good digest, and weights need the whole of a version.
            if fault.file and (fault.kind != "missing" or table in ("task_sets", "strata", "items", "reserve_items")):
                raise EvalpipeError(
                    f"Nothing was erased, as {verify.named(workspace, stores, fault.file)} {fault.message}"
                )
    return stores


def remove_leftovers(stores: Sequence[Store]) -> None:
    """Remove the drafts of killed writers and a bucket's old versions, as either may hold the old rows."""
    for store, table in product(stores, tables()):
        store.disk.remove_leftovers(store.root / table)


def sweep_local_databases(workspace: Workspace, tombstones: Tombstones, command: str) -> None:
    """Remove what the tombstones name from the call journal, Dagster's metadata and the other local databases."""
    if (workspace.local / JOURNAL_FILE).exists():
        # A damaged journal is reported by the sweep, which names the fix.
        with suppress(EvalpipeError), open_journal(workspace) as journal:
            journal.drop_drafts()
    for file in sorted(DISK.walk(workspace.local)):
        if file.suffix in (".sqlite", ".db"):
            sweep_database(file, tombstones, command)
