"""Finds the days for whose requests `logs.join` has changed, so that only those days' logs are read again.

Days, and not the files that `traffic` names, lead back to the logs: a log may have been renamed since its ingest.
"""

from collections.abc import Collection, Mapping

from evalpipe.identity import digest
from evalpipe.store.engine import Connection, connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.joining import Join
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.ids import define_stored_id, logs_key

Days = list[int]
"""A first and a last day, or none."""

_DAY = 'floor(coalesce(epoch("timestamp"), 0) / 86400)::int'


def joined_by_day(workspace: Workspace, join: Join, names: Collection[str]) -> dict[str, str]:
    """Return for each day a keyed digest of what these joined columns hold for its requests."""
    key = logs_key(workspace)
    with connect() as connection:
        spellings = repr(join.load(connection, sorted(names)))
        define_stored_id(connection, workspace, key)
        days = connection.execute(f"""
            select {_DAY}, bit_xor(said)
            from (select stored_id(_joined_id) as request_id, md5_number(to_json(joined)::varchar) as said from joined)
            inner join ({ingest.traffic_relation(workspace)}) using (request_id)
            group by 1
        """).fetchall()
    return {str(day): digest(key.hex(), spellings, str(said)) for day, said in days}


def changed_days(before: Mapping[str, str], after: Mapping[str, str]) -> set[int]:
    return {int(day) for day, _ in before.items() ^ after.items()}


def days_by_log(connection: Connection) -> dict[str, Days]:
    """Return the first and the last day of each log that was staged."""
    rows = connection.execute(f"select file, min({_DAY}), max({_DAY}) from log_lines where fault is null group by 1")
    return {file: days for file, *days in rows.fetchall()}


def holds_any(span: Days, days: Collection[int]) -> bool:
    return bool(span) and any(span[0] <= day <= span[1] for day in days)
