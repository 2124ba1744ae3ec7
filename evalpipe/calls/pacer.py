"""The one retry layer: when a call may start, how long it may take, and when to stop trying."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

from evalpipe.calls.completion import Completion
from evalpipe.calls.concurrency import Concurrency
from evalpipe.calls.error_texts import account_problem
from evalpipe.calls.failures import Failed, Throttled, Transient, Unreachable
from evalpipe.calls.quotas import Quotas
from evalpipe.calls.rate_limiter import LocalRateLimiter, Permit, RateLimiter, back_off
from evalpipe.config.callables import Limits
from evalpipe.errors import EvalpipeError

T = TypeVar("T")

RESUME = "Finished calls are kept, so the same command goes on from here."
PATIENCE_S = 100
"""How long a rate limit may let nothing through. It spans a provider's one-minute window."""
_OUTAGE_CALLS = 16


class Pacer:
    """All calls to one system or judge share a pacer, which keeps them within its limits and retries them."""

    def __init__(
        self, limits: Limits, where: str, limiter: RateLimiter | None = None, concurrency: Concurrency | None = None
    ) -> None:
        self._limits = limits
        self._where = where
        self._limiter = limiter or LocalRateLimiter(limits.requests_per_minute)
        self._queue, self._ended = asyncio.Lock(), asyncio.Event()
        self._throttled_since: float | None = None
        self._lost_in_a_row = 0
        self.concurrency = concurrency or Concurrency(limits.concurrency)
        self.outage: str | None = None
        """It is set once so many calls in a row are lost that the rest are not worth waiting for."""

    async def attempt(self, send: Callable[[], Awaitable[T]], *, retry_timeouts: bool = False) -> T:
        """Return what `send` returns. Failed is raised at once, and Transient when the retries are used up."""
        failures, clock = 0, asyncio.get_running_loop().time
        while True:
            try:
                return await self._send_once(await self._wait_for_permit(clock), clock, send, retry_timeouts)
            except Throttled:
                # A refused request was never worked on, so it uses up no retry.
                continue
            except Transient as failure:
                if failures == self._limits.retries:
                    self._note_lost_call(failure)
                    raise
                if failure.retry_after_s is None:
                    await asyncio.sleep(back_off(failures) * random.uniform(0.5, 1))
                else:
                    self._limiter.hold(until := clock() + max(failure.retry_after_s, back_off(failures)))
                    self._stop_if_held_too_long(failure, clock(), until)
                failures += 1

    async def _wait_for_permit(self, clock: Callable[[], float]) -> Permit:
        async with self._queue:
            while self.concurrency.is_full:
                self._ended.clear()
                await self._ended.wait()
            while not isinstance(permit_or_wait := self._limiter.take(clock()), Permit):
                self._ended.clear()
                with suppress(TimeoutError):
                    async with asyncio.timeout(permit_or_wait):
                        await self._ended.wait()
            return permit_or_wait

    async def _send_once(
        self, permit: Permit, clock: Callable[[], float], send: Callable[[], Awaitable[T]], retry_timeouts: bool
    ) -> T:
        sent = self.concurrency.start(clock())
        try:
            async with asyncio.timeout(self._limits.timeout_s):
                result = await self._unless_account_problem(send)
        except Throttled as failure:
            self.concurrency.refuse()
            self._stop_if_held_too_long(failure, clock(), self._limiter.refuse(permit, clock(), failure.retry_after_s))
            raise
        except Failed:
            self.concurrency.end(sent, clock(), answered=True)
            self._note_answer(permit, {})
            raise
        except BaseException as error:
            self.concurrency.end(sent, clock(), answered=False)
            self._limiter.end(permit, None)
            if isinstance(error, TimeoutError):
                why = f"no answer within {self._limits.timeout_s:g} s (timeout_s)"
                raise (Transient if retry_timeouts else Failed)(why) from None
            raise
        finally:
            self._ended.set()
        self.concurrency.end(sent, clock(), answered=True)
        self._note_answer(permit, result.quotas if isinstance(result, Completion) else {})
        return result

    async def _unless_account_problem(self, send: Callable[[], Awaitable[T]]) -> T:
        """The users' code and services pass their provider's error on, in an exception or under any status."""
        try:
            return await send()
        except (Failed, Transient) as failure:
            if problem := account_problem(str(failure), rate_limited=isinstance(failure, Throttled)):
                raise EvalpipeError(f"{self._where}: {problem} {RESUME}") from None
            raise

    def _note_answer(self, permit: Permit, quotas: Quotas) -> None:
        self._limiter.end(permit, quotas)
        self._throttled_since, self._lost_in_a_row = None, 0

    def _stop_if_held_too_long(self, failure: Transient, now: float, held_until: float) -> None:
        if self._throttled_since is None:
            self._throttled_since = now
        if held_until - self._throttled_since > PATIENCE_S:
            asked = f" and asks for a wait of {failure.retry_after_s:.0f} s" if failure.retry_after_s else ""
            raise EvalpipeError(
                f"{self._where} is held up by a rate limit{asked}: {failure}. "
                f"Try later, or lower its concurrency or requests_per_minute. {RESUME}"
            ) from None

    def _note_lost_call(self, failure: Transient) -> None:
        if isinstance(failure, Unreachable):
            raise EvalpipeError(f"{self._where} cannot be reached: {failure}. {failure.advice} {RESUME}") from None
        self._lost_in_a_row += 1
        # Failing calls are slow, so even a few of them end up holding every slot at once.
        if self._lost_in_a_row >= self.concurrency.allowed + _OUTAGE_CALLS:
            self.outage = f"not asked, after {self._lost_in_a_row} calls in a row had failed: {failure}"
