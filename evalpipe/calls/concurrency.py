"""How many calls to a model or a URL are in flight, learnt from how long they take.

The number is doubled for as long as the median latency holds. A server that only queues the further calls takes twice
as long over each, so the number goes back, and is then halved for as long as that shortens the latency. Latencies are
noisy, so each way is tried again in turn, after ever longer calms and on more calls.
"""

import asyncio
import math
from collections.abc import Awaitable, Callable
from dataclasses import dataclass

MOST = 64
_LEAST = 2
_INSTANT_S = 0.1
"""A latency under this is mostly our own work, and says nothing about the server."""
_UP, _DOWN = 2.0, 0.5
_BETWEEN = math.sqrt(2)
"""This ratio lies halfway between a latency that has held and one that has doubled."""
_FEWEST_LATENCIES = 12
_LONGEST_CALM = 256


@dataclass(frozen=True, eq=False, slots=True)
class Sent:
    """One call in flight."""

    at: float


class Concurrency:
    def __init__(self, first: int, *, most: int | None = None, timeout_s: float = math.inf) -> None:
        """Without `most` the number is fixed."""
        self.allowed, self.most = first, most or first
        self._first, self._adapts, self._timeout_s = first, most is not None, timeout_s
        self._in_flight = 0
        self._was_refused = self._on_trial = self._is_near_timeout = False
        self._factor = _UP
        """The change that is on trial, or else the next to be tried."""
        self._before_s = self._best_s = math.inf
        self._calm = _FEWEST_LATENCIES
        self._sample = _Sample(_FEWEST_LATENCIES)

    @property
    def is_full(self) -> bool:
        """Whether a call must wait, as one that is tried again does after the number has been lowered."""
        return self._adapts and self._in_flight >= self.allowed

    def start(self, now: float) -> Sent:
        sent = Sent(now)
        self._in_flight += 1
        if self._adapts and self._in_flight > self.allowed / 2:
            self._sample.admit(sent)
        return sent

    def end(self, sent: Sent, now: float, *, answered: bool) -> None:
        was_full, self._in_flight = self.is_full, self._in_flight - 1
        if answered:
            self._is_near_timeout = 2 * (now - sent.at) > self._timeout_s
        if self._was_refused:
            self.allowed = min(self.allowed + (answered and was_full), self.most)
        elif was_full and not answered and self._is_near_timeout:
            self._settle(_DOWN, next_trial=_DOWN)
        elif (median_s := self._sample.end(sent, now, answered)) is not None:
            self._adapt(max(median_s, _INSTANT_S))

    def refuse(self) -> None:
        """Note a 429. From now on the rate limiter finds the limit, and is always given one more call to try."""
        self._in_flight -= 1
        if self._adapts:
            self._was_refused = True
            self.allowed = min(self.allowed, max(self._in_flight + 1, self._first))

    def _adapt(self, median_s: float) -> None:
        before_s, self._before_s, self._best_s = self._before_s, median_s, min(self._best_s, median_s)
        if median_s == math.inf:
            # Where nothing at all is answered, fewer calls would only make the outage slower to find.
            self._settle(_DOWN if self._sample.has_answer else 1, next_trial=_DOWN)
        elif self._on_trial and self._factor == _UP and median_s > _BETWEEN * before_s:
            self._settle(_DOWN, next_trial=_DOWN)
        elif self._on_trial and self._factor == _DOWN and median_s > before_s / _BETWEEN:
            self._settle(_UP, next_trial=_UP)
        elif self._may_try(self._factor, median_s):
            self.allowed, self._on_trial = self._times(self._factor), True
            self._sample = _Sample(max(_FEWEST_LATENCIES, self.allowed // 2, self._calm // 4))
        else:
            is_fine = self.allowed == self.most and median_s <= 2 * self._best_s
            self._settle(1, next_trial=_UP if is_fine else 1 / self._factor)

    def _may_try(self, factor: float, median_s: float) -> bool:
        # A server that only queued the further calls must not time them out.
        return self._times(factor) != self.allowed and (factor == _DOWN or 2 * median_s < self._timeout_s)

    def _settle(self, factor: float, next_trial: float) -> None:
        self.allowed, self._on_trial, self._factor = self._times(factor), False, next_trial
        self._calm = min(2 * self._calm, _LONGEST_CALM)
        self._sample = _Sample(self._calm)

    def _times(self, factor: float) -> int:
        return min(max(int(self.allowed * factor), _LEAST), self.most)


class _Sample:
    """The latencies of the next few calls. Their median is known before the slowest have ended."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._waiting: set[Sent] = set()
        self._seconds: list[float] = []

    @property
    def has_answer(self) -> bool:
        return min(self._seconds) < math.inf

    def admit(self, sent: Sent) -> None:
        if len(self._waiting) + len(self._seconds) < self._size:
            self._waiting.add(sent)

    def end(self, sent: Sent, now: float, answered: bool) -> float | None:
        """Return the median if it is now known. A call that had no answer counts as endless."""
        if sent in self._waiting:
            self._waiting.remove(sent)
            self._seconds.append(now - sent.at if answered else math.inf)
        if len(self._waiting) + len(self._seconds) < self._size or len(self._seconds) <= self._size // 2:
            return None
        median_s = sorted(self._seconds)[self._size // 2]
        return median_s if all(now - waiting.at >= median_s for waiting in self._waiting) else None


async def keep_busy(allowed: Callable[[], int], make_next_call: Callable[[], Awaitable[bool]]) -> None:
    """Make calls, as many at once as are allowed at the time, until `make_next_call` says that none is left."""
    working, is_over = 0, False

    def add_workers() -> None:
        nonlocal working
        while working < allowed() and not is_over:
            workers.create_task(work())
            working += 1

    async def work() -> None:
        nonlocal working, is_over
        while working <= allowed() and not is_over:
            if await make_next_call():
                add_workers()
            else:
                is_over = True
        working -= 1

    async with asyncio.TaskGroup() as workers:
        add_workers()
