"""Calling the users' functions. One that hangs holds up neither the run nor the end of the process."""

import asyncio
import inspect
import os
import threading
from collections.abc import Awaitable, Callable, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import Context
from functools import cache
from itertools import takewhile
from queue import Empty, SimpleQueue
from time import perf_counter
from typing import Any

from evalpipe.calls.error_texts import is_about_a_service
from evalpipe.calls.failures import Failed, excerpt

_STUCK_AFTER_S = 1
_IDLE: list[SimpleQueue[Callable[[], None]]] = []
"""Each thread that waits for a call has its inbox here. A forked process has none of those threads."""
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_IDLE.clear)


class UserFunction:
    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    async def __call__(self, *arguments: Any, **options: Any) -> tuple[Any, float]:
        """Return its result and its latency in milliseconds. Whatever it raises, even SystemExit, becomes Failed."""
        outcome: Future[tuple[Any, float]] = Future()
        outcome.set_running_or_notify_cancel()

        def call() -> None:
            started = perf_counter()
            try:
                outcome.set_result((self._function(*arguments, **options), (perf_counter() - started) * 1000))
            except BaseException as error:
                outcome.set_exception(_failure(error))

        _on_an_idle_thread(call)
        value, latency_ms = await asyncio.wrap_future(outcome)
        if inspect.isawaitable(value):
            value, more_ms = await _on_the_users_loop(value)
            latency_ms += more_ms
        return value, latency_ms


def _on_an_idle_thread(call: Callable[[], None]) -> None:
    """An executor's threads are joined at exit, so a hung one would keep the process alive. These are not."""
    try:
        inbox = _IDLE.pop()
    except IndexError:
        inbox = SimpleQueue()
        threading.Thread(target=_serve, args=[inbox], name="evalpipe-function", daemon=True).start()
    inbox.put(call)


def _serve(inbox: SimpleQueue[Callable[[], None]]) -> None:
    while True:
        Context().run(inbox.get())
        _IDLE.append(inbox)


@contextmanager
def on_a_thread(function: Callable[..., Any], calls: Iterable[tuple[Any, ...]]) -> Iterator[Callable[[float], Any]]:
    """Make many quick calls in a row. They run ahead, as a handover for each would cost more than the call itself.

    Yields a function that waits so many seconds for the next answer. None may follow one that raised or timed out.
    """
    answered: SimpleQueue[tuple[Any, BaseException | None]] = SimpleQueue()
    ended = threading.Event()

    def work() -> None:
        try:
            for arguments in takewhile(lambda _: not ended.is_set(), calls):
                value = function(*arguments)
                answered.put((asyncio.run(_on_the_users_loop(value))[0] if inspect.isawaitable(value) else value, None))
        except BaseException as error:
            answered.put((None, error))

    def next_answer(timeout_s: float) -> Any:
        try:
            value, error = answered.get(timeout=timeout_s)
        except Empty:
            raise TimeoutError(f"no answer within {timeout_s:g} s") from None
        if error is not None:
            raise error
        return value

    threading.Thread(target=work, name="evalpipe-function", daemon=True).start()
    try:
        yield next_answer
    finally:
        ended.set()


def _failure(error: BaseException) -> Failed:
    """Describe the exception, and with it a service's fault that it wraps, which decides whether to ask again."""
    chain = [error]
    for link in chain:
        causes = link.exceptions if isinstance(link, BaseExceptionGroup) else [link.__cause__]
        chain.extend(cause for cause in causes if cause is not None and cause not in chain)
    texts = [excerpt(f"{type(link).__name__}: {link}") for link in chain]
    fault = next(filter(is_about_a_service, texts), texts[0])
    return Failed(texts[0] if fault == texts[0] else f"{texts[0]}, caused by {fault}")


@cache
def _users_loop() -> asyncio.AbstractEventLoop:
    """The users' coroutines share a lasting loop: one that blocks would freeze ours, and clients are tied to a loop."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="evalpipe-coroutines", daemon=True).start()
    return loop


async def _on_the_users_loop(awaitable: Awaitable[Any]) -> tuple[Any, float]:
    async def timed() -> tuple[Any, float]:
        started = perf_counter()
        try:
            return await awaitable, (perf_counter() - started) * 1000
        except BaseException as error:
            raise _failure(error) from None

    loop = _users_loop()
    try:
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(timed(), loop))
    except asyncio.CancelledError:
        # If this call has blocked the loop for good, later ones must not be blamed for it.
        ping = asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asyncio.sleep(0), loop))
        await asyncio.wait([ping], timeout=_STUCK_AFTER_S)
        if not ping.done() and _users_loop() is loop:
            _users_loop.cache_clear()
        raise
