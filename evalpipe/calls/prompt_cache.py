"""Getting the most from a provider's prompt cache, and never paying to store what no other call will read."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from contextlib import ExitStack, asynccontextmanager
from dataclasses import dataclass
from time import monotonic
from typing import Any, NamedTuple

from evalpipe.calls.completion import Messages
from evalpipe.calls.prices import NO_TOKENS, Usage, listing_of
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


def plain_messages(prefix: PromptPrefix, rest: str) -> Messages:
    return [{"role": "system", "content": prefix.system}, {"role": "user", "content": prefix.common + rest}]


@dataclass(slots=True)
class _PrefixState:
    size: float
    calls_left: int
    used_at: float | None = None
    written: asyncio.Event | None = None
    """It is there while the prefix's first call is in flight. A provider caches it only once that is answered."""


def first_of_each_ahead(prefixes: Sequence[PromptPrefix], concurrency: int) -> list[int]:
    """Order the calls so that those with a common prefix are together, and the first of them starts a wave earlier.

    >>> first_of_each_ahead([PromptPrefix("", common) for common in "abcabcabc"], concurrency=1)
    [0, 1, 3, 6, 2, 4, 7, 5, 8]
    """
    groups: dict[PromptPrefix | int, list[int]] = {}
    for index, prefix in enumerate(prefixes):
        groups.setdefault(prefix if prefix.common else index, []).append(index)
    order = [(index, index == group[0] and len(group) > 1) for group in groups.values() for index in group]
    starts = sorted(
        (position - (2 * concurrency + 0.5) * first, index) for position, (index, first) in enumerate(order)
    )
    return [index for _, index in starts]


class PromptCache:
    """What one run's calls have in common, where that is long enough for a provider to keep."""

    def __init__(self, route: Route, prefixes: Sequence[PromptPrefix]) -> None:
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
        counts, systems = Counter(prefixes), Counter(prefix.system for prefix in prefixes)
        sizes = {system: size_of(system) for system in systems}
        states = {PromptPrefix(system): _PrefixState(sizes[system], count) for system, count in systems.items()} | {
            prefix: _PrefixState(sizes[prefix.system] + size_of(prefix.common), count)
            for prefix, count in counts.items()
            if prefix.common
        }
        # A size is rough, and a mark on too short a prefix is ignored at no charge.
        self._states = {
            key: state
            for key, state in states.items()
            if state.calls_left > 1 and state.size >= 0.7 * self.least_tokens
        }
        self._readers = 0
        self._read = NO_TOKENS

    def shared(self, prefix: PromptPrefix) -> dict[PromptPrefix, float]:
        """Return the size of each part of this prefix that is worth caching, the shorter first."""
        if not self._states:
            return {}
        return {key: self._states[key].size for key in (PromptPrefix(prefix.system), prefix) if key in self._states}

    @asynccontextmanager
    async def using(self, prefix: PromptPrefix, *, again: bool) -> AsyncIterator[tuple[list[PromptPrefix], float]]:
        """Wait for any prefix that is being written, then yield those to mark and the size that should be cached."""
        marked, warm = [], 0.0
        with ExitStack() as after:
            for key, state in [(key, self._states[key]) for key in self.shared(prefix)]:
                while state.written:
                    await state.written.wait()
                state.calls_left -= not again
                if state.used_at is not None and monotonic() - state.used_at < _KEPT_S:
                    warm = state.size
                    after.callback(_used, state, None)
                elif state.calls_left > 0:
                    state.written = asyncio.Event()
                    after.callback(_used, state, state.written)
                else:
                    continue
                marked.append(key)
            yield marked, warm

    def note_reader(self, usage: Usage) -> None:
        """Record a call that was meant to read the cache. If such calls mostly write, caching is given up as a loss."""
        self._readers += 1
        self._read += usage
        if self._readers >= _READERS_TO_TELL and self._read.cache_written > self._read.cache_read:
            self._states = {}

    def messages(self, prefix: PromptPrefix, rest: str, marked: Sequence[PromptPrefix] = ()) -> Messages:
        """Build the messages, whose text is the same with cache marks and without."""
        system, user = messages = plain_messages(prefix, rest)
        for key in marked if self.mark else ():
            if key.common:
                user["content"] = [{"type": "text", "text": key.common, **self.mark}, {"type": "text", "text": rest}]
            else:
                system["content"] = [{"type": "text", "text": key.system, **self.mark}]
        return messages


def _used(state: _PrefixState, written: asyncio.Event | None) -> None:
    """A call that failed counts as a use too, or the others would go one by one through an outage."""
    state.used_at = monotonic()
    if written:
        state.written = None
        written.set()
