"""New log lines into `traffic`. Each request counts once, and a failed ingest leaves nothing behind."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.key import key_digest, project_key
from evalpipe.progress import track
from evalpipe.store.bundled import select
from evalpipe.store.contracts import contract, enforce
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.store import Store, now
from evalpipe.store.views import relation
from evalpipe.traffic.attributes import kept_attributes
from evalpipe.traffic.files import find_files, shown
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.rows import place
from evalpipe.traffic.staging import stage_logs

MOST_REJECTED = 0.05
_CLASH = "its id is that of a request with another input"
_ROWS_PER_VALIDATION = 500_000


@dataclass(frozen=True)
class Ingested:
    requests: int
    """In the store, with the new ones."""
    new: int = 0
    duplicates: int = 0
    rejected: int = 0
    examples: tuple[str, ...] = ()
    """The first rejected lines, each with its place and reason."""


def summary(result: Ingested) -> dict[str, Any]:
    """What `ingest --json` prints."""
    counts = {name: getattr(result, name) for name in ("requests", "new", "duplicates", "rejected")}
    return counts | ({"rejections": result.examples} if result.examples else {})


def unread_files(project: Project) -> list[Path]:
    mapping = LogMapping.of(project)
    read = {(row["file"], row["size_bytes"], row["modified_ns"]) for row in log_files(project).to_dicts()}
    return [path for path in find_files(project, mapping.logs.path) if file_state(project, path) not in read]


def log_files(project: Project) -> pl.DataFrame:
    return Store.of(project).read("log_files", LogMapping.of(project).version)


def file_state(project: Project, path: Path) -> tuple[str, int, int]:
    status = path.stat()
    return shown(project, path), status.st_size, status.st_mtime_ns


def traffic_files(project: Project) -> list[Path]:
    return Store.of(project).files("traffic", LogMapping.of(project).version)


def stored(project: Project) -> Ingested:
    files = traffic_files(project)
    return Ingested(pl.scan_parquet(files, glob=False).select(pl.len()).collect().item() if files else 0)


def run(project: Project) -> Ingested:
    files = unread_files(project)
    if not files:
        return stored(project)
    # Taken before reading, so that what a file gains meanwhile is read next time.
    states = [file_state(project, path) for path in files]
    key = project_key(project, log_files(project)["key_digest"].drop_nulls().first())  # type: ignore[arg-type]
    with connect() as connection, track("Reading the logs"):
        stage_logs(connection, project, files, key, check_columns=not traffic_files(project))
        while (saved := _save_requests(connection, project)) is None:
            pass
        [(has_sessions,)] = connection.execute("select bool_or(has_session) from log_lines").fetchall()
    result, rejections = saved
    store, version, ingested_at = Store.of(project), LogMapping.of(project).version, now()
    store.append("rejections", [row | {"ingested_at": ingested_at} for row in rejections], version)
    read = {"ingested_at": ingested_at, "key_digest": key_digest(key) if has_sessions else None}
    rows = [{"file": file, "size_bytes": size, "modified_ns": modified} | read for file, size, modified in states]
    store.append("log_files", rows, version)
    return result


def _save_requests(connection: Connection, project: Project) -> tuple[Ingested, list[dict[str, Any]]] | None:
    """None if another ingest got in first, in which case fewer of the staged requests are new."""
    before = traffic_files(project)
    connection.execute(f"create or replace temp view traffic as {relation('traffic', before)}")
    connection.execute(f"create or replace temp view line_fates as {select('line_fates')}")
    fates = dict(connection.execute("select fate, count(*) from line_fates group by fate").fetchall())
    clashes = (
        f"union all select file, line, '{_CLASH}' from line_fates where fate = 'clash'" if "clash" in fates else ""
    )
    faults = f"select file, line, fault as reason from log_lines where fault is not null {clashes}"
    connection.execute(f"create or replace temp table faults as from ({faults}) order by file, line")
    [(rejected, known)] = connection.execute("select (select count(*) from faults), count(*) from traffic").fetchall()
    first = connection.execute("from faults limit 5").fetchall()
    examples = tuple(f"{place(file, line)}: {reason}" for file, line, reason in first)
    new, duplicates = fates.get("new", 0), fates.get("duplicate", 0)
    if rejected > MOST_REJECTED * (new + duplicates + rejected):
        raise _too_many_rejected(rejected, new + duplicates + rejected, examples)
    if not known + new:
        raise EvalpipeError("The logs hold no request. Check logs.path, and logs.where if it is set.")
    if new:
        attributes, system = kept_attributes(connection, project)
        columns = ", ".join(f'"{column.name}"' for column in contract("traffic").columns)
        requests = f"select *, {attributes} as attributes, {system} as system from line_fates where fate = 'new'"

        def write(draft: Path) -> None:
            connection.execute(f"copy (select {columns} from ({requests})) to {literal(str(draft))} (format parquet)")
            enforce("traffic", _slices(draft, new))

        # Parts are numbered, so that of two ingests that started from the same traffic only one gets to add to it.
        if not Store.of(project).create_with("traffic", f"{len(before) + 1:08}", write, LogMapping.of(project).version):
            return None
    rejections = connection.sql("from faults").to_arrow_table().to_pylist()
    return Ingested(known + new, new, duplicates, rejected, examples), rejections


def _slices(file: Path, rows: int) -> Iterator[pl.DataFrame]:
    for start in range(0, rows, _ROWS_PER_VALIDATION):
        yield pl.scan_parquet(file, glob=False).slice(start, _ROWS_PER_VALIDATION).collect()


def _too_many_rejected(rejected: int, lines: int, examples: Sequence[str]) -> EvalpipeError:
    listed = "".join(f"\n  {example}" for example in examples)
    return EvalpipeError(
        f"{rejected:,} of {lines:,} log lines were rejected, which is over {MOST_REJECTED:.0%}, so nothing was "
        f"ingested.{listed}\nMend those lines, correct logs.fields, or leave such rows out with logs.where."
    )
