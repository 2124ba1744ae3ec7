"""The process that holds a commit's code. It answers one request at a time, and ends with the one that started it."""

import os
import signal
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from multiprocessing.connection import Connection
from typing import Any

from evalpipe.calls.secrets import public
from evalpipe.errors import EvalpipeError
from evalpipe.progress import Advance, watched_by
from evalpipe.systems import running
from evalpipe.systems.commits.project_copy import cases_in, opened
from evalpipe.systems.origin import origin_of
from evalpipe.systems.system import is_opaque

_LOOK_UP_S = 0.2


def serve(descriptor: int) -> None:
    os.set_inheritable(descriptor, False)
    connection, sending = Connection(descriptor), threading.Lock()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    threading.Thread(target=_interrupt_once_orphaned, args=[os.getppid()], daemon=True).start()

    def send(kind: str, value: Any) -> None:
        with sending:
            connection.send((kind, value))

    @contextmanager
    def forwarded(_label: str, _total: int | None) -> Iterator[Advance]:
        yield lambda count: send("advance", count)

    @contextmanager
    def errors_sent() -> Iterator[None]:
        try:
            yield
        except (EvalpipeError, OSError) as error:
            send("error", error)
        except Exception:
            send("error", RuntimeError(traceback.format_exc()))

    with suppress(KeyboardInterrupt, ConnectionError), errors_sent(), opened(connection.recv()) as (workspace, system):
        config = workspace.config.systems[system.name]
        url = config.http and public(config.http.url, f"systems.{system.name}")
        send(
            "result", (system, config, url, is_opaque(workspace, system.name), origin_of(workspace, system.name).files)
        )
        with suppress(EOFError), watched_by(forwarded):
            while True:
                function, arguments = connection.recv()
                with errors_sent():
                    if "call_usage" in arguments:
                        arguments["keep"] = lambda outputs: send("keep", outputs)
                    try:
                        if function == "cases":
                            result = cases_in(workspace)
                        else:
                            result = getattr(running, function)(workspace, system, **arguments)
                    finally:
                        send("usage", arguments.get("call_usage"))
                    send("result", result)


def _interrupt_once_orphaned(parent: int) -> None:
    """A command that was killed must not go on paying for calls."""
    while os.getppid() == parent:
        time.sleep(_LOOK_UP_S)
    os.kill(os.getpid(), signal.SIGINT)
