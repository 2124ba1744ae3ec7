"""The one retry layer: when a call may start, how long it may take, and when to stop trying."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from time import monotonic
from typing import TypeVar

from evalpipe.calls.failures import Failed, Throttled, Transient, Unreachable
from evalpipe.config.callables import Limits
from evalpipe.errors import EvalpipeError

T = TypeVar("T")

RESUME = "Finished calls are kept, so the same command goes on from here."
FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 20
PATIENCE_S = 100
"""How long a rate limit may let nothing through. It spans a provider's one-minute window."""
_OUTAGE_CALLS = 16


class Pacer:
    """Shared by all calls to one system or judge."""

    def __init__(self, limits: Limits, where: str) -> None:
        self._limits = limits
        self._where = where
        self._queue = asyncio.Lock()
        self._next_start = 0.0
        self._paused_at = self._paused_until = 0.0
        self._throttled_since: float | None = None
        self._pauses = 0
        self._lost_in_a_row = 0
        self.outage: str | None = None
        """Set once so many calls in a row are lost that the rest are not worth waiting for."""

    async def attempt(self, send: Callable[[], Awaitable[T]], *, retry_timeouts: bool = False) -> T:
        """What `send` returns. Raises Failed at once, and Transient when the retries are used up."""
        failures = 0
        while True:
            await self._turn()
            started = monotonic()
            try:
                return await self._once(send, retry_timeouts)
            except Throttled as failure:
                # A refused request was never worked on, so it uses up no retry.
                self._pause(failure, started)
            except Transient as failure:
                if failures == self._limits.retries:
                    self._lose(failure)
                    raise
                if failure.retry_after_s is None:
                    await asyncio.sleep(_wait(failures) * random.uniform(0.5, 1))
                else:
                    self._pause(failure, started)
                failures += 1

    async def _once(self, send: Callable[[], Awaitable[T]], retry_timeouts: bool) -> T:
        try:
            async with asyncio.timeout(self._limits.timeout_s):
                result = await send()
        except TimeoutError:
            why = f"no answer within {self._limits.timeout_s:g} s (timeout_s)"
            raise (Transient if retry_timeouts else Failed)(why) from None
        except Failed:
            self._note_answer()
            raise
        self._note_answer()
        return result

    def _note_answer(self) -> None:
        self._throttled_since, self._pauses, self._lost_in_a_row = None, 0, 0

    async def _turn(self) -> None:
        async with self._queue:
            # Another call may lengthen the pause while this one sleeps.
            while (wait := max(self._paused_until, self._next_start) - monotonic()) > 0:  # noqa: ASYNC110
                await asyncio.sleep(wait)
            if self._limits.requests_per_minute:
                self._next_start = monotonic() + 60 / self._limits.requests_per_minute

    def _pause(self, failure: Transient, started: float) -> None:
        now = monotonic()
        wait = failure.retry_after_s or 0.0
        # Calls that were in flight together were refused for one reason, and lengthen the back-off once.
        if started >= self._paused_at:
            wait = max(wait, _wait(self._pauses))
            self._paused_at = now
            self._pauses += 1
        self._paused_until = max(self._paused_until, now + wait)
        self._throttled_since = self._throttled_since or now
        if self._paused_until - self._throttled_since > PATIENCE_S:
            asked = f" and asks for a wait of {failure.retry_after_s:.0f} s" if failure.retry_after_s else ""
            raise EvalpipeError(
                f"{self._where} is held up by a rate limit{asked}: {failure}. "
                f"Try later, or lower its concurrency or requests_per_minute. {RESUME}"
            ) from None

    def _lose(self, failure: Transient) -> None:
        if isinstance(failure, Unreachable):
            raise EvalpipeError(
                f"{self._where} cannot be reached: {failure}. Start its server, or correct its address. {RESUME}"
            ) from None
        self._lost_in_a_row += 1
        # Failing calls are slow, so even a few of them end up holding every slot at once.
        if self._lost_in_a_row >= self._limits.concurrency + _OUTAGE_CALLS:
            self.outage = f"not asked, after {self._lost_in_a_row} calls in a row had failed: {failure}"


def _wait(failures: int) -> float:
    return min(FIRST_WAIT_S * 2.0 ** min(failures, 16), LONGEST_WAIT_S)
