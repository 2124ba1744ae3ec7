"""One look at what is being served. Each part adds its own key to the result, and its alarms to one list."""

from dataclasses import asdict
from typing import Any

import orjson
import polars as pl

from evalpipe.identity import digest
from evalpipe.monitoring.run import request_metrics
from evalpipe.store.store import now, records
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_state, matching_files
from evalpipe.traffic.run import ingest

TABLE = "monitor_runs"
METRICS = "online_metrics"
_READS = (
    "traffic",
    "traffic_revisions",
    "metric_readings",
    "erasures",
    "task_sets",
    "decisions",
    "retirements",
    "scores",
)
"""A new file in one of these tables can change the result."""


def run(workspace: Workspace) -> dict[str, Any]:
    """The result is what `monitor --json` prints."""
    from evalpipe.monitoring.run import drift, goodhart, online

    state = _state(workspace)
    served = online.run(workspace)
    alarms, warnings, parts = served.alarms, served.warnings, served.parts
    parts["drift"], drifted = drift.run(workspace)
    parts["goodhart"], gamed, flags = goodhart.run(workspace)
    alarms, warnings = [*alarms, *drifted, *gamed], [*warnings, *flags]
    found = {"alarms": list(map(asdict, alarms)), "warnings": list(map(asdict, warnings)), **parts}
    # A fresh result is to equal a stored one.
    result: dict[str, Any] = orjson.loads(orjson.dumps(found, option=orjson.OPT_SERIALIZE_NUMPY))
    store, when = workspace.store, {"monitored_at": now()}
    store.append(METRICS, [_metric_row(cell) | when for cell in result["online"]["cells"]])
    drift.save(workspace, when["monitored_at"], parts["drift"])
    goodhart.save(workspace, when["monitored_at"], parts["goodhart"])
    store.append(TABLE, [when | {"state": state, "alarms": len(alarms), "result": result}])
    return result


def has_unread(workspace: Workspace) -> bool:
    return bool(ingest.unread_files(workspace)) or request_metrics.unread(workspace)


def newest(workspace: Workspace, where: pl.Expr | bool = True) -> dict[str, Any] | None:
    """The last run's row."""
    store = workspace.store
    return next(iter(records(TABLE, store.read_files(TABLE, store.names(TABLE)[-1:], where))), None)


def stored(workspace: Workspace) -> dict[str, Any] | None:
    """The last result, if it is today's and nothing that it rests on has changed."""
    row = newest(workspace, pl.col("state") == _state(workspace))
    return row and row["result"]


def _metric_row(cell: dict[str, Any]) -> dict[str, Any]:
    low, high = cell["interval"] or (None, None)
    return cell | {"stratum": cell["group"], "low": low, "high": high}


def _state(workspace: Workspace) -> str:
    files = [file.name for table in _READS for file in workspace.store.names(table)]
    counts = workspace.config.monitor.gateway_counts
    gateway = [file_state(workspace, path) for path in matching_files(workspace, counts.path if counts else [])]
    return digest(workspace.config.model_dump_json(), files, gateway, now().date())
