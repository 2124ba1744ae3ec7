"""What benchmarks share: a whole command's cost, and a figure beside its target."""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import dataclass

from evalpipe_tests.folders import Folder

SCALE = float(os.environ.get("BENCHMARK_SCALE", 1))
"""Shrinks the inputs, for trying a benchmark out. The targets hold at 1."""


@dataclass(frozen=True)
class Figure:
    what: str
    value: float
    unit: str
    at_most: float | None = None
    at_least: float | None = None

    @property
    def met(self):
        return (self.at_most is None or self.value <= self.at_most) and (
            self.at_least is None or self.value >= self.at_least
        )


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    megabytes: float
    out: str


def scaled(count):
    return max(1, round(count * SCALE))


def cost_of(command, statuses=(0,), **options):
    """Wall time, CPU time and peak memory of a process, from its start to its end."""
    with tempfile.TemporaryFile("w+") as out:
        started = time.perf_counter()
        process = subprocess.Popen(command, stdout=out, **options)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - started
        process.returncode = os.waitstatus_to_exitcode(status)
        out.seek(0)
        assert process.returncode in statuses, f"{command} ended with {process.returncode}: {out.read()[:2000]}"
        return Cost(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024, out.read())


def evalpipe(folder, *arguments, statuses=(0,)):
    return cost_of([sys.executable, "-m", "evalpipe", "-C", str(folder.root), *arguments], statuses)


@contextmanager
def scratch():
    with tempfile.TemporaryDirectory() as root:
        yield Folder(root)
