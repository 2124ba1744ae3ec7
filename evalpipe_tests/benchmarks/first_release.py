"""This version beside version 0.1.0, which is taken from git and runs on the same installed libraries.

Each gets its own copy of a generated project, and they take turns. `freeze` has default settings, so only this version
draws a reserve. The wide project is that of `commands`.
"""

import io
import os
import subprocess
import sys
import tarfile
from pathlib import Path
from statistics import median

from evalpipe_tests.benchmarks import commands
from evalpipe_tests.benchmarks.measuring import Figure, cost_of, scaled, scratch
from evalpipe_tests.endpoint import Endpoint
from evalpipe_tests.folders import Folder
from evalpipe_tests.traces import WRITERS

COMMIT = "8025505"
REPOSITORY = Path(__file__).parents[2]
SMALL, WIDE = commands.SHAPES


def measure():
    with scratch() as source:
        archive = subprocess.run(["git", "archive", COMMIT], cwd=REPOSITORY, check=True, capture_output=True).stdout
        with tarfile.open(fileobj=io.BytesIO(archive)) as files:
            files.extractall(source.root, filter="data")
        subprocess.run([sys.executable, "-m", "compileall", "-q", source.root / "evalpipe"], check=True)
        sources = (REPOSITORY, source.root)
        yield _ratio(f"`freeze` of {SMALL.requests:,} requests", [[_freeze(one) for one in sources] for _ in range(3)])
        count = scaled(100_000)
        for name in WRITERS:
            yield _ratio(f"`ingest` of {count:,} {name} traces", [_traces(sources, name, count)], at_least=3)
        ours, theirs = map(_wide, sources)
        for command in ours:
            yield _ratio(f"wide: `{command}`", [[ours[command], theirs[command]]])


def _ratio(what, runs, at_least=2):
    ours, theirs = (median(cost.seconds for cost in costs) for costs in zip(*runs, strict=True))
    return Figure(f"{what}: {ours:.1f} s, 0.1.0 {theirs:.1f} s", theirs / ours, "times as fast", at_least=at_least)


def _run(source, folder, command):
    environment = os.environ | {"PYTHONPATH": str(source)}
    return cost_of([sys.executable, "-m", "evalpipe", *command.split()], cwd=folder.root, env=environment)


def _freeze(source):
    with scratch() as folder:
        folder.write("logs.jsonl", list(commands.logs(SMALL, 0)))
        folder.configure(logs={"path": "logs.jsonl"}, task_set={"size": SMALL.items, "strata": ["intent", "language"]})
        return _run(source, folder, "freeze")


def _traces(sources, name, count):
    with scratch() as outer:
        log = outer.write("log.jsonl", [part for number in range(1, count + 1) for part in WRITERS[name](number)])
        folders = [Folder(outer.root / f"project{place}") for place in range(len(sources))]
        for folder in folders:
            folder.configure(logs={"path": str(log), "format": name})
        return [_run(source, folder, "ingest") for source, folder in zip(sources, folders, strict=True)]


def _wide(source):
    with scratch() as folder, Endpoint(commands.label) as endpoint:
        commands.write(folder, WIDE, endpoint.openai)
        if source != REPOSITORY:
            folder.configure(task_set={"size": WIDE.items, "strata": ["intent", "language"], "min_per_group": 15})
        for command in ("freeze", "score logged", "score reply", "score reworded"):
            _run(source, folder, command)
        return {command: _run(source, folder, command) for command in ("compare reply logged", "backfill j2")}
