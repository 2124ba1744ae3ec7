"""Keeps the key behind the digests of personal values. It is never in the store, so the store reveals none of them."""

import os
import secrets

from filelock import FileLock

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.store.workspace import Workspace

KEY_VARIABLE = "EVALPIPE_KEY"
KEY_FILE = "evalpipe.key"
_BOUND = "key_digest"


def project_key(workspace: Workspace, used_before: str | None = None) -> bytes:
    """Return the key, making it on first use. `used_before` is the digest of the key that stored rows depend on."""
    store = workspace.store
    wanted = {used_before, store.setting(_BOUND, str)} - {None}
    # On a runner, a key that was made unasked would go with the machine, and the team's store would be bound to it.
    key = _from_variable() or _from_file(workspace, make=not (wanted or store.disk.is_remote))
    if wanted - {key_digest(key)}:
        raise EvalpipeError(
            f"This step needs the key that the store's digests were made with, and it is {'another' if key else 'not'} "
            f"here. Set {KEY_VARIABLE} to the team's key: the contents of {KEY_FILE}, if one was made beside the first "
            "ingest."
        )
    if not key:
        raise EvalpipeError(
            "A store in a bucket needs a key that the whole team will use. Make one with `openssl rand -hex 32`, keep "
            f"it with your other secrets, and set {KEY_VARIABLE} to it."
        )
    return key


def bound_key(workspace: Workspace) -> bytes:
    """Return the key, and bind the store to it. Of two machines that begin at once with different keys, one stops."""
    workspace.store.settle(_BOUND, key_digest(project_key(workspace)))
    return project_key(workspace)


def key_if_here(workspace: Workspace) -> bytes | None:
    """Return the key if this machine has it, for work that a runner without the key must still be able to do."""
    return project_key(workspace) if _from_variable() or _from_file(workspace, make=False) else None


def key_digest(key: bytes) -> str:
    return digest("key", key.hex())


def _from_variable() -> bytes:
    return os.environ.get(KEY_VARIABLE, "").strip().encode()


def _from_file(workspace: Workspace, make: bool) -> bytes:
    file = workspace.root / KEY_FILE
    with FileLock(workspace.local / "key.lock"):
        if make and not (file.exists() and file.stat().st_size):
            # First, so that a kill never leaves a key that git would take.
            with (workspace.root / ".gitignore").open("a") as ignored:
                ignored.write(f"\n{KEY_FILE}\n")
            file.touch(mode=0o600)
            file.write_text(secrets.token_hex(32) + "\n")
        return file.read_bytes().strip() if file.exists() else b""
