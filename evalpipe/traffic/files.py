"""Finds the files that a path in evalpipe.yaml names, and tells what kind each is."""

import glob
import gzip
import io
import math
import os
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import TYPE_CHECKING, Literal, TypeGuard, TypeVar, cast

from evalpipe.config.base import expand
from evalpipe.config.project import CONFIG_FILE, Project
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest, file_digest

if TYPE_CHECKING:
    from evalpipe.traffic.objects import Object

MOST_ROW_BYTES = 32 << 20
BATCH_BYTES = 32 << 20
TOO_LONG = f"it is over {MOST_ROW_BYTES >> 20} MB"
NOT_UTF8 = "it is not UTF-8 text"
GZIP_CUT = "the gzip file is cut short here"

_Part = TypeVar("_Part")
Kind = Literal["lines", "json", "csv", "xlsx", "parquet"]
_KINDS: dict[str, Kind] = {
    ".jsonl": "lines",
    ".ndjson": "lines",
    ".log": "lines",
    ".json": "json",
    ".csv": "csv",
    ".tsv": "csv",
    ".xlsx": "xlsx",
    ".parquet": "parquet",
}


def matching_files(project: Project, patterns: Sequence[str], *, mirrors: bool = False) -> list[Path]:
    """List every file that matches, once, in order of name. A folder stands for the tables in it.

    A mirror's logs were never served, so they are given only when they are asked for, and then alone.
    """
    local, objects = set[Path](), set[Path]()
    for pattern in patterns:
        if url := project.url(pattern):
            from evalpipe.traffic.objects import objects_matching

            listed, is_folder = objects_matching(url)
            objects.update(filter(_is_table, listed) if is_folder else listed)
        elif (plain := project.path(pattern)).is_dir():
            local.update(filter(_is_table, plain.rglob("*")))
        elif plain.exists():
            local.add(plain)
        else:
            wanted = str(Path(expand(pattern, f'The path "{pattern}"')).expanduser())
            local.update(project.root / name for name in glob.glob(wanted, root_dir=project.root, recursive=True))  # noqa: PTH207
    files = objects | {Path(os.path.normpath(path)) for path in local if path.is_file()}
    files = {path for path in files if (".mirror.jsonl" in path.name) == mirrors}
    # Excel keeps ~$name.xlsx beside a workbook that is open.
    return sorted(path for path in files if not path.name.startswith("~$"))


def find_files(project: Project, patterns: Sequence[str]) -> list[Path]:
    """List the matching files, and raise if any pattern matches nothing."""
    matched: set[Path] = set()
    for pattern in patterns:
        files = matching_files(project, [pattern])
        if not files:
            raise EvalpipeError(f'No file matches "{pattern}". Paths are relative to the folder of {CONFIG_FILE}.')
        matched.update(files)
    return sorted(matched)


def are_here(project: Project, patterns: Sequence[str]) -> bool:
    """Tell whether each pattern matches a file that this user may see, for work that can do without the files."""
    with suppress(PermissionError):
        return all(matching_files(project, [pattern]) for pattern in patterns)
    return False


def shown(project: Project, path: Path) -> str:
    """Return the name by which a file goes in messages and in the store."""
    return path.as_uri() if is_object(path) else Path(os.path.relpath(path, project.root)).as_posix()


def file_shown_as(project: Project, name: str) -> Path | None:
    """Return the file that `shown` gave this name, or None if it is gone."""
    if "://" in name:
        from evalpipe.traffic.objects import object_at

        return object_at(name)
    return path if (path := project.root / name).is_file() else None


def is_object(path: Path) -> TypeGuard["Object"]:
    """Tell whether the file is in a bucket. Such a path supports only its name, `stat` and `open`."""
    return path.parts[:1] == ("s3:",)


def kind_of(path: Path) -> Kind:
    if kind := _kind(path):
        return kind
    raise EvalpipeError(
        f"{path.name} does not say what it holds. Name it .jsonl, .json, .csv, .tsv, .xlsx or .parquet, "
        "with .gz if gzipped."
    )


def holds_json(path: Path) -> bool:
    return kind_of(path) in ("lines", "json")


def content_digest(project: Project, path: Path) -> str:
    """Return a digest that changes with the file, and is the same on every machine. Nothing is downloaded for it."""
    return digest(file_state(project, path)) if is_object(path) else file_digest(path)


def file_state(project: Project, path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return shown(project, path), status.st_size, status.st_mtime_ns


@contextmanager
def opened(name: str, path: Path) -> Iterator[BufferedIOBase]:
    """Open a file's bytes. Reading raises EOFError where a gzip file is cut short, and what came before is sound."""
    is_gzipped = path.suffix.lower() == ".gz"
    try:
        with path.open("rb", 1 << 20) as raw, gzip.open(raw) if is_gzipped else nullcontext(raw) as file:
            yield cast(BufferedIOBase, file)
    except (EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise EvalpipeError(f"{name} is not a whole gzip file ({error}). Copy it again, or move it away.") from None


def _is_table(path: Path) -> bool:
    return bool(_kind(path)) and not path.name.startswith(".")


def _kind(path: Path) -> Kind | None:
    # A rotated log keeps its kind before the number: app.jsonl.1.gz
    return next((_KINDS[suffix.lower()] for suffix in reversed(path.suffixes) if suffix.lower() in _KINDS), None)


def in_batches(
    parts: Iterable[_Part], size_of: Callable[[_Part], int], most_size: int, most_parts: float = math.inf
) -> Iterator[list[_Part]]:
    """Gather parts into batches, at least one. Where a gzip file is cut short, all that came before is given first."""
    batch: list[_Part] = []
    size = 0
    try:
        for part in parts:
            if size >= most_size or len(batch) >= most_parts:
                yield batch
                batch, size = [], 0
            batch.append(part)
            size += size_of(part)
    except EOFError:
        yield batch
        raise
    yield batch


def text_lines(name: str, file: Path) -> Iterator[str]:
    """Yield any file's text in pieces, to be searched. A Parquet file gives a piece for each row."""
    if file.suffix == ".parquet":
        import pyarrow.parquet as pq

        with file.open("rb") as raw:
            for batch in pq.ParquetFile(raw).iter_batches(1024):
                yield from map(str, batch.to_pylist())
    else:
        with opened(name, file) as content:
            yield from io.TextIOWrapper(content, "utf-8", "replace")  # type: ignore[type-var]
