"""Running calls on an event loop of their own."""

import asyncio
import threading
from collections.abc import Callable, Coroutine
from concurrent.futures import Future, wait
from contextlib import suppress
from typing import Any

_LOOK_UP_S = 0.1


def on_its_own_loop(work: Coroutine[Any, Any, None], meanwhile: Callable[[], None] = lambda: None) -> None:
    """Run `work` in another thread, as the caller's may have a loop already. An interrupt cancels it in good order."""
    started: Future[asyncio.Task[Any]] = Future()
    ended: Future[BaseException | None] = Future()

    async def main() -> None:
        started.set_result(task := asyncio.create_task(work))
        await task

    def serve() -> None:
        try:
            asyncio.run(main())
        except BaseException as error:
            ended.set_result(error.exceptions[0] if isinstance(error, BaseExceptionGroup) else error)
        else:
            ended.set_result(None)

    threading.Thread(target=serve, name="evalpipe-calls", daemon=True).start()
    try:
        # A signal that another thread receives does not wake this one, so it looks up now and then.
        while not wait([ended], _LOOK_UP_S).done:
            meanwhile()
    except BaseException:
        task = started.result()
        while not ended.done():
            with suppress(RuntimeError):  # the loop has just closed
                task.get_loop().call_soon_threadsafe(task.cancel)
            wait([ended], 10 * _LOOK_UP_S)
        raise
    if (error := ended.result()) is not None:
        raise error
