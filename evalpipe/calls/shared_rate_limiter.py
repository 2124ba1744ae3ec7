"""One rate limiter for all of a team's machines: what any of them learns of a provider's limits binds them all.

Its state lies in Redis, on Redis's clock. A step works on the copy that was last seen, and counts only if that is still
what Redis holds; otherwise it is done again on the newer one.
"""

import io
import math
import pickle
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

from evalpipe.calls import quotas, rate_limiter
from evalpipe.calls.pacer import PATIENCE_S
from evalpipe.calls.rate_limiter import LocalRateLimiter, Permit
from evalpipe.calls.team_redis import redis_of
from evalpipe.config.callables import Callee, Limits
from evalpipe.config.services import Services
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest, file_digest

T = TypeVar("T")

_LOOK_AGAIN_S = 0.1
_SWAP = """
local held = redis.call('GET', KEYS[1]) or ''
if held ~= ARGV[1] then return held end
redis.call('SET', KEYS[1], ARGV[2], 'EX', ARGV[3])
"""


def shared_rate_limiter(services: Services | None, limits: Limits, where: str) -> "SharedRateLimiter | None":
    """Return the team's limiter, if the callee has a limit to meet. All who call one model share a limiter."""
    if not (services and services.redis and isinstance(limits, Callee)):
        return None
    if limits.kind == "model":
        return SharedRateLimiter(services, digest(limits.model, limits.api_base, limits.api_key_env), limits)
    is_limited = limits.kind == "http" or limits.model or limits.requests_per_minute
    return SharedRateLimiter(services, digest(where), limits) if is_limited else None


@dataclass
class _State:
    limiter: LocalRateLimiter = field(default_factory=lambda: LocalRateLimiter(None))
    deadlines: dict[int, float] = field(default_factory=dict)
    """For each permit in flight, when it ends at the latest. A worker that is killed ends none of its own."""


class SharedRateLimiter:
    def __init__(self, services: Services, name: str, limits: Limits) -> None:
        self._services, self._limits, self._last_state = services, limits, b""
        self._key = f"evalpipe:pace:{_code_digest()}:{name}"
        self._gap_s = 60 / limits.requests_per_minute if limits.requests_per_minute else 0.0
        with redis_of(services) as redis:
            self._swap = redis.register_script(_SWAP)
            # An answer that was slow to come gives too small a difference.
            self._ahead_s = max(_seconds(redis.time()) - time.monotonic() for _ in range(5))

    def take(self, now: float) -> Permit | float:
        def step(state: _State) -> Permit | float:
            for number in [number for number, deadline in state.deadlines.items() if deadline < redis_time]:
                del state.deadlines[number]
                state.limiter.end(Permit(number, redis_time, 0), None)
            state.limiter.least_gap_s = self._gap_s
            if isinstance(permit := state.limiter.take(redis_time), Permit):
                state.deadlines[permit.number] = redis_time + self._limits.timeout_s + 1
                return permit
            # Nothing wakes this process when another's call ends.
            return min(permit, _LOOK_AGAIN_S)

        redis_time = now + self._ahead_s
        return self._atomically(step)

    def end(self, permit: Permit, quotas: quotas.Quotas | None) -> None:
        def step(state: _State) -> None:
            if state.deadlines.pop(permit.number, None):
                state.limiter.end(permit, quotas)

        # The answer in hand is paid for, and must reach the journal. The next permit will report the outage.
        with suppress(EvalpipeError):
            self._atomically(step)

    def refuse(self, permit: Permit, now: float, retry_after_s: float | None) -> float:
        # After a longer wait than this process will bear, the others must get to ask, and to give up as well.
        redis_time, wait_s = now + self._ahead_s, retry_after_s and min(retry_after_s, PATIENCE_S)

        def step(state: _State) -> float:
            if state.deadlines.pop(permit.number, None):
                return state.limiter.refuse(permit, redis_time, wait_s)
            state.limiter.hold(until := redis_time + (wait_s or rate_limiter.FIRST_WAIT_S))
            return until

        return max(self._atomically(step) - self._ahead_s, now + (retry_after_s or 0))

    def hold(self, until: float) -> None:
        redis_time = min(until, time.monotonic() + PATIENCE_S) + self._ahead_s
        self._atomically(lambda state: state.limiter.hold(redis_time))

    def _atomically(self, step: Callable[[_State], T]) -> T:
        idle_s = math.ceil(max(self._limits.timeout_s, self._gap_s, PATIENCE_S)) + 1
        with redis_of(self._services):
            while True:
                result = step(
                    state := _StateUnpickler(io.BytesIO(self._last_state)).load() if self._last_state else _State()
                )
                changed = pickle.dumps(state)
                newer = self._swap([self._key], [self._last_state, changed, idle_s])
                self._last_state = changed if newer is None else newer
                if newer is None:
                    return result


class _StateUnpickler(pickle.Unpickler):
    """What is read from Redis can make the parts of a rate limiter, and run no other code."""

    def find_class(self, module: str, name: str) -> Any:
        for kind in (_State, deque, quotas.Bucket, *vars(rate_limiter).values()):
            is_a_part = isinstance(kind, type) and (kind is deque or kind.__module__.startswith("evalpipe.calls."))
            if is_a_part and (kind.__module__, kind.__name__) == (module, name):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a rate limiter")


def _code_digest() -> str:
    """Releases that keep a limiter's state in different shapes must not read each other's."""
    return digest([file_digest(Path(str(file))) for file in (__file__, rate_limiter.__file__, quotas.__file__)])


def _seconds(seconds_and_microseconds: Any) -> float:
    return float(seconds_and_microseconds[0] + seconds_and_microseconds[1] / 1e6)
