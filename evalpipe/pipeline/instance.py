"""The project's own Dagster instance, which commands and the UI share. It can be deleted at any time."""

import os
import sys
from pathlib import Path
from typing import NoReturn

import dagster as dg
from filelock import FileLock

from evalpipe.config.project import Project

PROJECT_VARIABLE = "EVALPIPE_PROJECT"
LOCATION = "evalpipe"
_SETTINGS = """\
telemetry:
  enabled: false
# What the users' own code prints may hold anything, so it is not kept.
compute_logs:
  module: dagster._core.storage.noop_compute_log_manager
  class: NoOpComputeLogManager
"""
_WORKSPACE = f"""\
load_from:
  - python_module:
      module_name: evalpipe.pipeline.location
      location_name: {LOCATION}
"""


def open_instance(project: Project) -> dg.DagsterInstance:
    home = _home(project)
    # Two processes that create its databases at once would race.
    with FileLock(project.local / "dagster.lock"):
        home.mkdir(exist_ok=True)
        for name, text in (("dagster.yaml", _SETTINGS), ("workspace.yaml", _WORKSPACE)):
            if not (home / name).exists():
                (home / name).write_text(text)
        instance = dg.DagsterInstance.from_config(str(home))
        instance.get_dynamic_partitions("trials")
        return instance


def become_ui(project: Project, host: str, port: int) -> NoReturn:
    """Replace this process with Dagster's web server and daemon."""
    open_instance(project).dispose()
    home = _home(project)
    os.chdir(project.root)
    command = ["-m", "dagster", "dev", "-w", str(home / "workspace.yaml"), "-h", host, "-p", str(port)]
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.root)}
    os.execve(sys.executable, [sys.executable, "-P", *command, "--log-level", "warning"], environment)


def _home(project: Project) -> Path:
    return project.local / "dagster"
