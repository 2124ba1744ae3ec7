"""All that a store asks of the place where its files lie, as a folder does it. `Bucket` does the same on S3.

Each failure is an OSError, and a PermissionError where access is refused. None passes for an absent file.
"""

import errno
import os
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from evalpipe.errors import lack_of_room


class Disk:
    is_remote = False

    def address(self, path: Path) -> str:
        return str(path)

    def walk(self, folder: Path) -> list[Path]:
        """List every file. A folder that may not be read is an error, where a glob would pass over it."""
        return [Path(parent, name) for parent, _, names in os.walk(folder, onerror=_refuse) for name in names]

    def is_empty(self, folder: Path) -> bool:
        return not (folder.exists() and any(folder.iterdir()))

    def exists(self, path: Path) -> bool:
        return path.exists()

    def fetch(self, files: Sequence[Path], *, afresh: bool = False) -> None:
        """Make the files that exist readable at their paths. With `afresh`, no earlier copy is trusted."""

    def keep_empty(self, files: Sequence[Path]) -> None:
        """Fetch empty files that have just been listed, which takes no download."""

    def drop_stale_copies(self, occasion: str) -> None:
        """Keep no copy of a file that has been rewritten. It is done once for each occasion."""

    def drop_stray_copies(self) -> None:
        """Drop the copies that no listing reaches: half a download, or those of a store that had another address."""

    def add(self, draft: Path, path: Path) -> None:
        """Give a draft its name. Raises FileExistsError if another writer has that name."""
        # Unlike a rename, a link never replaces what another writer has put there.
        os.link(draft, path)

    def replace(self, draft: Path, path: Path) -> None:
        draft.replace(path)

    def touch(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()

    def confirm(self, announcement: Path, record: Path) -> None:
        """Make the empty file `record`. The empty file `announcement` may go."""
        announcement.replace(record)

    def remove(self, path: Path) -> None:
        path.unlink(missing_ok=True)

    def remove_leftovers(self, folder: Path) -> None:
        """Remove whatever holds rows and is no file of a table, such as the draft of a writer that was killed."""
        for draft in folder.rglob("*.partial"):
            draft.unlink(missing_ok=True)

    def require_writable(self, root: Path, *, to_erase: bool = False) -> None:
        if root.exists() and not os.access(root, os.W_OK):
            raise PermissionError(13, "Permission denied", str(root))


DISK = Disk()


def _refuse(error: OSError) -> None:
    if not isinstance(error, FileNotFoundError):
        raise error


@contextmanager
def draft_of(path: Path) -> Iterator[Path]:
    """Yield a name beside `path` that no reader looks at, and remove that file afterwards."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f"{uuid.uuid4().hex}.partial")
    try:
        yield draft
    except Exception as error:
        if number := lack_of_room(error):
            raise OSError(number, os.strerror(number), str(path.parent)) from error
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def written(path: Path, write: Callable[[Path], object]) -> Iterator[Path]:
    """Yield a finished draft of `path` that is safe on the disk."""
    with draft_of(path) as draft:
        try:
            write(draft)
        except Exception as error:
            # This is all that polars says when the disk fills while it writes a file's footer.
            if "Invalid thrift: transport error" in str(error):
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path)) from error
            raise
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        yield draft


def overwrite(path: Path, content: bytes) -> None:
    """Replace a file so that, whatever happens meanwhile, it is as it was or has all of the new content."""
    with draft_of(path) as draft:
        draft.write_bytes(content)
        draft.replace(path)


def publish(path: Path, write: Callable[[Path], object], add: Callable[[Path, Path], object] = DISK.add) -> bool:
    """Write a file whole or not at all. Return False if it is there already."""
    with written(path, write) as draft:
        try:
            add(draft, path)
        except FileExistsError:
            return False
    return True
