"""A store's files as objects under a prefix. They are read from local copies, which each listing holds to the bucket.

So polars and DuckDB see only local files, and a file is downloaded once. The bucket alone says what exists.
"""

import os
import shutil
import time
import uuid
import weakref
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache
from pathlib import Path

from filelock import FileLock, Timeout

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.store import s3
from evalpipe.store.disk import DISK, Disk, draft_of

_TEMPORARY = "fleeting-"
_PROBE = "probe"


def bucket_at(url: str, copies: Path, *, keep_copies: bool) -> "Bucket":
    """Open a bucket. Without `keep_copies`, its copies go when this process ends, or after a kill with the next one."""
    return _bucket(s3.service(), s3.name_in(url), copies, keep_copies)


@cache
def _bucket(service: s3.Service, prefix: str, copies: Path, keep_copies: bool) -> "Bucket":
    return Bucket(service, prefix, copies, keep_copies)


class Bucket(Disk):
    is_remote = True

    def __init__(self, service: s3.Service, prefix: str, copies: Path, keep_copies: bool) -> None:
        self._service, self._prefix, self._copies = service, prefix, copies
        copies.mkdir(parents=True, exist_ok=True)
        self._temporary = not keep_copies
        self.root = copies / (digest(service.endpoint, prefix) if keep_copies else f"{_TEMPORARY}{uuid.uuid4().hex}")
        _remove_abandoned(copies)
        if self._temporary:
            (lock := _lock_of(self.root)).acquire()
            weakref.finalize(self, _remove_temporary, self.root, lock)
        self._listed: dict[Path, s3.Stamp] = {}
        self._honours_conditions = False

    def address(self, path: Path) -> str:
        return f"s3://{self._name(path)}"

    def walk(self, folder: Path) -> list[Path]:
        # Taken first, so that a copy of what is added meanwhile does not look like one of something that has gone.
        copies = [copy for copy in DISK.walk(folder) if copy.suffix != ".partial"]
        names = self._service.listing(self._name(folder))
        listed = {self.root / name.removeprefix(f"{self._prefix}/"): stamp for name, stamp in names.items()}
        listed = {path: stamp for path, stamp in listed.items() if ".." not in path.relative_to(self.root).parts}
        self._listed.update(listed)
        for copy in copies:
            if _stamp(copy) != listed.get(copy):
                copy.unlink(missing_ok=True)
        return list(listed)

    def is_empty(self, folder: Path) -> bool:
        # Every store has its format at the top, so there is no need to list the tables.
        return not self._service.listing(self._name(folder), deep=False).keys() - {self._name(self.root / _PROBE)}

    def exists(self, path: Path) -> bool:
        return self._service.stamp(self._name(path)) is not None

    def fetch(self, files: Sequence[Path], *, afresh: bool = False) -> None:
        if wanted := [file for file in files if afresh or not self._is_current(file)]:
            with ThreadPoolExecutor(s3.CONNECTIONS) as pool:
                try:
                    list(pool.map(self._download, wanted, [afresh] * len(wanted)))
                finally:
                    pool.shutdown(cancel_futures=True)

    def keep_empty(self, files: Sequence[Path]) -> None:
        for file in files:
            DISK.touch(file)
            # Without the object's time, the next listing would drop it.
            with suppress(KeyError, FileNotFoundError):
                os.utime(file, (self._listed[file].modified_s,) * 2)

    def drop_stale_copies(self, occasion: str) -> None:
        done = self.root / ".checked"
        if self.root.exists() and not (done.exists() and done.read_bytes() == occasion.encode()):
            for folder in filter(Path.is_dir, list(self.root.iterdir())):
                self.walk(folder)
            done.write_text(occasion)

    def drop_stray_copies(self) -> None:
        DISK.remove_leftovers(self.root)
        _remove_abandoned(self._copies)
        for other in self._copies.glob("*/"):
            if other != self.root and not other.name.startswith(_TEMPORARY):
                shutil.rmtree(other)

    def add(self, draft: Path, path: Path) -> None:
        self._require_conditions()
        if not self._service.put_new(self._name(path), draft):
            raise FileExistsError(self.address(path))

    def replace(self, draft: Path, path: Path) -> None:
        name = self._name(path)
        before = self._service.stamp(name)
        self._service.put(name, draft)
        # Other machines know a stale copy by its stamp, which counts whole seconds.
        if self._service.stamp(name) == before:
            time.sleep(1.1)
            self._service.put(name, draft)
        path.unlink(missing_ok=True)
        self._listed.pop(path, None)

    def touch(self, path: Path) -> None:
        self._service.put(self._name(path), b"")

    def confirm(self, announcement: Path, record: Path) -> None:
        """The announcement stays, so that an ordinary run needs no right to delete."""
        self.touch(record)

    def remove(self, path: Path) -> None:
        self._service.delete(self._name(path))

    def remove_leftovers(self, folder: Path) -> None:
        super().remove_leftovers(folder)
        self._service.delete_versions(self._name(folder))

    def require_writable(self, root: Path, *, to_erase: bool = False) -> None:
        self._require_conditions()
        if to_erase:
            # A retention rule or a missing right must show now, and not when half of an erasure is done.
            trial = self._name(root / "digests" / _PROBE)
            self._service.put(name := f"{trial}/{uuid.uuid4().hex}", b"")
            self._service.delete_versions(trial, current_too=True)
            self._service.delete(name)

    def _require_conditions(self) -> None:
        """A server that ignores If-None-Match says nothing of it, and would let one writer replace another's file."""
        if self._honours_conditions:
            return
        if all(self._service.put_new(self._name(self.root / _PROBE), b"") for _ in range(2)):
            raise EvalpipeError(
                f"The storage behind {self.address(self.root)} ignores If-None-Match, so two writers could replace "
                "each other's files. Nothing was stored. Upgrade it, or use storage with conditional writes."
            )
        self._honours_conditions = True

    def _is_current(self, copy: Path) -> bool:
        """Nobody drops the stale ones among temporary copies, so the bucket is asked about those each time."""
        return not self._temporary and copy in self._listed and _stamp(copy) == self._listed[copy]

    def _download(self, path: Path, afresh: bool) -> None:
        name, stamp = self._name(path), _stamp(path)
        if afresh or stamp is None or stamp != self._service.stamp(name):
            try:
                with draft_of(path) as draft:
                    with draft.open("wb") as copy:
                        stamp = self._service.download(name, copy)
                    os.utime(draft, (stamp.modified_s, stamp.modified_s))
                    draft.replace(path)
            except FileNotFoundError:
                path.unlink(missing_ok=True)
                # A file that was listed must not drop out of a table unnoticed.
                if self._listed.pop(path, None):
                    raise
                return
        self._listed[path] = stamp

    def _name(self, path: Path) -> str:
        return "/".join([self._prefix, *path.relative_to(self.root).parts])


def _lock_of(temporary: Path) -> FileLock:
    """A process holds this lock from before its folder of temporary copies is made."""
    return FileLock(temporary.with_suffix(".lock"), thread_local=False)


def _remove_abandoned(copies: Path) -> None:
    for folder in {path.with_suffix("") for path in copies.glob(f"{_TEMPORARY}*")}:
        with suppress(Timeout):
            (lock := _lock_of(folder)).acquire(blocking=False)
            _remove_temporary(folder, lock)


def _remove_temporary(folder: Path, lock: FileLock) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    Path(lock.lock_file).unlink(missing_ok=True)
    lock.release()


def _stamp(copy: Path) -> s3.Stamp | None:
    with suppress(FileNotFoundError):
        status = copy.stat()
        return s3.Stamp(status.st_size, int(status.st_mtime))
    return None
