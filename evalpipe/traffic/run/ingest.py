"""Adds new log lines to `traffic`. Each request counts once, and a failed ingest leaves nothing behind."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import bound_key, key_digest
from evalpipe.progress import track
from evalpipe.store.bundled import select
from evalpipe.store.contracts import contract
from evalpipe.store.engine import Connection, connect, literal
from evalpipe.store.store import now, scan
from evalpipe.store.validation import enforce
from evalpipe.store.views import relation
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.attributes import kept_attributes
from evalpipe.traffic.extent import TrafficExtent
from evalpipe.traffic.files import file_state, find_files
from evalpipe.traffic.ingested import Ingested
from evalpipe.traffic.joining import AWAITED, Join
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.rows import place
from evalpipe.traffic.run.ids import logs_key, settle_ids

MOST_REJECTED = 0.05
_CLASH = "its id is that of a request with another input"
_PLACE = ("file", "line")


def unread_files(workspace: Workspace) -> list[Path]:
    """List the logs that are new or changed, or all of them if the columns that they are joined with have changed."""
    return _unread(workspace, _join_digest(workspace))


def log_files(workspace: Workspace) -> pl.DataFrame:
    return workspace.store.read("log_files", LogMapping.of(workspace).version)


def traffic_files(workspace: Workspace) -> list[Path]:
    """List the files that hold each request as it was first read. `traffic_relation` adds what arrived later."""
    return workspace.store.files("traffic", LogMapping.of(workspace).version)


def extent(workspace: Workspace) -> TrafficExtent:
    return TrafficExtent(LogMapping.of(workspace).version, len(traffic_files(workspace)))


def traffic_relation(workspace: Workspace) -> str:
    """Return SQL for `traffic`, with each request as it was last revised."""
    return _revised(traffic_files(workspace), _revision_files(workspace))


def scan_traffic(workspace: Workspace) -> pl.LazyFrame:
    """Scan the requests as they were first read. A project without logs has none."""
    return scan("traffic", traffic_files(workspace) if workspace.config.logs else [])


def stored(workspace: Workspace) -> Ingested:
    return Ingested(scan("traffic", traffic_files(workspace)).select(pl.len()).collect().item())


def run(workspace: Workspace) -> Ingested:
    join_digest = _join_digest(workspace)
    files = _unread(workspace, join_digest)
    if not files:
        return stored(workspace)
    from evalpipe.traffic.run.staging import stage_logs

    # Taken before reading, so that what a file gains meanwhile is read next time.
    states = [file_state(workspace, path) for path in files]
    key = logs_key(workspace)
    # Until the first joined file is here, any column that the logs lack might be one of its own.
    first_joined = join_digest != AWAITED and set(log_files(workspace)["join_digest"]) == {AWAITED}
    check_columns = first_joined or not traffic_files(workspace)
    with connect() as connection, track("Reading the logs"):
        notes = stage_logs(connection, workspace, files, key, check_columns=check_columns)
        [(needs_key,)] = connection.execute("select bool_or(needs_key) from log_lines").fetchall()
        if needs_key:
            bound_key(workspace)
        settle_ids(workspace)
        while (result := _save_requests(connection, workspace)) is None:
            pass
        while (revised := _save_revisions(connection, workspace)) is None:
            pass
        rejections = connection.sql("from faults").to_arrow_table().to_pylist()
    store, version, ingested_at = workspace.store, LogMapping.of(workspace).version, now()
    store.append("rejections", [row | {"ingested_at": ingested_at} for row in rejections], version)
    read = {
        "ingested_at": ingested_at,
        "key_digest": key_digest(key) if needs_key else None,
        "join_digest": join_digest,
    }
    rows = [{"file": file, "size_bytes": size, "modified_ns": modified} | read for file, size, modified in states]
    store.append("log_files", rows, version)
    return replace(result, duplicates=result.duplicates - revised, revised=revised, notes=tuple(notes[:5]))


def _join_digest(workspace: Workspace) -> str | None:
    join = Join.of(workspace)
    return join.state() if join else None


def _unread(workspace: Workspace, join_digest: str | None) -> list[Path]:
    read = set(log_files(workspace).select("file", "size_bytes", "modified_ns", "join_digest").iter_rows())
    files = find_files(workspace, LogMapping.of(workspace).logs.path)
    return [path for path in files if (*file_state(workspace, path), join_digest) not in read]


def _revision_files(workspace: Workspace) -> list[Path]:
    return workspace.store.files("traffic_revisions", LogMapping.of(workspace).version)


def _revised(files: Sequence[Path], revisions: Sequence[Path]) -> str:
    if not revisions:
        return relation("traffic", files)
    latest = select("traffic").replace("stored.traffic_revisions", f"({relation('traffic_revisions', revisions)})")
    return f"from ({latest.replace('stored.traffic', '(' + relation('traffic', files) + ')')})"


def _save_requests(connection: Connection, workspace: Workspace) -> Ingested | None:
    """Store the new requests. Return None if another ingest got in first, as fewer of them are then new."""
    before = traffic_files(workspace)
    connection.execute(f"create or replace temp view traffic as {_revised(before, _revision_files(workspace))}")
    line_fates = erasures.not_forgotten(workspace, connection, select("line_fates"))
    connection.execute(f"create or replace temp view line_fates as {line_fates}")
    fates = dict(connection.execute("select fate, count(*) from line_fates group by fate").fetchall())
    clashes = (
        f"union all select distinct file, line, '{_CLASH}' from line_fates where fate = 'clash'"
        if "clash" in fates
        else ""
    )
    faults = f"select file, line, fault as reason from log_lines where fault is not null {clashes}"
    connection.execute(f"create or replace temp table faults as from ({faults}) order by file, line")
    [(rejected, known)] = connection.execute("select (select count(*) from faults), count(*) from traffic").fetchall()
    first = connection.execute("from faults limit 5").fetchall()
    examples = tuple(f"{place(file, line)}: {reason}" for file, line, reason in first)
    new, duplicates = fates.get("new", 0), fates.get("duplicate", 0)
    [(lines,)] = connection.execute("select count(*) from log_lines").fetchall()
    if rejected > MOST_REJECTED * lines:
        raise _too_many_rejected(workspace, rejected, lines, examples)
    if not known + new:
        raise EvalpipeError("The logs hold no request. Check logs.path, and logs.where if it is set.")
    if new and not add_part(
        connection, workspace, "traffic", len(before) + 1, _kept(connection, workspace, "fate = 'new'")
    ):
        return None
    return Ingested(known + new, new, duplicates, rejected, rejections=examples)


def _save_revisions(connection: Connection, workspace: Workspace) -> int | None:
    """Store the known requests that have changed, and count them. Return None if another ingest got in first."""
    may_change = "select 1 from log_lines where (joined or trace_parts is not null) and exists (from traffic) limit 1"
    if not connection.execute(may_change).fetchall():
        return 0
    number = len(before := _revision_files(workspace)) + 1
    connection.execute(f"create or replace temp view traffic as {_revised(traffic_files(workspace), before)}")
    facts = ", ".join(
        f'"{column.name}"::{column.type}' for column in contract("traffic").columns if column.name not in _PLACE
    )
    connection.execute(f"""
        create or replace temp table revisions as
        select *, {number}::bigint as revision from ({_kept(connection, workspace, "revisable")})
        where hash({facts}) not in (select hash({facts}) from traffic)
    """)
    [(count,)] = connection.execute("select count(*) from revisions").fetchall()
    return (
        count if not count or add_part(connection, workspace, "traffic_revisions", number, "from revisions") else None
    )


def _kept(connection: Connection, workspace: Workspace, condition: str) -> str:
    attributes, system = kept_attributes(connection, workspace)
    return f"select *, {attributes} as attributes, {system} as system from line_fates where {condition}"


def add_part(connection: Connection, workspace: Workspace, table: str, number: int, rows: str, *folders: str) -> bool:
    """Write a table's next numbered file. Return False if another writer took that number first."""
    columns = ", ".join(f'"{column.name}"' for column in contract(table).columns)

    def write(draft: Path) -> None:
        connection.execute(f"copy (select {columns} from ({rows})) to {literal(str(draft))} (format parquet)")
        enforce(table, pl.scan_parquet(draft, glob=False))

    return workspace.store.create_with(table, f"{number:08}", write, LogMapping.of(workspace).version, *folders)


def _too_many_rejected(workspace: Workspace, rejected: int, lines: int, examples: Sequence[str]) -> EvalpipeError:
    listed = "".join(f"\n  {example}" for example in examples)
    if LogMapping.of(workspace).logs.format != "table" and "has no input" in listed:
        listed += (
            "\nA trace has no input if its messages were redacted or not captured, or are in a log that is not here."
        )
    return EvalpipeError(
        f"{rejected:,} of {lines:,} log lines were rejected, which is over {MOST_REJECTED:.0%}, so nothing was "
        f"ingested.{listed}\nMend those lines, correct logs.fields, or leave such rows out with logs.where."
    )
