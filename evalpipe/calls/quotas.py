"""The quotas that a provider states in its replies' headers, and how long they make the next call wait."""

import math
from collections.abc import Mapping
from dataclasses import dataclass

Quotas = dict[str, tuple[float, float]]
"""For each header, it holds what a minute allows and what is left of that."""

_HEADERS = [
    *((f"x-ratelimit-limit-{unit}", f"x-ratelimit-remaining-{unit}") for unit in ("requests", "tokens")),
    *(
        (f"anthropic-ratelimit-{unit}-limit", f"anthropic-ratelimit-{unit}-remaining")
        for unit in ("requests", "input-tokens", "output-tokens")
    ),
]
_REMEMBERED_CALLS = 200


def quotas_in(headers: Mapping[str, str]) -> Quotas:
    """
    >>> quotas_in({"x-ratelimit-limit-tokens": "9000", "x-ratelimit-remaining-tokens": "40"})
    {'x-ratelimit-limit-tokens': (9000.0, 40.0)}
    >>> quotas_in({"x-ratelimit-limit-tokens": "-1", "x-ratelimit-remaining-tokens": "-1"})
    {}
    """
    quotas = {}
    for name, remaining in _HEADERS:
        if name in headers:
            try:
                limit, left = float(headers[name]), float(headers[remaining])
            except (KeyError, ValueError):
                continue
            if 0 < limit < math.inf and 0 <= left <= limit:
                quotas[name] = limit, left
    return quotas


@dataclass(slots=True)
class Bucket:
    """One quota, which refills evenly.

    What a call takes of it is read from how it falls, since each provider counts tokens in its own way and other
    programs may use the same key.
    """

    limit: float
    left: float
    at: float
    sent: int
    """The number of the call that reported it, which started `at`."""
    used: float = 0.0
    calls: float = 0.0

    def note(self, limit: float, left: float, at: float, sent: int) -> None:
        if sent > self.sent:
            kept = (1 - 1 / _REMEMBERED_CALLS) ** (sent - self.sent)
            self.used = kept * self.used + min(self.left + (at - self.at) * limit / 60, limit) - left
            self.calls = kept * self.calls + sent - self.sent
            self.limit, self.left, self.at, self.sent = limit, left, at, sent

    def ready_at(self, sent: int) -> float:
        """Return when there is room for one more call. A reserve is left for calls that are larger than usual."""
        each = min(max(self.used, 0) / (self.calls or 1), self.limit)
        since = sent - self.sent
        reserve = min(each * (2 + 2 * math.sqrt(since)) + 0.02 * self.limit, self.limit / 4)
        return self.at + (each * (since + 1) + reserve - self.left) * 60 / self.limit
