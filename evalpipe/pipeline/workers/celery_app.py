"""What `evalpipe worker` gives Celery: Dagster's own task, with a fresh process for each run.

The process that forks them must not import polars or DuckDB, whose threads a fork would lose.
"""

import json
import os
from pathlib import Path
from typing import Any

import dagster as dg
from celery import signals
from dagster_celery.tasks import create_execute_job_task

from evalpipe.pipeline.instance import PROJECT_VARIABLE
from evalpipe.pipeline.liveness import adopt, release_adopted
from evalpipe.pipeline.services.run_queue import celery_of
from evalpipe.store.workspace import open_workspace

_workspace = open_workspace(Path(os.environ[PROJECT_VARIABLE]))
with dg.DagsterInstance.get() as _instance:
    app = celery_of(_instance)
create_execute_job_task(app)
app.conf.update(
    worker_concurrency=1,
    # Each run reads evalpipe.yaml and imports the users' code anew.
    worker_max_tasks_per_child=1,
    # A run that a busy worker had set aside would be kept from an idle one.
    worker_disable_prefetch=True,
    worker_redirect_stdouts=False,
    broker_connection_max_retries=None,
    broker_transport_options={"visibility_timeout": 60},
)


def _lock_the_run(kwargs: dict[str, Any], **_: object) -> None:
    """Take the run's lock before its code is loaded, as a worker can be killed during that too."""
    arguments: Any = dg.deserialize_value(json.dumps(kwargs["execute_job_args_packed"]))
    with dg.DagsterInstance.get() as instance:
        if run := instance.get_run_by_id(arguments.run_id):
            adopt(instance, _workspace, run)


def _announce(**_: object) -> None:
    print("The worker is ready. Ctrl-C stops it after its run.", flush=True)


signals.task_prerun.connect(_lock_the_run)
signals.task_postrun.connect(lambda **_: release_adopted(), weak=False)
signals.worker_ready.connect(_announce)
