"""The project's own Dagster instance, which commands and the UI share. It can be deleted at any time."""

from pathlib import Path

import dagster as dg
from dagster._core.instance import InstanceRef
from filelock import FileLock

from evalpipe.config.project import Project
from evalpipe.pipeline.event_log import KeptOpenEventLog
from evalpipe.pipeline.liveness import end_dead_runs

PROJECT_VARIABLE = "EVALPIPE_PROJECT"
LOCATION = "evalpipe"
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
# Each run paces its own calls, so runs side by side would multiply the judge's rate.
concurrency:
  runs:
    tag_concurrency_limits:
      - {key: dagster/backfill, limit: 1}
"""
_WORKSPACE = f"""\
load_from:
  - python_module:
      module_name: evalpipe.pipeline.location
      location_name: {LOCATION}
"""


def open_instance(project: Project) -> dg.DagsterInstance:
    home = home_of(project)
    # Two processes that create its databases at once would race.
    with FileLock(project.local / "dagster.lock"):
        home.mkdir(exist_ok=True)
        for name, text in (("dagster.yaml", _SETTINGS), ("workspace.yaml", _WORKSPACE)):
            if not (home / name).exists():
                (home / name).write_text(text)
        events = {"module": KeptOpenEventLog.__module__, "class": KeptOpenEventLog.__name__}
        overrides = {"event_log_storage": {**events, "config": {"base_dir": str(home / "history" / "runs")}}}
        instance = dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=overrides))
        end_dead_runs(instance, project)
        return instance


def home_of(project: Project) -> Path:
    return project.local.resolve() / "dagster"
