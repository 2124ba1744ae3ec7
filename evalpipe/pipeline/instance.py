"""The project's Dagster instance, which commands and the UI share. It can be deleted at any time.

It lies in .evalpipe/, or with `services` in the team's PostgreSQL.
"""

import os
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec
from typing import Any

import dagster as dg
import sqlalchemy
import yaml
from filelock import FileLock

from evalpipe.calls.team_redis import redis_of
from evalpipe.config.services import NEEDS_THE_EXTRA, Services
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.event_log import KeptOpenEventLog
from evalpipe.pipeline.liveness import end_dead_runs, home_of
from evalpipe.pipeline.services import locks
from evalpipe.store.disk import overwrite
from evalpipe.store.workspace import Workspace

PROJECT_VARIABLE = "EVALPIPE_PROJECT"
LOCATION = "evalpipe"
LOCATION_MODULE = "evalpipe.pipeline.location"
SHOWN_UNDER = {".dagster/repository": f"__repository__@{LOCATION}", "dagster/code_location": LOCATION}
"""The tags that put a command's run under its job in the UI."""
# Dagster copies its settings into messages and shows them in the UI, so they only name these.
_POSTGRES_VARIABLE = "EVALPIPE_DAGSTER_STORAGE"
_REDIS_VARIABLE = "EVALPIPE_DAGSTER_BROKER"
_SETTINGS = {
    "telemetry": {"enabled": False},
    "nux": {"enabled": False},
    # evalpipe's own messages are kept. What the users' code prints may hold anything, so it is not.
    "python_logs": {"python_log_level": "INFO"},
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"},
    # Trials share outputs, which runs side by side would each pay to have judged.
    "concurrency": {"runs": {"tag_concurrency_limits": [{"key": "dagster/backfill", "limit": 1}]}},
}
_CODE_LOCATIONS = {"load_from": [{"python_module": {"module_name": LOCATION_MODULE, "location_name": LOCATION}}]}


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    """Open the instance, making it if need be, and fail the runs whose process has died."""
    with _files_explained(workspace):
        # Two processes that create its databases at once would race.
        with FileLock(workspace.local / "dagster.lock"):
            instance = _open_shared(workspace, workspace.services) if workspace.services else _open_local(workspace)
        end_dead_runs(instance, workspace)
    return instance


@contextmanager
def outages_explained(workspace: Workspace) -> Iterator[None]:
    """If a service or a file has failed, replace the error from Dagster or Celery by one that names it."""
    try:
        with _files_explained(workspace):
            yield
    except Exception as error:
        if workspace.services and not isinstance(error, EvalpipeError):
            _require_reachable(workspace.services)
        raise


@contextmanager
def _files_explained(workspace: Workspace) -> Iterator[None]:
    try:
        yield
    except (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError) as error:
        if workspace.services:
            raise
        raise EvalpipeError(
            f"Dagster's files in {home_of(workspace)} cannot be used: {getattr(error, 'orig', error)}. If the disk is "
            "not full, delete that folder: it holds only the history of runs that the UI shows."
        ) from None


def _open_local(workspace: Workspace) -> dg.DagsterInstance:
    event_log = {
        "module": KeptOpenEventLog.__module__,
        "class": KeptOpenEventLog.__name__,
        "config": {"base_dir": str(home_of(workspace) / "history")},
    }
    return _open_with(workspace, {"event_log_storage": event_log})


def _open_shared(workspace: Workspace, services: Services) -> dg.DagsterInstance:
    _require_reachable(services)
    # dagster-postgres brings psycopg2, which is no longer SQLAlchemy's default.
    os.environ[_POSTGRES_VARIABLE] = "postgresql+psycopg2://" + services.url("postgres").partition("://")[2]
    settings: dict[str, Any] = {
        "storage": {"postgres": {"postgres_url": {"env": _POSTGRES_VARIABLE}}},
        # Only a run that `end_dead_runs` has tagged for it is tried again.
        "run_retries": {"enabled": True, "max_retries": 0},
    }
    if services.redis:
        os.environ[_REDIS_VARIABLE] = services.url("redis")
        settings["run_launcher"] = {
            "module": "evalpipe.pipeline.workers.launcher",
            "class": "WorkerLauncher",
            "config": {"broker": {"env": _REDIS_VARIABLE}, "backend": None},
        }
    with locks.exclusively(services, "creating the tables"):
        return _open_with(workspace, settings)


def _require_reachable(services: Services) -> None:
    if not (find_spec("dagster_postgres") and find_spec("dagster_celery")):
        raise EvalpipeError(NEEDS_THE_EXTRA)
    locks.connect(services).close()
    if services.redis:
        with redis_of(services) as redis:
            redis.ping()


def _open_with(workspace: Workspace, settings: dict[str, Any]) -> dg.DagsterInstance:
    """The settings go through dagster.yaml, so that the UI, the daemon and their runs open the same storage."""
    (home := home_of(workspace)).mkdir(exist_ok=True)
    for file, content in ((home / "dagster.yaml", _SETTINGS | settings), (home / "workspace.yaml", _CODE_LOCATIONS)):
        generated = f"# evalpipe generates this file, and edits to it are lost.\n{yaml.safe_dump(content)}".encode()
        if not file.exists() or file.read_bytes() != generated:
            overwrite(file, generated)
    return dg.DagsterInstance.from_config(str(home))
