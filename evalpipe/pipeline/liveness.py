"""A run whose process has died is marked as failed. A process proves that it lives by holding a lock."""

import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import dagster as dg
from filelock import FileLock, Timeout

from evalpipe.config.project import Project

LOCK_TAG = ".dagster/evalpipe_lock"
"""The UI hides tags with this prefix."""
_LONGEST_START_S = 300
_Status = dg.DagsterRunStatus
_UNDER_WAY = [_Status.NOT_STARTED, _Status.STARTING, _Status.STARTED, _Status.CANCELING]
_held: list[FileLock] = []


@contextmanager
def alive(project: Project) -> Iterator[dict[str, str]]:
    """The tags for a run that ends inside this block."""
    lock = _lock(project, uuid.uuid4().hex)
    try:
        with lock:
            yield {LOCK_TAG: Path(lock.lock_file).name}
    finally:
        Path(lock.lock_file).unlink(missing_ok=True)


def adopt(instance: dg.DagsterInstance, project: Project, run: dg.DagsterRun) -> None:
    """For a run that has this process to itself, as the daemon's do. The lock is held until the process ends."""
    if _is_own(instance, project) and (LOCK_TAG not in run.tags or run.parent_run_id):
        _held.append(lock := _lock(project, run.run_id))
        lock.acquire()
        instance.add_run_tags(run.run_id, {LOCK_TAG: run.run_id})


def end_dead_runs(instance: dg.DagsterInstance, project: Project) -> None:
    if not _is_own(instance, project):
        return
    for record in instance.get_run_records(dg.RunsFilter(statuses=_UNDER_WAY)):
        if _is_dead(project, record):
            # It may have ended, and let go of its lock, since it was listed.
            run = instance.get_run_by_id(record.dagster_run.run_id)
            if run and not run.is_finished:
                instance.report_run_failed(run, "Its process has ended. Finished calls are kept; launch it again.")


def _is_own(instance: dg.DagsterInstance, project: Project) -> bool:
    """The runs of another deployment may be on other machines, whose locks cannot be seen from here."""
    return not instance.is_ephemeral and Path(instance.root_directory).resolve().parent == project.local.resolve()


def _is_dead(project: Project, record: dg.RunRecord) -> bool:
    run = record.dagster_run
    name = run.tags.get(LOCK_TAG, "")
    # A run that is launched again begins with the tags of the first.
    if not name.replace("-", "").isalnum() or (run.parent_run_id and name != run.run_id):
        return time.time() - record.update_timestamp.timestamp() > _LONGEST_START_S
    with suppress(Timeout), _lock(project, name).acquire(blocking=False):
        return True
    return False


def _lock(project: Project, name: str) -> FileLock:
    return FileLock(project.local.resolve() / "running" / name, thread_local=False)
