"""Each file's digest, as the name of an empty file under `digests/`. No two writers ever touch the same one.

A digest is announced before its file appears and confirmed after. So at whatever moment a writer is killed, a file
that is there has a digest, and a confirmed digest has a file.
"""

import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from evalpipe.identity import file_digest
from evalpipe.store.disk import Disk

FOLDER = "digests"
_ANNOUNCED = "announced-"


@dataclass
class Recorded:
    digests: set[str] = field(default_factory=set)
    """More than one only where a writer was cut short."""
    confirmed: bool = False


def place(disk: Disk, root: Path, draft: Path, path: Path, move: Callable[[Path, Path], object]) -> Path:
    """Move a finished draft to `path`, and return the record of its digest."""
    record = Path(f"{root / FOLDER / path.relative_to(root)}.{file_digest(draft)}")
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


def recorded(disk: Disk, root: Path, table: str) -> dict[Path, Recorded]:
    """By the file that each is about."""
    found: dict[Path, Recorded] = {}
    for record in disk.walk(root / FOLDER / table):
        name, is_record, rest = record.name.rpartition(".parquet.")
        if is_record:
            digest, _, state = rest.partition(".")
            own = found.setdefault(root / record.parent.relative_to(root / FOLDER) / f"{name}.parquet", Recorded())
            own.digests.add(digest)
            own.confirmed |= not state
    return found
