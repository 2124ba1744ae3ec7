"""A long step stores its answers as it goes, since the journal goes with a runner that is thrown away."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from evalpipe.errors import EvalpipeError

EVERY_S = 60.0


@contextmanager
def kept(keep: Callable[[], None]) -> Iterator[Callable[[], None]]:
    """Gives a function to call often, which calls `keep` when that is due. So does an error or an interrupt inside."""
    last = time.monotonic()

    def try_to_keep() -> None:
        # An outage may have passed by the end of the step, which stores what is left and reports any that has not.
        with suppress(OSError, EvalpipeError):
            keep()

    def keep_if_due() -> None:
        nonlocal last
        if time.monotonic() - last >= EVERY_S:
            try_to_keep()
            last = time.monotonic()

    try:
        yield keep_if_due
    except BaseException:
        try_to_keep()
        raise
