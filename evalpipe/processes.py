"""Spreads batches of pure Python work over the machine's cores. The results are those of `map`, in the same order.

The standard library's pool would either fork a process that has threads, or run the user's own script again, and its
workers outlive a parent that is killed. These end as soon as their input is closed.
"""

import gc
import os
import pickle
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import chain, islice
from queue import SimpleQueue
from typing import Any, TypeVar

from evalpipe.errors import EvalpipeError

_Batch = TypeVar("_Batch")
_Result = TypeVar("_Result")

FEWEST_BATCHES = 8
"""Fewer batches than this are done sooner than processes are started."""
_MOST_PROCESSES = 4
_START = "import sys; sys.path[:] = sys.argv[1:]; from evalpipe.processes import serve; serve()"


def map_batches(function: Callable[[_Batch], _Result], batches: Iterable[_Batch]) -> Iterator[_Result]:
    """Yield the function's result for each batch, reading only a few batches ahead. All three must be picklable."""
    rest = iter(batches)
    first, count = list(islice(rest, FEWEST_BATCHES)), min(os.cpu_count() or 1, _MOST_PROCESSES)
    if len(first) < FEWEST_BATCHES or count == 1:
        yield from map(function, chain(first, rest))
        return
    idle, coming = SimpleQueue[subprocess.Popen[bytes]](), deque[Future[_Result]]()
    with ExitStack() as processes, ThreadPoolExecutor(count) as threads:
        for _ in range(count):
            idle.put(process := _started())
            processes.callback(process.communicate)
        for batch in chain(first, rest):
            coming.append(threads.submit(_call, idle, pickle.dumps((function, batch))))
            if len(coming) > 2 * count:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()


def _started() -> subprocess.Popen[bytes]:
    command = [sys.executable, "-P", "-c", _START, *map(str, sys.path)]
    # In a session of its own, it is not interrupted by the terminal.
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, start_new_session=True)


def _call(idle: SimpleQueue[subprocess.Popen[bytes]], work: bytes) -> Any:
    process = idle.get()
    assert process.stdin
    assert process.stdout
    try:
        process.stdin.write(work)
        process.stdin.flush()
        return pickle.load(process.stdout)
    except (EOFError, BrokenPipeError, pickle.UnpicklingError):
        raise EvalpipeError(
            "A process that was doing part of the work has ended early. If no error is shown above, the machine may "
            "have run out of memory. Run the command again."
        ) from None
    finally:
        idle.put(process)


def serve() -> None:
    """Answer each function and batch on standard input with the result, until the other end is closed."""
    gc.set_threshold(200_000)
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError), open(1, "wb", closefd=False) as results:
        while True:
            function, batch = pickle.load(sys.stdin.buffer)
            results.write(pickle.dumps(function(batch)))
            results.flush()
