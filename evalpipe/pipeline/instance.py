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
from dagster._core.instance import InstanceRef
from filelock import FileLock

from evalpipe.calls.team_redis import redis_of
from evalpipe.config.services import NEEDS_THE_EXTRA, Services
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.event_log import KeptOpenEventLog
from evalpipe.pipeline.liveness import end_dead_runs, home_of
from evalpipe.pipeline.workers import locks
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
_SETTINGS = """\
telemetry:
  enabled: false
# A run is read in the UI, and not on the terminal that serves it.
python_logs:
  python_log_level: CRITICAL
nux:
  enabled: false
# What the users' own code prints may hold anything, so it is not kept.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
# Trials share outputs, which runs side by side would each pay to have judged.
concurrency:
  runs:
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 1}
"""
_WORKSPACE = f"""\
load_from:
  - python_module:
      module_name: {LOCATION_MODULE}
      location_name: {LOCATION}
"""


def open_instance(workspace: Workspace) -> dg.DagsterInstance:
    # Two processes that create its databases at once would race.
    with _files_explained(workspace, UnicodeError, yaml.YAMLError, dg.DagsterInvalidConfigError):
        with FileLock(workspace.local / "dagster.lock"):
            instance = (
                _of_the_team(workspace, workspace.services) if workspace.services else _of_this_machine(workspace)
            )
        end_dead_runs(instance, workspace)
    return instance


@contextmanager
def outages_explained(workspace: Workspace) -> Iterator[None]:
    """Inside, what Dagster or Celery raises over a service or a file that has failed gives way to its name."""
    try:
        with _files_explained(workspace):
            yield
    except Exception as error:
        if workspace.services and not isinstance(error, EvalpipeError):
            _require(workspace.services)
        raise


@contextmanager
def _files_explained(workspace: Workspace, *others: type[Exception]) -> Iterator[None]:
    faults: tuple[type[Exception], ...] = (sqlalchemy.exc.DatabaseError, sqlite3.DatabaseError, *others)
    try:
        yield
    except faults as error:
        if workspace.services:
            raise
        raise EvalpipeError(
            f"Dagster's files in {home_of(workspace)} cannot be used: {getattr(error, 'orig', error)}. If the disk is "
            "not full, delete that folder: it holds only the history of runs that the UI shows."
        ) from None


def _of_this_machine(workspace: Workspace) -> dg.DagsterInstance:
    home = _furnished(workspace, _SETTINGS)
    events = {"module": KeptOpenEventLog.__module__, "class": KeptOpenEventLog.__name__}
    overrides = {"event_log_storage": {**events, "config": {"base_dir": f"{home}/history"}}}
    return dg.DagsterInstance.from_ref(InstanceRef.from_dir(home, overrides=overrides))


def _of_the_team(workspace: Workspace, services: Services) -> dg.DagsterInstance:
    _require(services)
    # dagster-postgres brings psycopg2, which is no longer SQLAlchemy's default.
    os.environ[_POSTGRES_VARIABLE] = "postgresql+psycopg2://" + services.url("postgres").partition("://")[2]
    more: dict[str, Any] = {
        "storage": {"postgres": {"postgres_url": {"env": _POSTGRES_VARIABLE}}},
        # Only a run that `end_dead_runs` has tagged for it is tried again.
        "run_retries": {"enabled": True, "max_retries": 0},
    }
    if services.redis:
        os.environ[_REDIS_VARIABLE] = services.url("redis")
        more["run_launcher"] = {
            "module": "evalpipe.pipeline.workers.launcher",
            "class": "WorkerLauncher",
            "config": {"broker": {"env": _REDIS_VARIABLE}, "backend": None},
        }
    home = _furnished(workspace, _SETTINGS + yaml.safe_dump(more), always=True)
    with locks.in_turn(services, "creating the tables"):
        return dg.DagsterInstance.from_ref(InstanceRef.from_dir(home))


def _require(services: Services) -> None:
    if not (find_spec("dagster_postgres") and find_spec("dagster_celery")):
        raise EvalpipeError(NEEDS_THE_EXTRA)
    locks.connect(services).close()
    if services.redis:
        with redis_of(services) as redis:
            redis.ping()


def _furnished(workspace: Workspace, settings: str, *, always: bool = False) -> str:
    """The instance's folder, with its files. Unless `always`, those that are there are left as they are."""
    (home := home_of(workspace)).mkdir(exist_ok=True)
    for file, text in ((home / "dagster.yaml", settings), (home / "workspace.yaml", _WORKSPACE)):
        if not file.exists() or (always and file.read_text() != text):
            overwrite(file, text.encode())
    return str(home)
