"""Keeps the record of erasures, by which what was forgotten stays out of the store."""

from collections.abc import Iterable

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.privacy.run.key import project_key
from evalpipe.store.engine import Connection
from evalpipe.store.store import Store, records
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.workspace import Workspace

TABLE = "erasures"
UNFINISHED = "An erasure is under way or was cut short. Run `evalpipe forget` to finish it."


def state(workspace: Workspace) -> list[str]:
    """List the record's files. The list changes when an erasure begins, and again when it is finished."""
    store = workspace.store
    if names := [file.stem for file in store.names(TABLE)]:
        store.disk.drop_stale_copies(digest(names))
    return names


def begun(workspace: Workspace) -> set[str]:
    return {name for name in state(workspace) if name.endswith("-begun")}


def unfinished(workspace: Workspace) -> list[str]:
    names = state(workspace)
    begun = (name.removesuffix("-begun") for name in names if name.endswith("-begun"))
    return [erasure for erasure in begun if f"{erasure}-finished" not in names]


def require_finished(workspace: Workspace) -> None:
    if unfinished(workspace):
        raise EvalpipeError(UNFINISHED)


def tombstones(workspace: Workspace, others: Iterable[Store] = ()) -> Tombstones:
    """Load the tombstones of everything that was forgotten. The key is needed only if there are any."""
    rows = [row for store in (workspace.store, *others) for row in records(TABLE, store.read(TABLE))]
    if not rows:
        return Tombstones()
    return Tombstones(project_key(workspace, rows[0]["key_digest"]), {mark for row in rows for mark in row["marks"]})


def withholds(workspace: Workspace, prompt: str) -> bool:
    """Tell whether the prompt with this digest quotes a forgotten request. No key is needed for that."""
    return any(prompt in row["marks"] for row in records(TABLE, workspace.store.read(TABLE)))


def not_forgotten(workspace: Workspace, connection: Connection, rows: str) -> str:
    """Wrap the select `rows` so that it leaves out forgotten requests and sessions."""
    names = [name for name, *_ in connection.execute(f"describe {rows}\n").fetchall()]
    columns = [name for name in ("request_id", "session_digest") if name in names]
    return f"from ({rows}\n) where not {tombstones(workspace).condition(connection, columns)}"
