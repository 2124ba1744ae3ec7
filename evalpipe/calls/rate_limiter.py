"""How fast a provider lets calls start, learnt from its headers and its refusals.

A bare 429 does not say which limit was met. It is first taken for a cap on concurrent requests; if calls within that
cap are refused too, it is a rate. A quota is empty at every refusal, so what was accepted between two refusals, over
the time between them, is its rate.
"""

import math
from collections import deque
from typing import NamedTuple, Protocol

from evalpipe.calls.quotas import Bucket, Quotas

FIRST_WAIT_S = 0.5
LONGEST_WAIT_S = 20
_UNDER_THE_RATE = 0.98
_CALLS_TO_A_PROBE = 70
_FEW_CALLS = 20
_LONGEST_PAUSE_S = 10


class Permit(NamedTuple):
    """Permission to send one request."""

    number: int
    at: float
    in_flight: int
    """The number of requests in flight, with this one."""


class RateLimiter(Protocol):
    """All that callers under one limit must share. Each method is one atomic step, with no clock or wait of its own."""

    def take(self, now: float) -> Permit | float:
        """Return a permit, or the seconds after which to ask again. One may come sooner if a call ends."""

    def end(self, permit: Permit, quotas: Quotas | None) -> None:
        """Record that the request was not refused. `quotas` is None if it had no answer either."""

    def refuse(self, permit: Permit, now: float, retry_after_s: float | None) -> float:
        """Record that the request met a rate limit, and return the time until which all calls are held."""

    def hold(self, until: float) -> None: ...


def back_off(failures: int) -> float:
    return min(FIRST_WAIT_S * 2.0 ** min(failures, 16), LONGEST_WAIT_S)


class LocalRateLimiter:
    """The rate limiter of one process."""

    def __init__(self, requests_per_minute: float | None) -> None:
        self.least_gap_s = 60 / requests_per_minute if requests_per_minute else 0.0
        self._sent = self._refused = self._in_flight = 0
        self._began = self._next_start = self._held_until = -math.inf
        self._buckets: dict[str, Bucket] = {}
        self._cap = _Cap()
        self._rate: _Rate | None = None
        self._known_to = 0
        """Calls up to this number were sent before the last refusal had come back."""
        self._pauses = 0

    def take(self, now: float) -> Permit | float:
        ready = max(self._next_start, self._held_until)
        for bucket in self._buckets.values():
            ready = max(ready, bucket.ready_at(self._sent))
        if ready > now:
            return ready - now
        if self._in_flight >= self._cap.allowed:
            return LONGEST_WAIT_S
        if not self._sent:
            self._began = now
        self._sent += 1
        self._in_flight += 1
        self._next_start = now + self.least_gap_s
        if self._rate:
            gap_s = self._rate.gap_s(self._sent - self._refused, self._refused)
            # A timer fires late, which must not add up.
            self._next_start = max(self._next_start, max(ready, now - min(gap_s, 0.02)) + gap_s)
        return Permit(self._sent, now, self._in_flight)

    def end(self, permit: Permit, quotas: Quotas | None) -> None:
        self._in_flight -= 1
        if quotas is None:
            return
        if permit.number > self._known_to:
            self._pauses = 0
            self._cap.accept(permit.in_flight)
        for name, (limit, left) in quotas.items():
            if name in self._buckets:
                self._buckets[name].note(limit, left, permit.at, permit.number)
            else:
                self._buckets[name] = Bucket(limit, left, permit.at, permit.number)

    def refuse(self, permit: Permit, now: float, retry_after_s: float | None) -> float:
        self._in_flight -= 1
        self._refused += 1
        self.hold(now + (retry_after_s or 0))
        # Calls that were in flight together were refused for one reason, which counts once.
        if permit.number <= self._known_to:
            self._cap.lower(self._in_flight)
            return self._held_until
        self._known_to = self._sent
        if self._in_flight and self._cap.note_refusal(max(permit.in_flight, self._in_flight + 1), self._in_flight):
            return self._held_until
        self._cap.lift()
        accepted = permit.number - self._refused
        if self._rate is None:
            self._rate = _Rate(accepted, now - self._began, now, self._refused)
        elif self._rate.note_refusal(accepted, now, self._refused):
            self._pauses = 0
        first_s = min(FIRST_WAIT_S, 2 * self._rate.gap_s(accepted, self._refused))
        self.hold(now + min(first_s * 2.0 ** min(self._pauses, 30), _LONGEST_PAUSE_S))
        self._pauses += 1
        return self._held_until

    def hold(self, until: float) -> None:
        self._held_until = max(self._held_until, until)


