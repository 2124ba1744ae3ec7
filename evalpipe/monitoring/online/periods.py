"""Which two systems are compared, and over which of their requests."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, date, datetime
from statistics import median
from typing import Literal

from evalpipe.config.monitor import Monitor
from evalpipe.errors import EvalpipeError, suggest

DAY_S = 86400
FEWEST_SESSIONS = 30
UNNAMED = "(unnamed)"
"""What served a request whose log does not say."""
Design = Literal["together", "before_and_after", "untimed"]


@dataclass(frozen=True, slots=True)
class Day:
    """One system's requests on one UTC day. Days count from 1970, and moments are epoch seconds."""

    system: str
    day: int
    requests: int
    first: float
    last: float


@dataclass(frozen=True, slots=True)
class Period:
    """Some requests: those between two moments, on the days of a system that have a weight."""

    weights: Mapping[tuple[str, int], float]
    start: float = 0
    end: float = float("inf")

    @property
    def days(self) -> tuple[int, int]:
        return min(day for _, day in self.weights), max(day for _, day in self.weights)


@dataclass(frozen=True, slots=True)
class Pair:
    incumbent: str
    candidate: str
    guessed: bool = False
    """Whether the logs do not show which of the two is the newer."""


def date_of(day: int) -> date:
    return datetime.fromtimestamp(day * DAY_S, UTC).date()


class Calendar:
    """What served on which day."""

    def __init__(self, days: Iterable[Day]) -> None:
        self.by_system: dict[str, dict[int, Day]] = defaultdict(dict)
        for one in sorted(days, key=lambda one: one.day):
            self.by_system[one.system][one.day] = one
        self.days = [one for own in self.by_system.values() for one in own.values()]
        self.newest = max((one.last for one in self.days), default=0.0)

    @property
    def timed(self) -> bool:
        """Logs with no timestamp at all have every request at moment 0."""
        return self.newest > 0

    def recent(self, window_days: int) -> Period:
        since = self.newest // DAY_S - window_days
        return Period({(one.system, one.day): 1.0 for one in self.days if one.day > since})

    def requests(self, system: str, since: float = -1) -> int:
        return sum(one.requests for one in self.by_system[system].values() if one.day > since)

    def start(self, system: str) -> int:
        """The day on which it began to serve in earnest, which a trial request a week before is not."""
        days = self.by_system[system].values()
        usual = median(one.requests for one in days)
        return next(one.day for one in days if one.requests >= usual / 100)

    def seniority(self, system: str) -> tuple[int, str]:
        """Sorts the oldest first."""
        return self.start(system), _natural(system)

    def is_serving(self, system: str) -> bool:
        return max(one.last for one in self.by_system[system].values()) > self.newest - DAY_S

    def serving_beside(self, pair: Pair) -> list[str]:
        """The other systems that still serve, and have done so in earnest since the candidate's first day."""
        others = sorted(self.by_system.keys() - {UNNAMED, pair.incumbent, pair.candidate})
        since = self.start(pair.candidate)
        return [one for one in others if self.is_serving(one) and self.requests(one, since) >= FEWEST_SESSIONS]

    def pair(self, settings: Monitor) -> Pair | None:
        """By default, the system that began last, against the one that has served most from the day before that."""
        for role in ("candidate", "incumbent"):
            if (name := getattr(settings, role)) is not None and name not in self.by_system:
                raise EvalpipeError(
                    f'monitor.{role} is "{name}", which has served no logged request. It is a value of '
                    f"logs.fields.system. {suggest(name, set(self.by_system) - {UNNAMED})}"
                )
        since = self.newest // DAY_S - settings.window_days
        named = [one for one in self.by_system if one not in (UNNAMED, settings.candidate, settings.incumbent)]
        others = [one for one in named if self.requests(one, since) >= FEWEST_SESSIONS]
        candidate = settings.candidate or max(others, key=self.seniority, default=None)
        if candidate is None:
            return None
        eve, others = self.start(candidate) - 2, [one for one in others if one != candidate]
        incumbent = settings.incumbent or max(others, key=lambda one: (self.requests(one, eve), one), default=None)
        if incumbent is None:
            return None
        chosen = settings.candidate or settings.incumbent
        return Pair(incumbent, candidate, not chosen and self.start(incumbent) == self.start(candidate))

    def compared(self, pair: Pair, window_days: int) -> tuple[Design, Period]:
        sides = self.by_system[pair.incumbent], self.by_system[pair.candidate]
        if not self.timed:
            return "untimed", Period({(pair.incumbent, 0): 1.0, (pair.candidate, 0): 1.0})
        if together := self._together(*sides):
            return "together", together
        switch = max(self.start(pair.incumbent), self.start(pair.candidate))
        near = (one for side in sides for one in side.values() if -window_days <= one.day - switch < window_days)
        return "before_and_after", Period({(one.system, one.day): 1.0 for one in near})

    @staticmethod
    def _together(one: Mapping[int, Day], other: Mapping[int, Day]) -> Period | None:
        """Mantel and Haenszel's weights give both systems the same mix of days, so a ramp cannot pass for a change."""
        shared = {
            day: 1 / (1 / one[day].requests + 1 / other[day].requests)
            for day in sorted(one.keys() & other.keys())
            if _overlap(one[day], other[day])
        }
        smaller = min(sum(day.requests for day in side.values()) for side in (one, other))
        # The hour of a deployment, and the stragglers after it, are no experiment.
        beyond_one_day = sum(shared.values()) - max(shared.values(), default=0)
        if beyond_one_day < max(FEWEST_SESSIONS, sum(shared.values()) / 20) and sum(shared.values()) < smaller / 4:
            return None
        weights = {
            (side[day].system, day): mass / side[day].requests for side in (one, other) for day, mass in shared.items()
        }
        # On the first and the last day, the hours in which one served alone are left out.
        start = max(min(day.first for day in side.values()) for side in (one, other))
        end = min(max(day.last for day in side.values()) for side in (one, other))
        return Period(weights, start, end)


def _overlap(one: Day, other: Day) -> bool:
    """Whether they shared the day, and the one did not just take over from the other."""
    shared = min(one.last, other.last) - max(one.first, other.first)
    return shared >= min(one.last - one.first, other.last - other.first) / 2


def _natural(name: str) -> str:
    """
    >>> _natural("v10") > _natural("v9")
    True
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
