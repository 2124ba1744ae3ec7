"""Each file's digest, as the name of an empty file under `digests/`. No two writers ever touch the same one.

A digest is announced before its file appears and confirmed after. So at whatever moment a writer is killed, a file
that is there has a digest, and a confirmed digest has a file.
"""

import os
import uuid
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evalpipe.identity import file_digest

FOLDER = "digests"
_ANNOUNCED = "announced-"


@dataclass
class Recorded:
    digests: set[str] = field(default_factory=set)
    """More than one only where a writer was cut short."""
    confirmed: bool = False


def place(root: Path, draft: Path, path: Path, move: Callable[[Path, Path], object]) -> Path:
    """Move a finished draft to `path`, and return the record of its digest."""
    record = Path(f"{root / FOLDER / path.relative_to(root)}.{file_digest(draft)}")
    announcement = Path(f"{record}.{_ANNOUNCED}{uuid.uuid4().hex[:12]}")
    record.parent.mkdir(parents=True, exist_ok=True)
    announcement.touch()
    try:
        move(draft, path)
    except OSError:
        announcement.unlink()
        raise
    announcement.replace(record)
    return record


def withdraw_others(record: Path) -> None:
    """After a rewrite, a copy of the file as it was must no longer pass."""
    for other in record.parent.iterdir():
        if other != record and other.name.startswith(f"{record.stem}."):
            other.unlink(missing_ok=True)


def recorded(root: Path, table: str) -> dict[Path, Recorded]:
    """By the file that each is about."""
    found: dict[Path, Recorded] = {}
    for record in walk(root / FOLDER / table):
        name, is_record, rest = record.name.rpartition(".parquet.")
        if is_record:
            digest, _, state = rest.partition(".")
            own = found.setdefault(root / record.parent.relative_to(root / FOLDER) / f"{name}.parquet", Recorded())
            own.digests.add(digest)
            own.confirmed |= not state
    return found


def walk(folder: Path) -> Iterator[Path]:
    """Every file. A folder that may not be read is an error, where a glob would pass over it."""

    def refuse(error: OSError) -> None:
        if not isinstance(error, FileNotFoundError):
            raise error

    for parent, _, names in os.walk(folder, onerror=refuse):
        yield from (Path(parent, name) for name in names)
