"""While the users' code holds sealed text, whatever it prints or logs is discarded.

It cannot be told apart from the rest of the process, so the whole process is muted: Python's streams, the descriptors
that native code and child processes write to, and `logging`, whose handlers may write to any file.
"""

import ctypes
import logging
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TextIO
from weakref import WeakSet

_STDOUT, _STDERR = 1, 2
_true_stderr: list[int] = []
"""A copy of standard error's descriptor for each block that is muted, outermost first."""
_left_running = WeakSet[threading.Thread]()
"""Threads that outlived a muted block, as a function that timed out does. They stay muted."""


@contextmanager
def muted() -> Iterator[None]:
    threads, streams = set(threading.enumerate()), (sys.stdout, sys.stderr)
    disabled_below = logging.root.manager.disable
    _blank_late_records()
    _flush(streams)
    with ExitStack() as undo:
        undo.enter_context(_to_nowhere(_STDOUT))
        _true_stderr.append(undo.enter_context(_to_nowhere(_STDERR)))
        sys.stdout, sys.stderr = (stream if isinstance(stream, _Stream) else _Stream(stream) for stream in streams)
        logging.disable(sys.maxsize)
        try:
            yield
        finally:
            left_running = set(threading.enumerate()) - threads
            _left_running.update(left_running)
            _flush([*streams, sys.__stdout__, sys.__stderr__])
            logging.disable(disabled_below)
            _true_stderr.pop()
            if not left_running:
                sys.stdout, sys.stderr = streams


def muted_stderr() -> int | None:
    """Inside a muted block, return the descriptor that still leads to standard error, for evalpipe's own progress."""
    return _true_stderr[0] if _true_stderr else None


class _Stream:
    """A stream that works again after the block, since a module that was imported inside may have kept it."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream

    def write(self, text: str) -> int:
        return len(text) if _true_stderr or threading.current_thread() in _left_running else self._stream.write(text)

    def writelines(self, lines: Iterable[str]) -> None:
        self.write("".join(lines))

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _to_nowhere(descriptor: int) -> Iterator[int]:
    saved = os.dup(descriptor)
    try:
        with Path(os.devnull).open("wb") as nowhere:
            os.dup2(nowhere.fileno(), descriptor)
        yield saved
    finally:
        os.dup2(saved, descriptor)
        os.close(saved)


def _flush(streams: Iterable[TextIO | None]) -> None:
    """What waits in a buffer, Python's or C's, would otherwise come out on the other side of the muting."""
    for stream in streams:
        if stream is not None and not stream.closed:
            stream.flush()
    ctypes.CDLL(None).fflush(None)


@cache
def _blank_late_records() -> None:
    make_record = logging.getLogRecordFactory()

    def make_blank_if_late(*arguments: Any, **options: Any) -> logging.LogRecord:
        record = make_record(*arguments, **options)
        if threading.current_thread() in _left_running:
            record.msg, record.args, record.exc_info = "(withheld, as it may quote a sealed item)", (), None
        return record

    logging.setLogRecordFactory(make_blank_if_late)
