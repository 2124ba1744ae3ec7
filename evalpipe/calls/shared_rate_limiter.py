"""One pace for all of a team's machines: what any of them learns of a provider's limits binds them all.

The pace lies in Redis, on Redis's clock. A step works on the copy that was last seen, and counts only if that is still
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

from evalpipe.calls import quotas
from evalpipe.calls import rate_limiter as pace
from evalpipe.calls.pacer import PATIENCE_S
from evalpipe.calls.rate_limiter import LocalPace, Permit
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


def shared_pace(services: Services | None, limits: Limits, where: str) -> "SharedPace | None":
    """A model's is that of every system and judge that calls it. There is none for code that has no limit to meet."""
    if not (services and services.redis and isinstance(limits, Callee)):
        return None
    if limits.kind == "model":
        return SharedPace(services, digest(limits.model, limits.api_base, limits.api_key_env), limits)
    is_limited = limits.kind == "http" or limits.model or limits.requests_per_minute
    return SharedPace(services, digest(where), limits) if is_limited else None


@dataclass
class _State:
    pace: LocalPace = field(default_factory=lambda: LocalPace(None))
    deadlines: dict[int, float] = field(default_factory=dict)
    """By each turn in flight, when it is over at the latest. A worker that is killed ends none of its own."""


class SharedPace:
    def __init__(self, services: Services, name: str, limits: Limits) -> None:
        self._services, self._limits, self._seen = services, limits, b""
        self._key = f"evalpipe:pace:{_code_digest()}:{name}"
        self._gap_s = 60 / limits.requests_per_minute if limits.requests_per_minute else 0.0
        with redis_of(services) as redis:
            self._swap = redis.register_script(_SWAP)
            # An answer that was slow to come gives too small a difference.
            self._ahead_s = max(_seconds(redis.time()) - time.monotonic() for _ in range(5))

    def take(self, now: float) -> Permit | float:
        def step(state: _State) -> Permit | float:
            for number in [number for number, deadline in state.deadlines.items() if deadline < there]:
                del state.deadlines[number]
                state.pace.end(Permit(number, there, 0), None)
            state.pace.least_gap_s = self._gap_s
            if isinstance(turn := state.pace.take(there), Permit):
                state.deadlines[turn.number] = there + self._limits.timeout_s + 1
                return turn
            # Nothing wakes this process when another's call ends.
            return min(turn, _LOOK_AGAIN_S)

        there = now + self._ahead_s
        return self._atomically(step)

    def end(self, turn: Permit, quotas: quotas.Quotas | None) -> None:
        def step(state: _State) -> None:
            if state.deadlines.pop(turn.number, None):
                state.pace.end(turn, quotas)

        # The answer in hand is paid for, and must reach the journal. The next turn will report the outage.
        with suppress(EvalpipeError):
            self._atomically(step)

    def refuse(self, turn: Permit, now: float, retry_after_s: float | None) -> float:
        # After a longer wait than this process will bear, the others must get to ask, and to give up as well.
        there, wait_s = now + self._ahead_s, retry_after_s and min(retry_after_s, PATIENCE_S)

        def step(state: _State) -> float:
            if state.deadlines.pop(turn.number, None):
                return state.pace.refuse(turn, there, wait_s)
            state.pace.hold(until := there + (wait_s or pace.FIRST_WAIT_S))
            return until

        return max(self._atomically(step) - self._ahead_s, now + (retry_after_s or 0))

    def hold(self, until: float) -> None:
        there = min(until, time.monotonic() + PATIENCE_S) + self._ahead_s
        self._atomically(lambda state: state.pace.hold(there))

    def _atomically(self, step: Callable[[_State], T]) -> T:
        idle_s = math.ceil(max(self._limits.timeout_s, self._gap_s, PATIENCE_S)) + 1
        with redis_of(self._services):
            while True:
                result = step(state := _OnlyPaces(io.BytesIO(self._seen)).load() if self._seen else _State())
                changed = pickle.dumps(state)
                newer = self._swap([self._key], [self._seen, changed, idle_s])
                self._seen = changed if newer is None else newer
                if newer is None:
                    return result


class _OnlyPaces(pickle.Unpickler):
    """What is read from Redis can make the parts of a pace, and run no other code."""

    def find_class(self, module: str, name: str) -> Any:
        for kind in (_State, deque, quotas.Bucket, *vars(pace).values()):
            is_a_part = isinstance(kind, type) and (kind is deque or kind.__module__.startswith("evalpipe.calls."))
            if is_a_part and (kind.__module__, kind.__name__) == (module, name):
                return kind
        raise pickle.UnpicklingError(f"{module}.{name} is no part of a pace")


def _code_digest() -> str:
    """Releases that keep a pace in different shapes must not read each other's."""
    return digest([file_digest(Path(str(file))) for file in (__file__, pace.__file__, quotas.__file__)])


def _seconds(seconds_and_microseconds: Any) -> float:
    return float(seconds_and_microseconds[0] + seconds_and_microseconds[1] / 1e6)
