"""A provider's limits, on any clock: the tests run them on a virtual one, and the benchmark in a real server."""

import asyncio
import math
import random
import selectors
from collections import deque
from dataclasses import dataclass, field
from functools import partial

from evalpipe.calls.completion import Completion
from evalpipe.calls.concurrency import MOST, Concurrency, keep_busy
from evalpipe.calls.failures import Throttled
from evalpipe.calls.pacer import Pacer
from evalpipe.calls.quotas import quotas_in
from evalpipe.config.callables import Limits


@dataclass
class Quota:
    """So many requests or tokens a minute: a `bucket` that holds `span_s` of them, or a `fixed` or `sliding` window."""

    per_minute: float
    unit: str = "requests"
    shape: str = "bucket"
    span_s: float = 60
    headers: str | None = None
    retry_after: bool = False
    used: float = 0
    _held: float = 0
    _at: float = 0
    _log: deque = field(default_factory=deque)

    @property
    def size(self):
        return self.per_minute * self.span_s / 60

    def take(self, now, tokens):
        """Whether a request is let in, and the reply's headers. `now` counts from the first request."""
        amount = 1 if self.unit == "requests" else tokens
        if self.shape == "bucket":
            self._held = max(self._held - (now - self._at) * self.per_minute / 60, 0)
            wait = (self._held + amount - self.size) * 60 / self.per_minute
        else:
            start = now - self.span_s if self.shape == "sliding" else now - now % self.span_s
            while self._log and self._log[0][0] < start:
                self._held -= self._log.popleft()[1]
            wait = (self._log[0][0] if self._log and self.shape == "sliding" else start) + self.span_s - now
        self._at = now
        if self._held + amount > self.size:
            return False, {"retry-after": str(math.ceil(wait))} if self.retry_after else {}
        self._held += amount
        self.used += amount
        self._log.append((now, amount))
        return True, self._stated()

    def offered(self, seconds):
        """The most that could have been used by then."""
        if self.shape == "bucket":
            return self.size + seconds * self.per_minute / 60
        return self.size * max(seconds / self.span_s, 1)

    def _stated(self):
        limit, left = str(int(self.per_minute)), str(int(self.per_minute - self._held))
        if self.headers == "openai":
            return {f"x-ratelimit-limit-{self.unit}": limit, f"x-ratelimit-remaining-{self.unit}": left}
        name = f"anthropic-ratelimit-{self.unit.replace('tokens', 'input-tokens')}"
        return {f"{name}-limit": limit, f"{name}-remaining": left} if self.headers else {}


class _Skipping(selectors.SelectSelector):
    now = 0.0

    def select(self, timeout=None):
        assert timeout is not None, "every task waits for another"
        self.now += timeout and max(timeout, 1e-6)
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """Time jumps to the next timer."""

    def __init__(self):
        self._clock = _Skipping()
        super().__init__(self._clock)

    def time(self):
        return self._clock.now


def simulate(quota=None, cap=math.inf, *, calls, concurrency=64, latency_s=1.0, seed=0):
    """The share of the tighter limit that the pacer used, and the share of its requests that were refused."""
    rng, loop = random.Random(seed), VirtualLoop()
    queue = iter([int(rng.lognormvariate(6.5, 0.7)) for _ in range(calls)])
    refused = in_flight = busy_s = last_start = 0

    async def send(tokens):
        nonlocal refused, in_flight, busy_s, last_start
        await asyncio.sleep(rng.uniform(0.01, 0.03))
        accepted, headers = quota.take(loop.time(), tokens) if quota and in_flight < cap else (in_flight < cap, {})
        if accepted:
            in_flight, last_start = in_flight + 1, loop.time()
            await asyncio.sleep(seconds := latency_s * rng.lognormvariate(0, 0.4))
            in_flight, busy_s = in_flight - 1, busy_s + seconds
        await asyncio.sleep(0.01)
        if not accepted:
            refused += 1
            raise Throttled("HTTP 429", float(headers["retry-after"]) if headers else None)
        return Completion("", None, None, None, 0, quotas_in(headers))

    _run(loop, Concurrency(concurrency) if concurrency else adapting(), (partial(send, tokens) for tokens in queue))
    used = max(quota.used / quota.offered(last_start) if quota else 0, busy_s / cap / last_start)
    return used, refused / (refused + calls)


def adapting():
    return Concurrency(8, most=MOST, timeout_s=120)


def simulate_queue(slots, *, calls, latency_s=1.0, spread=0.4, seed=0):
    """A server that works on so many calls at once and queues the rest: its mean busy slots, and each latency."""
    rng, loop = random.Random(seed), VirtualLoop()
    free, busy_s, latencies = asyncio.Semaphore(slots), [], []

    async def send():
        started = loop.time()
        async with free:
            await asyncio.sleep(seconds := latency_s * rng.lognormvariate(0, spread))
        busy_s.append(seconds)
        latencies.append(loop.time() - started)

    _run(loop, adapting(), iter([send] * calls))
    return sum(busy_s) / loop.time(), latencies


def _run(loop, concurrency, sends):
    async def main():
        pacer = Pacer(Limits(), "judges.j1", concurrency=concurrency)

        async def make_next_call():
            if send := next(sends, None):
                await pacer.attempt(send, retry_timeouts=True)
            return send is not None

        await keep_busy(lambda: concurrency.allowed, make_next_call)

    with asyncio.Runner(loop_factory=lambda: loop) as runner:
        runner.run(main())
