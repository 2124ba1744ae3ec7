"""Dagster's web server and daemon, on the project's instance."""

import fcntl
import os
import socket
import sys
from typing import NoReturn

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.instance import PROJECT_VARIABLE, home_of, open_instance
from evalpipe.steps import release_tags


def prepare(project: Project, host: str, port: int) -> None:
    """Raise now what Dagster would bury in a traceback, and begin to watch the tags before anyone can push one."""
    lock = os.open(project.local / "ui.lock", os.O_CREAT | os.O_RDWR)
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
    if project.config.release:
        release_tags.watch(project)
    open_instance(project).dispose()


def become_ui(project: Project, host: str, port: int) -> NoReturn:
    """Replace this process, so that whatever signal it is sent reaches Dagster."""
    home = home_of(project)
    # In the project's folder Dagster would read its .env, which commands do not, and import its modules as its own.
    os.chdir(home)
    command = ["-m", "dagster", "dev", "-w", "workspace.yaml", "-h", host, "-p", str(port), "--log-level", "warning"]
    environment = os.environ | {"DAGSTER_HOME": str(home), PROJECT_VARIABLE: str(project.root)}
    os.execve(sys.executable, [sys.executable, "-W", "ignore", *command], environment)
