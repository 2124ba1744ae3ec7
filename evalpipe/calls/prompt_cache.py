"""Getting the most from a provider's prompt cache, and never paying to store what no other call will read."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

from evalpipe.calls.completion import Messages
from evalpipe.calls.prices import Usage, listing_of
from evalpipe.calls.route import Route
from evalpipe.calls.tokens import size_of

_LEAST_TOKENS = 1024
_KEPT_S = 240
"""Anthropic keeps a prefix for five minutes from its last use."""
_READERS_TO_TELL = 16


class PromptPrefix(NamedTuple):
    """The start of a prompt, which other calls may share."""

    system: str
    common: str = ""
    """The start of the user's message."""


def plain_messages(opening: PromptPrefix, own: str) -> Messages:
    return [{"role": "system", "content": opening.system}, {"role": "user", "content": opening.common + own}]


@dataclass(slots=True)
class _Prefix:
    size: float
    calls_left: int
    used_at: float | None = None
    written: asyncio.Event | None = None
    """While its first call is in flight. A provider can serve it only once that is answered."""


def first_of_each_ahead(openings: Sequence[PromptPrefix], concurrency: int) -> list[int]:
    """An order in which calls with a common part are together, and the first of them a wave before the others.

    >>> first_of_each_ahead([Opening("", common) for common in "abcabcabc"], concurrency=1)
    [0, 1, 3, 6, 2, 4, 7, 5, 8]
    """
    groups: dict[PromptPrefix | int, list[int]] = {}
    for place, opening in enumerate(openings):
        groups.setdefault(opening if opening.common else place, []).append(place)
    order = [(place, place == group[0] and len(group) > 1) for group in groups.values() for place in group]
    turns = sorted((turn - (2 * concurrency + 0.5) * first, place) for turn, (place, first) in enumerate(order))
    return [place for _, place in turns]


class PromptCache:
    """What one run's calls have in common, where that is long enough for a provider to keep."""

    def __init__(self, route: Route, openings: Sequence[PromptPrefix]) -> None:
        listed = listing_of(route.provider, route.name)
        self.parameters: dict[str, Any] = {}
        self.mark: dict[str, Any] = {}
        """What asks for a prefix to be kept, at providers that charge for that."""
        if route.provider == "anthropic" or (not route.direct and "claude" in route.name):
            self.mark = {"cache_control": {"type": "ephemeral"}}
        elif route.provider == "openai" and listed.get("supports_prompt_cache_breakpoint"):
            # Left to themselves these models store every whole prompt, at a surcharge.
            self.parameters = {"prompt_cache_options": {"mode": "explicit"}}
            self.mark = {"prompt_cache_breakpoint": {"mode": "explicit"}}
        self.least_tokens = listed.get("prompt_cache_min_tokens", _LEAST_TOKENS)
        counts, systems = Counter(openings), Counter(opening.system for opening in openings)
        sizes = {system: size_of(system) for system in systems}
        prefixes = {PromptPrefix(system): _Prefix(sizes[system], count) for system, count in systems.items()} | {
            one: _Prefix(sizes[one.system] + size_of(one.common), count) for one, count in counts.items() if one.common
        }
        # A size is rough, and a mark on too short a prefix is ignored at no charge.
        self._prefixes = {
            key: one for key, one in prefixes.items() if one.calls_left > 1 and one.size >= 0.7 * self.least_tokens
        }
        self._readers = 0
        self._read = Usage(0, 0)

    def shared(self, opening: PromptPrefix) -> dict[PromptPrefix, float]:
        """The size of each of its prefixes that is worth keeping, the shorter first."""
        if not self._prefixes:
            return {}
        return {
            key: self._prefixes[key].size for key in (PromptPrefix(opening.system), opening) if key in self._prefixes
        }

    @asynccontextmanager
    async def turn(self, opening: PromptPrefix, *, again: bool) -> AsyncIterator[tuple[list[PromptPrefix], float]]:
        """The prefixes to mark, and the size that should be read from the cache. Waits for any being written."""
        marked, warm = [], 0.0
        with ExitStack() as after:
            for key, prefix in [(key, self._prefixes[key]) for key in self.shared(opening)]:
                while prefix.written:
                    await prefix.written.wait()
                prefix.calls_left -= not again
                if prefix.used_at is not None and monotonic() - prefix.used_at < _KEPT_S:
                    warm = prefix.size
                    after.callback(_used, prefix, None)
                elif prefix.calls_left > 0:
                    prefix.written = asyncio.Event()
                    after.callback(_used, prefix, prefix.written)
                else:
                    continue
                marked.append(key)
            yield marked, warm

    def note_reader(self, usage: Usage) -> None:
        """Of a call that was to read and not to write. If such calls mostly write, storing costs more than it saves."""
        self._readers += 1
        self._read += usage
        if self._readers >= _READERS_TO_TELL and self._read.cache_written > self._read.cache_read:
            self._prefixes = {}

    def messages(self, opening: PromptPrefix, own: str, marked: Sequence[PromptPrefix] = ()) -> Messages:
        """The text is the same with marks and without."""
        system, user = messages = plain_messages(opening, own)
        for key in marked if self.mark else ():
            if key.common:
                user["content"] = [{"type": "text", "text": key.common, **self.mark}, {"type": "text", "text": own}]
            else:
                system["content"] = [{"type": "text", "text": key.system, **self.mark}]
        return messages


def _used(prefix: _Prefix, written: asyncio.Event | None) -> None:
    """Even by a call that failed: the others must not go on one by one through an outage."""
    prefix.used_at = monotonic()
    if written:
        prefix.written = None
        written.set()
