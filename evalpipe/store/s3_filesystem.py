"""S3 as a read-only fsspec file system, through which DuckDB reads a Parquet log in a bucket."""

from datetime import UTC, datetime
from typing import Any

from fsspec import AbstractFileSystem
from fsspec.spec import AbstractBufferedFile

from evalpipe.store import s3


class S3FileSystem(AbstractFileSystem):  # type: ignore[misc]
    protocol = "s3"
    cachable = False

    def info(self, path: str, **_: Any) -> dict[str, Any]:
        name = self._strip_protocol(path)
        if (stamp := s3.service().stamp(name)) is None:
            raise FileNotFoundError(path)
        return {"name": name, "type": "file", "size": stamp.size, "modified_s": stamp.modified_s}

    def modified(self, path: str) -> datetime:
        return datetime.fromtimestamp(self.info(path)["modified_s"], UTC)

    def cat_file(self, path: str, start: int, end: int, **_: Any) -> bytes:
        return s3.service().read(self._strip_protocol(path), start, end)

    def _open(self, path: str, *_: Any, **__: Any) -> AbstractBufferedFile:
        # DuckDB asks for the ranges that it needs, so reading ahead would only fetch columns that it skips.
        return AbstractBufferedFile(self, path, cache_type="none")
