"""Presents logs in a bucket as paths that can be measured and opened. They are streamed, and never put on the disk."""

import errno
import io
import os
import re
import stat
from fnmatch import fnmatchcase
from pathlib import PosixPath
from typing import IO, Any, Self

from evalpipe.store import s3
from evalpipe.store.engine import Connection

_WILD = re.compile(r"[*?[]")
_FIRST_READ, _LONGEST_READ = 256 << 10, 16 << 20


class Object(PosixPath):
    """A file in a bucket. It has the size and time that it was listed with, which are the same on every machine."""

    _object: str
    _stamp: s3.Stamp

    @classmethod
    def named(cls, name: str, stamp: s3.Stamp) -> Self:
        path = cls(f"s3://{name}")
        path._object, path._stamp = name, stamp
        return path

    def as_uri(self) -> str:
        return f"s3://{self._object}"

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        size, modified = self._stamp.size, self._stamp.modified_s
        return os.stat_result((stat.S_IFREG, 0, 0, 1, 0, 0, size, *[modified] * 3), {"st_mtime_ns": modified * 10**9})

    def open(self, *_: Any, **__: Any) -> IO[bytes]:  # type: ignore[override]
        return io.BufferedReader(_Reader(self._object), _FIRST_READ)

    def shown_to(self, connection: Connection) -> None:
        """Let DuckDB read it by its address, with no extension."""
        from evalpipe.store.s3_filesystem import S3FileSystem

        if not connection.filesystem_is_registered("s3"):
            connection.register_filesystem(S3FileSystem())


def object_at(url: str) -> Object | None:
    stamp = s3.service().stamp(name := s3.name_in(url))
    return Object.named(name, stamp) if stamp else None


def objects_matching(url: str) -> tuple[list[Object], bool]:
    """Return the objects that match, and whether the address is a folder's, which matches all that is in it."""
    name, service = s3.name_in(url), s3.service()
    parts = name.split("/")
    plain = next((at for at, part in enumerate(parts) if at and _WILD.search(part)), None)
    if plain is None:
        if parts[1:] and (exact := object_at(url)):
            return [exact], False
        return [Object.named(*entry) for entry in service.listing(name).items()], True
    listed = service.listing("/".join(parts[:plain]), deep=len(parts) > plain + 1 or "**" in parts)
    return [Object.named(key, stamp) for key, stamp in listed.items() if _fits(key.split("/"), parts)], False


def _fits(parts: list[str], pattern: list[str]) -> bool:
    """Tell whether a name's parts match a pattern's, as a glob does on a disk.

    >>> _fits(["a", "b", "c.csv"], ["**", "*.csv"]), _fits(["a", "c.csv"], ["*.csv"]), _fits([".c.csv"], ["*.csv"])
    (True, False, False)
    """
    if not (parts and pattern):
        return not parts and pattern in ([], ["**"])
    is_hidden = parts[0].startswith(".") and not pattern[0].startswith(".")
    if pattern[0] == "**":
        return _fits(parts, pattern[1:]) or (not is_hidden and _fits(parts[1:], pattern))
    return not is_hidden and fnmatchcase(parts[0], pattern[0]) and _fits(parts[1:], pattern[1:])


class _Reader(io.RawIOBase):
    """Reads an object in ever longer ranges, so that a header is cheap and a long file takes few requests."""

    def __init__(self, name: str) -> None:
        self._name, self._service = name, s3.service()
        if (stamp := self._service.stamp(name)) is None:
            raise FileNotFoundError(errno.ENOENT, "there is no such object", f"s3://{name}")
        self._size, self._at, self._held_from, self._held = stamp.size, 0, 0, b""

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        self._at = offset + (0, self._at, self._size)[whence]
        return self._at

    def readinto(self, buffer: Any) -> int:
        if self._at < self._size and not 0 <= self._at - self._held_from < len(self._held):
            length = min(max(_FIRST_READ, 4 * len(self._held)), _LONGEST_READ, self._size - self._at)
            self._held_from, self._held = self._at, self._service.read(self._name, self._at, self._at + length)
        part = memoryview(self._held)[self._at - self._held_from :][: len(buffer)] if self._at < self._size else b""
        buffer[: len(part)] = part
        self._at += len(part)
        return len(part)
