"""Dagster's web server and daemon, or one of its Celery workers, on the project's instance."""

import fcntl
import os
import socket
import sys
import uuid
from typing import NoReturn

from evalpipe.config.services import Services
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.instance import PROJECT_VARIABLE, open_instance
from evalpipe.pipeline.liveness import home_of
from evalpipe.pipeline.services import locks, run_queue
from evalpipe.releases.run import release_tags
from evalpipe.store.workspace import Workspace

_claims: list[object] = []


def prepare(workspace: Workspace, host: str, port: int) -> None:
    """Raise now what Dagster would bury in a traceback, and begin to watch the tags before anyone can push one."""
    _require_the_store(workspace)
    lock = os.open(workspace.local / "ui.lock", os.O_CREAT | os.O_RDWR)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        raise EvalpipeError("`evalpipe ui` is already running for this project. Use that one, or stop it.") from None
    os.set_inheritable(lock, True)
    try:
        socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET).close()
    except OSError as error:
        raise EvalpipeError(
            f"The UI cannot listen on {host}:{port}: {os.strerror(error.errno or 0)}. Give another --port or --host."
        ) from None
    if workspace.config.release:
        release_tags.watch(workspace)
    with open_instance(workspace):
        if workspace.services:
            _claim_the_daemon(workspace.services)


def _require_the_store(workspace: Workspace) -> None:
    """A store that is out of reach, or of a newer format, would fail every run."""
    _ = workspace.store


def _claim_the_daemon(services: Services) -> None:
    """Two daemons on one instance would each launch every scheduled run. The claim outlives `_become`."""
    connection = locks.claimed(services, "the daemon")
    if connection is None:
        raise EvalpipeError("`evalpipe ui` is already running on another of the team's machines. Use that one.")
    os.set_inheritable(connection.fileno(), True)
    _claims.append(connection)


def become_ui(workspace: Workspace, host: str, port: int) -> NoReturn:
    _become(
        workspace, ["dagster", "dev", "-w", "workspace.yaml", "-h", host, "-p", str(port), "--log-level", "warning"]
    )


def become_worker(workspace: Workspace) -> NoReturn:
    _require_the_store(workspace)
    run_queue.require_services(workspace)
    open_instance(workspace).dispose()
    name = f"{uuid.uuid4().hex[:8]}@{socket.gethostname()}"
    alone = ["--without-gossip", "--without-mingle", "--without-heartbeat"]
    _become(
        workspace, ["celery", "--quiet", "--app", "evalpipe.pipeline.workers.celery_app", "worker", "-n", name, *alone]
    )


def _become(workspace: Workspace, command: list[str]) -> NoReturn:
    """Replace this process, so that whatever signal it is sent reaches Dagster or Celery."""
    home = home_of(workspace)
    # In the project's folder Dagster would read its .env, which commands do not, and import its modules as its own.
    os.chdir(home)
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(workspace.root)}
    os.execve(sys.executable, [sys.executable, "-W", "ignore", "-m", *command], environment)
