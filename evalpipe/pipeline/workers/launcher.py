"""Dagster's Celery run launcher, which gives a whole run to one worker.

Its Celery executor would spread a run's steps. These follow one another, share what they hold in memory, and are
waited for without end if their worker dies.
"""

import os
import warnings
from pathlib import Path
from typing import Any

import dagster as dg
from dagster_celery.launcher import CeleryRunLauncher
from dagster_celery.tags import DAGSTER_CELERY_TASK_ID_TAG

from evalpipe.checks.options import open_valid_workspace
from evalpipe.pipeline.instance import PROJECT_VARIABLE
from evalpipe.pipeline.services.same_project import PROJECT_TAG, project_fingerprint


class WorkerLauncher(CeleryRunLauncher):  # type: ignore[misc]
    def launch_run(self, context: Any) -> None:
        # The stock method defines its task anew for each run.
        warnings.filterwarnings("ignore", "Task name 'execute_job' is already registered")
        if PROJECT_TAG not in (run := context.dagster_run).tags:
            # The UI or the daemon is launching it, in the project that they serve.
            workspace = open_valid_workspace(Path(os.environ[PROJECT_VARIABLE]))
            self._instance.add_run_tags(run.run_id, {PROJECT_TAG: project_fingerprint(workspace)})
        super().launch_run(context)

    def terminate(self, run_id: str) -> bool:
        """The stock method stops the task and tells nobody, so that a cancelled run would pass for a killed one."""
        run = self._instance.get_run_by_id(run_id)
        # A command's own run is no worker's to stop.
        if run is None or run.is_finished or DAGSTER_CELERY_TASK_ID_TAG not in run.tags:
            return False
        self._instance.report_run_canceling(run)
        if run.status != dg.DagsterRunStatus.STARTED:
            self._instance.report_run_canceled(run)
        return bool(super().terminate(run_id))
