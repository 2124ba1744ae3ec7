"""Repeats `score` whenever something that it depends on has changed. Each run is a process, so its code is new."""

import subprocess
import sys
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path

import watchfiles

from evalpipe.checks.options import open_valid_workspace
from evalpipe.checks.version import checks_version
from evalpipe.cli.session import Session
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.systems.attempts import without_start
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.run import cases

_LOOK_ANYWAY_MS = 2000
"""A prompt or a package may lie outside the project's folder, where no event tells of an edit."""


def score_on_each_change(
    current: Session, system: str, judge: str | None, arguments: Sequence[str], *, fresh: bool
) -> None:
    """Return at Ctrl-C. A file's event is only the cue to look, so the writes of a run never start another."""
    if fresh:
        raise EvalpipeError("--fresh would pay for every item at every edit. Run it once without --watch.")
    if not (current.folder / CONFIG_FILE).is_file():
        open_valid_workspace(current.folder)
    command = [sys.executable, "-P", "-m", "evalpipe", "-C", str(current.folder), "score", *arguments]
    command += [*["--json"] * current.as_json, "--", system]
    events = watchfiles.watch(
        current.folder, rust_timeout=_LOOK_ANYWAY_MS, yield_on_timeout=True, ignore_permission_denied=True
    )
    scored = None
    with suppress(KeyboardInterrupt):
        for _ in chain([None], events):
            if (state := _state(current.folder, system, judge)) != scored:
                scored = state
                _run(command, current)
                print("\nWatching for changes. Ctrl-C ends it.\n", file=sys.stderr, flush=True)


def _run(command: Sequence[str], current: Session) -> None:
    """The run has a process group of its own, so that it is told to stop once, and can store its finished calls."""
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=current.out, process_group=0) as process:
        try:
            process.wait()
        except KeyboardInterrupt:
            process.terminate()
            process.wait()
            raise


def _state(folder: Path, system: str, judge_name: str | None) -> list[object]:
    """Return all that a score depends on, up to the first fault. None of the project's code is run."""
    state: list[object] = []
    try:
        state.append((folder / CONFIG_FILE).read_bytes())
        workspace = open_valid_workspace(folder)
        if workspace.config.cases:
            state.append(cases.state(workspace, workspace.config.cases))
        # A URL with no version has a new id after each run, which is no reason for another.
        state.append(without_start(resolve_system(workspace, system).elements))
        state.append(checks_version(workspace))
        judge = resolve_judge(workspace, judge_name)
        state.append(judge and judge.version)
    except Exception as fault:
        # A half-saved file may raise anything. The run says what is wrong with it.
        state.append(str(fault))
    return state
