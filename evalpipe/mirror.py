"""For the application: call a candidate beside the served system, and log its answers for `evalpipe shadow`.

The served request pays for a copy of its item and no more. Whatever the candidate or the disk does, nothing is raised
to it and it never waits. This module needs the standard library alone.
"""

import asyncio
import atexit
import inspect
import json
import logging
import os
import threading
import time
import uuid
import weakref
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from copy import deepcopy
from datetime import UTC, datetime
from functools import wraps
from pathlib import Path
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from evalpipe.systems.plain import plain
from evalpipe.systems.source_mark import source_mark
from evalpipe.systems.view_type import View

Served = TypeVar("Served", bound=Callable[..., Any])
_PARTS = ("id", "input", "context", "attributes")
_AT_EXIT_S = 2.0
_UNUSABLE = "A %s could not be mirrored (%s). An item is a mapping with an id and an input that can be copied."
_mirrors: "weakref.WeakSet[Mirror]" = weakref.WeakSet()


class Mirror:
    """`candidate(item)` is a `python` system, sync or async. `name` and `version` are those in evalpipe.yaml.

    At most `workers` calls run at once and `backlog` wait. A request beyond those is shed.
    """

    def __init__(
        self,
        candidate: Callable[[Any], Any],
        *,
        name: str,
        version: str,
        folder: str | os.PathLike[str] = "mirror",
        workers: int = 4,
        backlog: int = 100,
        timeout_s: float = 120,
    ) -> None:
        if workers < 1 or backlog < 0:
            raise ValueError(f"A mirror needs workers from 1 up and a backlog from 0 up, not {workers} and {backlog}.")
        self._candidate, self._folder, self._timeout_s = candidate, Path(folder).absolute(), timeout_s
        self._marks = {"system": name, "version": str(version), "source": _source_of(candidate)}
        self._workers, self._room = workers, workers + backlog
        self._has_warned = False
        self._start_afresh()
        _mirrors.add(self)

    @property
    def counts(self) -> dict[str, int]:
        """In this process: lines `written`, those in which the candidate `failed`, requests `shed`, lines `lost`."""
        with self._changed:
            return {name: self._counts[name] for name in ("written", "failed", "shed", "lost")}

    def send(self, item: Mapping[str, Any]) -> None:
        """Returns at once. `item` has the `id` that the served log gives the request, its `input`, and so on."""
        with self._changed:
            self._in_hand += (taken := self._in_hand < self._room)
            self._counts["shed"] += not taken
        if taken:
            try:
                view = _view_of(item)
                self._hire()
                self._queue.put(view)
            except Exception as error:
                self._done("shed")
                if not self._has_warned:
                    self._has_warned = True
                    logging.getLogger(__name__).warning(_UNUSABLE, type(item).__name__, type(error).__name__)

    def beside(self, served: Served) -> Served:
        """Decorates a function or a method, sync or async, whose first parameter is the item."""
        names = list(inspect.signature(served).parameters)
        place = int(names[:1] in (["self"], ["cls"]))
        name = "".join(names[place : place + 1])

        @wraps(served)
        def call(*arguments: Any, **named: Any) -> Any:
            self.send(arguments[place] if arguments[place:] else named.get(name, {}))
            return served(*arguments, **named)

        @wraps(served)
        async def call_async(*arguments: Any, **named: Any) -> Any:
            return await call(*arguments, **named)

        return cast(Served, call_async if inspect.iscoroutinefunction(served) else call)

    def flush(self, timeout_s: float) -> bool:
        """Wait for the calls in hand, and say whether they all ended. It is for shutting down, and for tests."""
        with self._changed:
            ended = self._changed.wait_for(lambda: not self._in_hand, timeout_s)
            untold = self._counts["shed"] > self._counts["told"]
        if untold:
            self._write({"mirror_of": None})
        return ended

    def _start_afresh(self) -> None:
        """A forked child has none of the threads, may have a lock that is held, and must not repeat the queue."""
        self._changed, self._writing = threading.Condition(), threading.Lock()
        self._queue: SimpleQueue[View] = SimpleQueue()
        self._counts: Counter[str] = Counter()
        self._in_hand = self._hired = 0
        self._loop: asyncio.AbstractEventLoop | None = None
        self._file_name, self._torn = f"{uuid.uuid4().hex[:12]}.mirror.jsonl", False

    def _hire(self) -> None:
        with self._changed:
            if self._hired < min(self._workers, self._in_hand):
                threading.Thread(target=self._work, name="evalpipe-mirror", daemon=True).start()
                self._hired += 1

    def _work(self) -> None:
        while True:
            item = self._queue.get()
            line: dict[str, Any] = {"mirror_of": item["id"]}
            started = time.perf_counter()
            try:
                reply = self._candidate(item)
                reply = self._awaited(reply) if inspect.isawaitable(reply) else reply
                if (seconds := time.perf_counter() - started) > self._timeout_s:
                    raise TimeoutError
                line |= {"reply": json.loads(json.dumps(reply, default=plain)), "latency_ms": seconds * 1000}
            except BaseException as error:
                line["failure"] = type(error).__name__
                with suppress(Exception):
                    line["failure"] += f": {error}"[:500].removesuffix(": ")
            self._done(*(["written", *["failed"] * ("failure" in line)] if self._write(line) else ["lost"]))

    def _awaited(self, reply: Awaitable[Any]) -> Any:
        """On a loop of the mirror's own, since a candidate that blocks would hold up the application's."""
        with self._changed:
            if self._loop is None:
                self._loop = asyncio.new_event_loop()
                threading.Thread(target=_run_for_good, args=[self._loop], name="evalpipe-mirror", daemon=True).start()
        return asyncio.run_coroutine_threadsafe(asyncio.wait_for(reply, self._timeout_s), self._loop).result()

    def _write(self, line: dict[str, Any]) -> bool:
        """Each line says how many requests were shed since the one before."""
        if not self._writing.acquire(timeout=_AT_EXIT_S):
            return False
        try:
            moment, shed = datetime.now(UTC), self._counts["shed"]
            text = json.dumps(line | self._marks | {"at": moment.isoformat(), "shed": shed - self._counts["told"]})
            self._folder.mkdir(parents=True, exist_ok=True)
            with (self._folder / f"{moment:%Y-%m-%d}-{self._file_name}").open("a", encoding="utf-8") as file:
                # What a full disk left of the last line must not spoil this one.
                file.write("\n" * self._torn + text + "\n")
            self._counts["told"], self._torn = shed, False
        except Exception:
            self._torn = True
        finally:
            written = not self._torn
            self._writing.release()
        return written

    def _done(self, *outcomes: str) -> None:
        with self._changed:
            self._counts.update(outcomes)
            self._in_hand -= 1
            self._changed.notify_all()


def _view_of(item: Mapping[str, Any]) -> View:
    """As `evalpipe gate` would show it. It is a copy, so that neither system sees what the other does to it."""
    # Not dict(item), which would use up an iterator that the served function has yet to read.
    copied = deepcopy(plain(item))
    attributes = {name: value for name, value in copied.items() if name not in _PARTS} | (
        copied.get("attributes") or {}
    )
    parts = {"id": str(copied["id"]), "input": copied["input"], "context": copied.get("context")}
    return View({**attributes, **parts, "attributes": View(attributes), "evaluation": True})


def _source_of(candidate: Callable[[Any], Any]) -> list[str] | None:
    with suppress(TypeError, OSError):
        return source_mark(Path(inspect.getfile(inspect.unwrap(candidate))))
    return None


def _run_for_good(loop: asyncio.AbstractEventLoop) -> None:
    """A candidate's sys.exit would end the loop."""
    while True:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_forever()


def _after_fork() -> None:
    for mirror in list(_mirrors):
        mirror._start_afresh()


@atexit.register
def _flush_all() -> None:
    deadline = time.monotonic() + _AT_EXIT_S
    for mirror in list(_mirrors):
        mirror.flush(max(deadline - time.monotonic(), 0))


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
