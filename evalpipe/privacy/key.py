"""The key behind the digests of personal values. It is never in the store, so the store alone reveals none of them."""

import os
import secrets

from filelock import FileLock

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest

KEY_VARIABLE = "EVALPIPE_KEY"
KEY_FILE = "evalpipe.key"


def project_key(project: Project, used_before: str | None = None) -> bytes:
    """The key, made on first use. `used_before` is the digest of the key that stored rows depend on, if any do."""
    key = _from_variable() or _from_file(project, make=used_before is None)
    if used_before is not None and key_digest(key) != used_before:
        raise EvalpipeError(
            f"This step needs the key that the store's digests were made with, and it is {'another' if key else 'not'} "
            f"here. Set {KEY_VARIABLE} to the contents of the {KEY_FILE} that was made beside the first ingest."
        )
    return key


def key_if_here(project: Project) -> bytes | None:
    """For work that is the better for the key, and that a runner without it must still be able to do."""
    return _from_variable() or _from_file(project, make=False) or None


def key_digest(key: bytes) -> str:
    return digest("key", key.hex())


def _from_variable() -> bytes:
    return os.environ.get(KEY_VARIABLE, "").strip().encode()


def _from_file(project: Project, make: bool) -> bytes:
    file = project.root / KEY_FILE
    with FileLock(project.local / "key.lock"):
        if make and not (file.exists() and file.stat().st_size):
            file.touch(mode=0o600)
            file.write_text(secrets.token_hex(32) + "\n")
            with (project.root / ".gitignore").open("a") as ignored:
                ignored.write(f"\n{KEY_FILE}\n")
        return file.read_bytes().strip() if file.exists() else b""