class _Cap:
    """A limit on concurrent requests. One more is tried now and then, and more seldom after each refusal."""

    def __init__(self) -> None:
        self.allowed = math.inf
        self._safe = 0.0
        self._calls_to_probe = self._accepted = self._step = 0

    def note_refusal(self, tried: int, in_flight: int) -> bool:
        """Return whether a cap explains a refusal with so many requests in flight. If so, it is kept from now on."""
        if self.allowed == math.inf:
            if tried < self._safe:
                return False
            self.allowed, self._calls_to_probe = in_flight, 0
        elif self._step:
            self.allowed = self._safe
            self._calls_to_probe = min(2 * self._calls_to_probe + _CALLS_TO_A_PROBE, 2000) if self._step == 1 else 0
        elif self._accepted > _FEW_CALLS:
            self.allowed = max(self.allowed - 1, 1)
        else:
            return False
        self._safe, self._accepted, self._step = self.allowed, 0, 0
        return True

    def lower(self, in_flight: int) -> None:
        if self.allowed < math.inf and not self._calls_to_probe:
            self.allowed = self._safe = max(min(self.allowed, in_flight), 1)

    def lift(self) -> None:
        self.allowed, self._step = math.inf, 0

    def accept(self, in_flight: int) -> None:
        self._accepted += 1
        if self.allowed == math.inf:
            self._safe = self._safe and max(self._safe, in_flight)
        elif in_flight >= self.allowed and self._accepted > max(self._calls_to_probe, self.allowed):
            self._step = 2 * self._step or 1
            self._safe, self._accepted = self.allowed, 0
            self.allowed += self._step


class _Rate:
    """Calls are spaced just under the measured rate, and after a calm ever closer, in case it is higher."""

    def __init__(self, accepted: int, seconds: float, now: float, refused: int) -> None:
        self._per_s = max(accepted, 1) / (seconds + FIRST_WAIT_S) / 2
        self._refusals = deque([(accepted, now)], maxlen=64)
        self._refused_before = refused

    def note_refusal(self, accepted: int, now: float, refused: int) -> bool:
        """Measure the rate again after a refusal. Return False if nothing has got through since the last one."""
        since = accepted - self._refusals[-1][0]
        if since <= 0:
            return False
        far_enough = (refusal for refusal in reversed(self._refusals) if accepted - refusal[0] >= _CALLS_TO_A_PROBE / 2)
        before, then = next(far_enough, self._refusals[0])
        # Quota that went unused is missing from the measure, so a rate that has long held is given up slowly.
        has_held = since >= 50 * (refused - 1 - self._refused_before)
        held = min(0.95 / self.gap_s(accepted, refused - 1), 1.2 * self._per_s) if has_held else 0
        self._per_s = max((accepted - before) / (now - then), held)
        self._refusals.append((accepted, now))
        self._refused_before = refused - 1
        return True

    def gap_s(self, accepted: int, refused: int) -> float:
        before = self._refusals[-1][0]
        since = max(accepted - before, 0)
        if before - self._refusals[0][0] < _FEW_CALLS:
            # So few calls give only a rough rate, which must not hold the rest back for long.
            return 1 / (self._per_s * 1.1 ** min(since, 200))
        # The more refusals the last try cost, the longer until the next.
        calm = since / (_CALLS_TO_A_PROBE * max(refused - self._refused_before, 1))
        return 1 / (self._per_s * (_UNDER_THE_RATE + (1 - _UNDER_THE_RATE) * calm**3))
