"""A run whose process has died is marked as failed. A process proves that it lives by holding a lock.

On one machine that is a file's lock. In a team it is PostgreSQL's too, as no machine can see another's files.
"""

import time
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from evalpipe.pipeline.services import locks
from evalpipe.pipeline.services.run_queue import has_waiting_runs, has_workers
from evalpipe.store.workspace import Workspace

LOCK_TAG = ".dagster/evalpipe_lock"
"""The UI hides tags with this prefix."""
DIED_TAG = "evalpipe/died"
BACKFILL_TAG = "dagster/backfill"
MOST_ATTEMPTS = 3
_RETRY_TAGS = {"dagster/max_retries": str(MOST_ATTEMPTS - 1), "dagster/retry_strategy": "ALL_STEPS"}
_LONGEST_START_S = 300
_LONGEST_HANDOVER_S = 30
_Status = dg.DagsterRunStatus
_UNDER_WAY = [_Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]
_adopted_locks = ExitStack()


@contextmanager
def alive(workspace: Workspace, name: str | None = None) -> Iterator[dict[str, str]]:
    """Hold a lock throughout the block, and yield the tags that tie a run to it."""
    lock, services = _lock(workspace, name := name or uuid.uuid4().hex), workspace.services
    try:
        with lock, locks.holding(services, name) if services else nullcontext():
            yield {LOCK_TAG: name}
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)


def adopt(instance: dg.DagsterInstance, workspace: Workspace, run: dg.DagsterRun) -> None:
    """Lock a run that has this process to itself, as the daemon's do. The lock is held until the process ends."""
    if _is_projects_instance(instance, workspace) and _lock_name(run) is None:
        instance.add_run_tags(run.run_id, _adopted_locks.enter_context(alive(workspace, run.run_id)))


def release_adopted() -> None:
    """Release the locks of adopted runs, in a process that is to end without Python's own clean-up."""
    _adopted_locks.close()


def end_dead_runs(instance: dg.DagsterInstance, workspace: Workspace) -> None:
    if not _is_projects_instance(instance, workspace):
        return
    dead = _seemingly_dead(instance, workspace)
    if dead and workspace.services:
        time.sleep(locks.RETAKEN_WITHIN_S)
        dead &= _seemingly_dead(instance, workspace)
    for run_id in dead:
        # It may have ended, and let go of its lock, since it was listed.
        run = instance.get_run_by_id(run_id)
        if run and run.status == _Status.CANCELING:
            instance.report_run_canceled(run)
        elif run and not run.is_finished:
            instance.add_run_tags(run_id, {DIED_TAG: "true"} | (_RETRY_TAGS if BACKFILL_TAG in run.tags else {}))
            instance.report_run_failed(run, "Its process has ended. Finished calls are kept; launch it again.")


def _is_projects_instance(instance: dg.DagsterInstance, workspace: Workspace) -> bool:
    """The runs of another deployment hold no lock that can be seen from here."""
    return not instance.is_ephemeral and Path(instance.root_directory).resolve() == home_of(workspace)


def home_of(workspace: Workspace) -> Path:
    """Return the instance's folder. The team's instance has its own, so that the two kinds of lock never meet."""
    return workspace.local.resolve() / ("dagster-team" if workspace.services else "dagster")


def _seemingly_dead(instance: dg.DagsterInstance, workspace: Workspace) -> set[str]:
    records = instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY))
    names = [_lock_name(record.dagster_run) for record in records]
    free = _free(workspace, [name for name in names if name])
    return {
        record.dagster_run.run_id
        for record, name in zip(records, names, strict=True)
        if (name in free if name else _never_started(instance, workspace, record))
    }


def _lock_name(run: dg.DagsterRun) -> str | None:
    name = run.tags.get(LOCK_TAG, "")
    # A run that is launched again begins with the tags of the first.
    return name if name.replace("-", "").isalnum() and (not run.parent_run_id or name == run.run_id) else None


def _never_started(instance: dg.DagsterInstance, workspace: Workspace, record: dg.RunRecord) -> bool:
    idle_s = time.time() - record.update_timestamp.timestamp()
    if has_workers(workspace) and record.dagster_run.status == _Status.STARTING:
        # It may wait for a worker for any length of time, but not in an empty queue.
        return idle_s > _LONGEST_HANDOVER_S and not has_waiting_runs(instance)
    return idle_s > _LONGEST_START_S


def _free(workspace: Workspace, names: list[str]) -> set[str]:
    if names and workspace.services:
        return locks.free(workspace.services, names)
    free = set()
    for name in names:
        with suppress(Timeout), _lock(workspace, name).acquire(blocking=False):
            free.add(name)
    return free


def _lock(workspace: Workspace, name: str) -> FileLock:
    return FileLock(workspace.local.resolve() / "running" / name, thread_local=False)
