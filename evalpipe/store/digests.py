"""Each file's digest, as the name of an empty file under `digests/`. No two writers ever touch the same one.

A digest is announced before its file appears and confirmed after. So at whatever moment a writer is killed, a file
that is there has a digest, and a confirmed digest has a file.
"""

import os
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from evalpipe.identity import file_digest
from evalpipe.store.disk import Disk

FOLDER = "digests"
_ANNOUNCED = "announced-"


@dataclass
class Recorded:
    digests: set[str] = field(default_factory=set)
    """There is more than one only where a writer was cut short."""
    confirmed: bool = False


def place(disk: Disk, root: Path, draft: Path, path: Path, move: Callable[[Path, Path], object]) -> Path:
    """Move a finished draft to `path`, and return the record of its digest."""
    record = _record(root, path, file_digest(draft))
    announcement = Path(f"{record}.{_ANNOUNCED}{uuid.uuid4().hex[:12]}")
    disk.touch(announcement)
    try:
        move(draft, path)
    # After any other failure the file may be there all the same, as when only the server's answer was lost.
    except FileExistsError:
        with suppress(PermissionError):
            disk.remove(announcement)
        raise
    disk.confirm(announcement, record)
    return record


def withdraw_others(disk: Disk, record: Path) -> None:
    """After a rewrite, a copy of the file as it was must no longer pass."""
    for other in disk.walk(record.parent):
        if other != record and other.parent == record.parent and other.name.startswith(f"{record.stem}."):
            disk.remove(other)


def altered(disk: Disk, root: Path, files: Sequence[Path]) -> list[Path]:
    """Return the fetched files that differ from their digests. A file with no digest is left to `verify`."""
    unconfirmed = {}
    for file in files:
        with suppress(FileNotFoundError):
            status = file.stat()
            digest = _digest_of(file, status.st_ino, status.st_size, status.st_ctime_ns)
            if not _record(root, file, digest).exists():
                unconfirmed[file] = digest
    if not unconfirmed:
        return []
    known = recorded(disk, root, os.path.commonpath([file.parent.relative_to(root) for file in unconfirmed]))
    with_digest = [file for file in unconfirmed if file in known]
    sound = {file for file in with_digest if unconfirmed[file] in known[file].digests}
    disk.keep_empty([_record(root, file, unconfirmed[file]) for file in sound])
    return [file for file in with_digest if file not in sound]


@lru_cache(maxsize=100_000)
def _digest_of(file: Path, *state: int) -> str:
    """A process reads each file through once, however often it reads its rows."""
    return file_digest(file)


def _record(root: Path, file: Path, digest: str) -> Path:
    return Path(f"{root / FOLDER / file.relative_to(root)}.{digest}")


def recorded(disk: Disk, root: Path, folder: str) -> dict[Path, Recorded]:
    """Return the recorded digests of a table, or of a folder in one, by file."""
    by_file: dict[Path, Recorded] = {}
    for record in disk.walk(root / FOLDER / folder):
        name, is_record, rest = record.name.rpartition(".parquet.")
        if is_record:
            digest, _, state = rest.partition(".")
            entry = by_file.setdefault(root / record.parent.relative_to(root / FOLDER) / f"{name}.parquet", Recorded())
            entry.digests.add(digest)
            entry.confirmed |= not state
    return by_file
