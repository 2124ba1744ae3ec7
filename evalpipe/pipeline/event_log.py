"""Dagster's event log in one SQLite file, with its connections kept open.

The stock log makes a database for each run, and connects, compiles its SQL and syncs to disk several times for each
event. With it a small gate takes nearly three times the CPU, and a run with a hundred asset checks nearly four.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg
import sqlalchemy

# Dagster documents its storage classes under this path, and exports them nowhere else.
from dagster._core.storage.event_log import ConsolidatedSqliteEventLogStorage, SqlPollingEventWatcher

_BUSY_TIMEOUT_S = 30
_EventCallback = Callable[[dg.EventLogEntry, str], None]


class KeptOpenEventLog(ConsolidatedSqliteEventLogStorage):
    def __init__(self, base_dir: str, inst_data: Any = None) -> None:
        Path(base_dir).mkdir(parents=True, exist_ok=True)
        self._engine = sqlalchemy.create_engine(
            sqlalchemy.URL.create("sqlite", database=f"{base_dir}/event_log.db"),
            connect_args={"timeout": _BUSY_TIMEOUT_S},
            max_overflow=-1,
        )
        # With a write-ahead log, a power cut can then lose the last events but never damage the file.
        sqlalchemy.event.listen(self._engine, "connect", lambda raw, _: raw.execute("pragma synchronous = normal"))
        # The stock class watches the file, which does not change while events go to the write-ahead log.
        self._watcher = SqlPollingEventWatcher(self)
        super().__init__(base_dir, inst_data)
        self._finish_creating()

    def _finish_creating(self) -> None:
        """The stock class takes a file that exists for a whole database, though its maker may have been killed."""
        with self._connect() as connection:
            if connection.exec_driver_sql("pragma user_version").scalar():
                return
        self._init_db()  # type: ignore[no-untyped-call]
        with self._connect() as connection:
            connection.exec_driver_sql("pragma user_version = 1")

    @contextmanager
    def _connect(self) -> Iterator[sqlalchemy.Connection]:
        with self._engine.begin() as connection:
            yield connection

    def has_table(self, table_name: str) -> bool:
        with self._connect() as connection:
            return self._engine.dialect.has_table(connection, table_name)

    def watch(self, run_id: str, cursor: str | None, callback: _EventCallback) -> None:
        self._watcher.watch_run(run_id, cursor, callback)

    def end_watch(self, run_id: str, handler: _EventCallback) -> None:
        self._watcher.unwatch_run(run_id, handler)

    def dispose(self) -> None:
        self._watcher.close()
        self._engine.dispose()
