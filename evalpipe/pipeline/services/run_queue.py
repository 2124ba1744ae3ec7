"""The Celery queue from which a team's workers take their runs."""

from typing import Any

import dagster as dg

from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.services import SWITCH, Services
from evalpipe.errors import EvalpipeError
from evalpipe.store.workspace import Workspace


def has_workers(workspace: Workspace) -> bool:
    return bool(workspace.services and workspace.services.redis)


def require_services(workspace: Workspace) -> Services:
    if workspace.services and has_workers(workspace):
        return workspace.services
    raise EvalpipeError(f"Workers need services.postgres and services.redis in {CONFIG_FILE}, and no {SWITCH}=off.")


def celery_of(instance: dg.DagsterInstance) -> Any:
    """Return the Celery application of a team's instance."""
    return instance.run_launcher.celery  # type: ignore[attr-defined]


def count_workers(instance: dg.DagsterInstance) -> int:
    for timeout_s in (0.5, 5):
        if replies := celery_of(instance).control.ping(timeout=timeout_s):
            return len(replies)
    return 0


def has_waiting_runs(instance: dg.DagsterInstance) -> bool:
    """Tell whether any run is in the queue, or on its way from there to a worker."""
    celery = celery_of(instance)
    with celery.connection_for_read() as connection:
        channel = connection.default_channel
        waiting = channel.queue_declare(celery.conf.task_default_queue).message_count
        return bool(waiting or channel.client.hlen(channel.unacked_key))
