"""A long step stores its answers as it goes, since the journal goes with a runner that is thrown away."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from evalpipe.errors import EvalpipeError

EVERY_S = 60.0


@contextmanager
def checkpointing(save: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Yield a function to call often, which calls `save` once a minute. An error or an interrupt also calls it."""
    last = time.monotonic()

    def try_to_save() -> None:
        # An outage may have passed by the end of the step, which stores what is left and reports any that has not.
        with suppress(OSError, EvalpipeError):
            save()

    def save_if_due() -> None:
        nonlocal last
        if time.monotonic() - last >= EVERY_S:
            try_to_save()
            last = time.monotonic()

    try:
        yield save_if_due
    except BaseException:
        try_to_save()
        raise
