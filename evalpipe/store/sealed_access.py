"""Whether this machine can use the sealed store. It may be kept from one on purpose; an outage is still an error."""

from evalpipe.errors import EvalpipeError
from evalpipe.store.audit import check_digests
from evalpipe.store.store import Store, sealed_address
from evalpipe.store.workspace import Workspace


def why_out_of_reach(workspace: Workspace, *, to_write: bool = False) -> str | None:
    """Say why the sealed store cannot be used. To a reader, a missing default one is a loss and not such a reason."""
    try:
        store = workspace.sealed_store
        is_empty = store.disk.is_empty(store.root)
    except PermissionError:
        return "this user may not read it"
    if is_empty and (to_write or workspace.config.sealed_store) and has_sealed_items(workspace):
        return f"{sealed_address(workspace)} {'is empty' if store.disk.is_remote else 'is not on this machine'}"
    try:
        if to_write:
            store.disk.require_writable(store.root)
    except PermissionError:
        return "this user may not write to it"
    return None


def if_in_reach(workspace: Workspace, *, to_write: bool = False) -> Store | None:
    return None if why_out_of_reach(workspace, to_write=to_write) else workspace.sealed_store


def require(workspace: Workspace, work: str, outcome: str) -> None:
    """Raise unless the sealed store can be written. Call this before any of the work is done."""
    if why := why_out_of_reach(workspace, to_write=True):
        raise EvalpipeError(f"{work} needs the sealed store, and {why}. {outcome} Run this where it can be written.")


def require_to_draw(workspace: Workspace) -> None:
    if workspace.config.task_set.sealed_fraction or has_sealed_items(workspace):
        require(workspace, "Drawing a task set", "Nothing was drawn.")


def has_sealed_items(workspace: Workspace) -> bool:
    store = workspace.store
    return bool(store.read_files("strata", check_digests(store, "strata")[0])["sealed_items"].sum())
