"""Runs every part of `evalpipe monitor`, stores the result, and reads it back."""

from dataclasses import dataclass
from datetime import datetime

import orjson
import polars as pl

from evalpipe.identity import digest
from evalpipe.monitoring.results import MonitorResult
from evalpipe.monitoring.run import request_metrics
from evalpipe.results import as_json, from_json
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


@dataclass(frozen=True, slots=True)
class MonitorRun:
    monitored_at: datetime
    result: MonitorResult


def run(workspace: Workspace) -> MonitorResult:
    from evalpipe.monitoring.run import drift, goodhart, online

    state = _state(workspace)
    served = online.run(workspace)
    drift_result, drift_alarms = drift.run(workspace)
    goodhart_result, gaming_alarms = goodhart.run(workspace)
    alarms, warnings = [*served.alarms, *drift_alarms, *gaming_alarms], [*served.warnings, *goodhart_result.flags]
    fresh = MonitorResult(alarms, warnings, served.online, served.biases, drift_result, goodhart_result)
    # The round trip turns NumPy's numbers into Python's, so that a fresh result equals a stored one.
    result = from_json(MonitorResult, orjson.loads(orjson.dumps(as_json(fresh), option=orjson.OPT_SERIALIZE_NUMPY)))

    monitored_at = now()
    timed, metric_rows = {"monitored_at": monitored_at}, []
    for cell in result.online.cells:
        low, high = cell.interval or (None, None)
        metric_rows.append(as_json(cell) | {"stratum": cell.group, "low": low, "high": high} | timed)
    workspace.store.append(METRICS, metric_rows)
    drift.save(workspace, monitored_at, result.drift)
    goodhart.save(workspace, monitored_at, result.goodhart)
    row = timed | {"state": state, "alarms": len(alarms), "result": as_json(result)}
    workspace.store.append(TABLE, [row])
    return result


def has_unread(workspace: Workspace) -> bool:
    return bool(ingest.unread_files(workspace)) or request_metrics.unread(workspace)


def newest(workspace: Workspace, where: pl.Expr | bool = True) -> MonitorRun | None:
    """Return the last run, if there is one and its row meets the condition."""
    store = workspace.store
    return _last_of(store.read_files(TABLE, store.names(TABLE)[-1:], where))


def last_before(workspace: Workspace, moment: datetime) -> MonitorRun | None:
    return _last_of(workspace.store.read(TABLE, where=pl.col("monitored_at") < moment))


def _last_of(runs: pl.DataFrame) -> MonitorRun | None:
    rows = records(TABLE, runs.sort("monitored_at").tail(1))
    return MonitorRun(rows[0]["monitored_at"], from_json(MonitorResult, rows[0]["result"])) if rows else None


def stored(workspace: Workspace) -> MonitorResult | None:
    """Return the last result, if it is today's and nothing that it rests on has changed."""
    last_run = newest(workspace, pl.col("state") == _state(workspace))
    return last_run.result if last_run else None


def _state(workspace: Workspace) -> str:
    files = [file.name for table in _READS for file in workspace.store.names(table)]
    counts = workspace.config.monitor.gateway_counts
    gateway = [file_state(workspace, path) for path in matching_files(workspace, counts.path if counts else [])]
    return digest(workspace.config.model_dump_json(), files, gateway, now().date())
