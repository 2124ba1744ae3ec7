"""One look at what is being served. Each part adds its own key to the result, and its alarms to one list."""

from dataclasses import asdict
from typing import Any

import orjson
import polars as pl

from evalpipe.config.project import Project
from evalpipe.identity import digest
from evalpipe.monitoring.alarms import Alarm
from evalpipe.steps import ingest
from evalpipe.store.store import Store, now, records

TABLE = "monitor_runs"
_READS = ("traffic", "traffic_revisions", "erasures", "task_sets", "decisions")
"""A new file in one of these tables can change the result."""


def run(project: Project) -> dict[str, Any]:
    """The result is what `monitor --json` prints."""
    state = _state(project)
    alarms: list[Alarm] = []
    warnings: list[Alarm] = []
    parts: dict[str, Any] = {}
    found = {"alarms": list(map(asdict, alarms)), "warnings": list(map(asdict, warnings)), **parts}
    # A fresh result is to equal a stored one.
    result: dict[str, Any] = orjson.loads(orjson.dumps(found, option=orjson.OPT_SERIALIZE_NUMPY))
    Store.of(project).append(TABLE, [{"monitored_at": now(), "state": state, "alarms": len(alarms), "result": result}])
    return result


def has_unread(project: Project) -> bool:
    return bool(ingest.unread_files(project))


def newest(project: Project, where: pl.Expr | bool = True) -> dict[str, Any] | None:
    """The last run's row."""
    store = Store.of(project)
    return next(iter(records(TABLE, store.read_files(TABLE, store.files(TABLE)[-1:], where))), None)


def stored(project: Project) -> dict[str, Any] | None:
    """The last result, if it is today's and nothing that it rests on has changed."""
    row = newest(project, pl.col("state") == _state(project))
    return row and row["result"]


def _state(project: Project) -> str:
    files = [file.name for table in _READS for file in Store.of(project).files(table)]
    return digest(project.config.model_dump_json(), files, now().date())
