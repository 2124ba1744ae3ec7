"""A team's PostgreSQL, Redis and workers, on loopback. They need the `workers` extra."""

import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import closing, suppress
from pathlib import Path

import pytest

from evalpipe_tests.services import LOOPBACK, Service, free_ports, program

PASSWORD = "s3cr3t/p@ss:w%rd"
PASSWORD_VARIABLE = "TEAM_PASSWORD"


def until(found, seconds=90):
    deadline = time.monotonic() + seconds
    while not (result := found()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.05)
    return result


class Postgres(Service):
    def __init__(self):
        # PostgreSQL does not run as root, and its own user cannot enter root's folder for tests.
        super().__init__(Path(tempfile.mkdtemp(prefix="evalpipe-postgres-")))
        [self.port], self._as_its_user = free_ports(1), []
        if os.geteuid() == 0:
            shutil.chown(self.folder, "postgres")
            self._as_its_user = ["setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        (self.folder / "password").write_text(PASSWORD)
        options = ["-D", "data", "-U", "evalpipe", "--pwfile=password", "--auth=password", "--no-sync", "-E", "utf8"]
        subprocess.run([*self._program("initdb"), *options], cwd=self.folder, check=True, capture_output=True)

    def _program(self, name):
        debians = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
        return [*self._as_its_user, str(debians[-1]) if debians else program(name)]

    def command(self):
        return [*self._program("postgres"), "-D", "data", "-h", LOOPBACK, "-p", str(self.port), "-k", "", "-F"]

    def stop(self):
        """At once, but by the signal that takes its other processes with it."""
        self._process.send_signal(signal.SIGQUIT)
        self._process.wait()

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def is_ready(self):
        import psycopg2

        with suppress(psycopg2.OperationalError):
            return self.execute("select 1")

    def execute(self, statement, database="postgres"):
        import psycopg2

        login = {"host": LOOPBACK, "port": self.port, "user": "evalpipe", "password": PASSWORD}
        with closing(psycopg2.connect(dbname=database, **login)) as connection:
            connection.autocommit = True
            (cursor := connection.cursor()).execute(statement)
            return cursor.fetchall() if cursor.description else None

    def new_database(self):
        self.execute(f"create database {(name := f'd{uuid.uuid4().hex[:8]}')}")
        return f"postgresql://evalpipe:${{{PASSWORD_VARIABLE}}}@{LOOPBACK}:{self.port}/{name}"


class Redis(Service):
    def __init__(self, folder):
        import redis

        super().__init__(folder)
        [self.port] = free_ports(1)
        self.url = f"redis://:${{{PASSWORD_VARIABLE}}}@{LOOPBACK}:{self.port}/0"
        self.client = redis.Redis(LOOPBACK, self.port, password=PASSWORD, retry=None)

    def command(self):
        address = ["--bind", LOOPBACK, "--port", str(self.port)]
        return [program("redis-server"), *address, "--requirepass", PASSWORD, "--save", ""]

    def is_ready(self):
        import redis

        with suppress(redis.ConnectionError):
            return self.client.ping()


class Worker:
    """`evalpipe worker` in a checkout and a process group of its own."""

    def __init__(self, folder):
        self.folder, self.log = folder, folder.root.with_suffix(".log")
        command = [sys.executable, "-m", "evalpipe", "-C", str(folder.root), "worker"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)

    def is_ready(self):
        assert self.process.poll() is None, self.log.read_text()
        return "The worker is ready" in self.log.read_text()

    def kill(self):
        with suppress(ProcessLookupError):
            os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()


class Team:
    """Its workers outlive a test, as each run reads its worker's checkout anew."""

    def __init__(self, root, postgres, redis):
        self.root, self.postgres, self.redis = root, postgres, redis
        self.services = {"postgres": postgres.new_database(), "redis": redis.url}
        self.workers = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for worker in self.workers:
            worker.kill()

    def deploy(self, folder, count=2):
        """Have so many workers, each with a new copy of the project and nothing local."""
        folder.configure(services=self.services)
        for worker in self.workers[count:]:
            worker.kill()
        self.workers = [worker for worker in self.workers if worker.process.poll() is None]
        for worker in self.workers:
            for path in [*worker.folder.root.iterdir(), *(worker.folder.root / ".evalpipe").iterdir()]:
                if path.name not in (".evalpipe", "dagster-team"):
                    shutil.rmtree(path) if path.is_dir() else path.unlink()
            folder.copy_to(worker.folder.root, without=[".evalpipe"])
        while len(self.workers) < count:
            checkout = folder.copy_to(self.root / f"worker-{uuid.uuid4().hex[:6]}", without=[".evalpipe"])
            self.workers.append(Worker(checkout))
        until(lambda: all(worker.is_ready() for worker in self.workers))
        return folder


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    root = tmp_path_factory.mktemp("team")
    with pytest.MonkeyPatch.context() as patch, Postgres() as postgres, Redis(root) as redis:
        patch.setenv(PASSWORD_VARIABLE, PASSWORD)
        with Team(root, postgres, redis) as running:
            yield running
