"""How long work tells whoever is watching that it moves. With nobody watching it costs nothing."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

Advance = Callable[[int], None]
Watcher = Callable[[str, int | None], AbstractContextManager[Advance]]

_watchers: list[Watcher] = []


@contextmanager
def watched_by(watcher: Watcher) -> Iterator[None]:
    """Show all work inside this block to `watcher`."""
    _watchers.append(watcher)
    try:
        yield
    finally:
        _watchers.remove(watcher)


@contextmanager
def track(label: str, total: int | None = None) -> Iterator[Advance]:
    """Announce `total` units of work, and give the function that counts finished ones."""
    if _watchers:
        with _watchers[-1](label, total) as advance:
            yield advance
    else:
        yield lambda _: None
