"""A system as a commit has it. Its code runs in another process, so two commits never share a module."""

import json
import signal
import subprocess
import sys
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import cached_property, partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection
from typing import Any

from evalpipe.calls.environment import given_environment
from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config import callables
from evalpipe.errors import EvalpipeError
from evalpipe.progress import track
from evalpipe.systems.commits.project_copy import Wanted
from evalpipe.systems.origin import Origin
from evalpipe.systems.system import System
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output

_START = (
    "import json, sys; sys.path[:] = json.loads(sys.argv[1]); "
    "from evalpipe.systems.commits.serving import serve; serve(int(sys.argv[2]))"
)
_STDERR = 2
_TO_END_S = 10

Outputs = dict[str, Output | Missing]


class CommittedSystem:
    """The process and its copy last as long as this object, so that each round of a gate can ask for more."""

    system: System
    config: callables.System
    url: str | None
    is_opaque: bool
    """Whether nothing in its id tells this commit's outputs from another's."""

    def __init__(self, wanted: Wanted) -> None:
        self.commit, self._name = wanted.commit, wanted.name
        self._connection, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _START, json.dumps(list(map(str, sys.path))), str(theirs.fileno())],
                stdin=subprocess.DEVNULL,
                stdout=_STDERR,
                pass_fds=[theirs.fileno()],
                # What today's code has loaded from a .env file would override the commit's own.
                env=given_environment.variables(),
                # It is interrupted once, from here, and not by the terminal too.
                start_new_session=True,
            )
        self.close = weakref.finalize(self, _end, self._connection, self._process)
        try:
            self.system, self.config, self.url, self.is_opaque, files = self._ask(wanted)
        except BaseException:
            self.close()
            raise
        self.origin = Origin(files, self.commit, git_dirty=False)

    def run(
        self,
        items: Sequence[Item],
        call_usage: CallUsage,
        repeat: int,
        keep: Callable[[Outputs], None],
        reruns: Mapping[str, int],
    ) -> Outputs:
        """Do what `running.run_system` does for a system of today."""
        arguments = {"items": items, "call_usage": call_usage, "repeat": repeat, "reruns": reruns}
        with track(f"Calling system {self._name} at {self.commit[:10]}", len(items)) as advance:
            outputs: Outputs = self._ask(
                ("run_system", arguments), {"keep": keep, "advance": advance, "usage": partial(_take_over, call_usage)}
            )
        return outputs

    def estimate(
        self, items: Sequence[Item], like: Sequence[Output], repeat: int, reruns: Mapping[str, int]
    ) -> Estimate:
        arguments = {"items": items, "like": like, "repeat": repeat, "reruns": reruns}
        estimate: Estimate = self._ask(("estimate_system", arguments))
        return estimate

    @cached_property
    def cases(self) -> list[Item]:
        """The cases as the commit has them."""
        return list(self._ask(("cases", {})))

    def recorded_ids(self) -> set[str]:
        return set(self._ask(("recorded_ids", {})))

    def _ask(self, request: object, handlers: Mapping[str, Callable[[Any], None]] | None = None) -> Any:
        try:
            kind, value = self._exchange(request, handlers or {})
        except BaseException:
            # Its finished calls are in the journal, where the next command finds them.
            self._process.send_signal(signal.SIGINT)
            self.close()
            raise
        if kind == "error":
            raise value
        return value

    def _exchange(self, request: object, handlers: Mapping[str, Callable[[Any], None]]) -> tuple[str, Any]:
        with suppress(OSError):  # the process has ended, which reading reports
            self._connection.send(request)
        while True:
            try:
                kind, value = self._connection.recv()
            except (EOFError, OSError):
                raise EvalpipeError(
                    f"The process that runs {self._name} at the commit {self.commit[:10]} ended unexpectedly. "
                    "Its finished calls are kept. Run the command again, or name another baseline."
                ) from None
            if kind in ("result", "error"):
                return kind, value
            if kind in handlers:
                handlers[kind](value)


def _take_over(usage: CallUsage, after: CallUsage) -> None:
    """The limit stays the same object, since the whole command shares it."""
    for field in fields(usage):
        if field.name != "limit":
            setattr(usage, field.name, getattr(after, field.name))
    if usage.limit and after.limit:
        usage.limit.spent_usd, usage.limit.uncounted = after.limit.spent_usd, after.limit.uncounted


def _end(connection: Connection, process: subprocess.Popen[bytes]) -> None:
    connection.close()
    try:
        process.wait(_TO_END_S)
    except subprocess.TimeoutExpired:
        process.kill()
        process.wait()
