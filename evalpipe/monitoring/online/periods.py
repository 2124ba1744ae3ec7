"""Chooses the two systems that are compared, and the requests that they are compared over."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from statistics import median

from evalpipe.config.monitor import Monitor
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.monitoring.results import Design

DAY_S = 86400
FEWEST_SESSIONS = 30
UNNAMED = "(unnamed)"
"""This name stands for the system of a request whose log names none."""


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
    """The requests between two moments, on those days of each system that have a weight."""

    weights: Mapping[tuple[str, int], float]
    start: float = 0
    end: float = float("inf")
    design: Design = "together"
    """Where two systems are compared, whether they served at the same time."""

    @property
    def days(self) -> tuple[int, int]:
        return min(day for _, day in self.weights), max(day for _, day in self.weights)


@dataclass(frozen=True, slots=True)
class Pair:
    incumbent: str
    candidate: str
    guessed: bool = False
    """Whether the logs do not show which of the two is the newer."""


def date_of(day: int) -> str:
    return datetime.fromtimestamp(day * DAY_S, UTC).date().isoformat()


class Calendar:
    """Records which systems served on which day."""

    def __init__(self, days: Iterable[Day]) -> None:
        self.by_system: dict[str, dict[int, Day]] = defaultdict(dict)
        for day in sorted(days, key=lambda day: day.day):
            self.by_system[day.system][day.day] = day
        self.days = [day for by_day in self.by_system.values() for day in by_day.values()]
        self.newest = max((day.last for day in self.days), default=0.0)

    @property
    def timed(self) -> bool:
        """Logs with no timestamp at all have every request at moment 0."""
        return self.newest > 0

    def recent(self, window_days: int) -> Period:
        since = self.newest // DAY_S - window_days
        return Period({(day.system, day.day): 1.0 for day in self.days if day.day > since})

    def dates(self, period: Period) -> tuple[str | None, str | None]:
        """Return the period's first and last day, if the logs have times."""
        first, last = period.days
        return (date_of(first), date_of(last)) if self.timed else (None, None)

    def requests(self, system: str, since: float = -1) -> int:
        return sum(day.requests for day in self.by_system[system].values() if day.day > since)

    def start(self, system: str) -> int:
        """Return the day on which the system began to serve in earnest. A few trial requests do not count."""
        days = self.by_system[system].values()
        usual = median(day.requests for day in days)
        return next(day.day for day in days if day.requests >= usual / 100)

    def seniority(self, system: str) -> tuple[int, str]:
        """Return a key that sorts the oldest system first."""
        return self.start(system), _natural(system)

    def is_serving(self, system: str) -> bool:
        return max(day.last for day in self.by_system[system].values()) > self.newest - DAY_S

    def serving_beside(self, pair: Pair) -> list[str]:
        """List the other systems that still serve, and have done so in earnest since the candidate's first day."""
        others = sorted(self.by_system.keys() - {UNNAMED, pair.incumbent, pair.candidate})
        since = self.start(pair.candidate)
        return [
            system for system in others if self.is_serving(system) and self.requests(system, since) >= FEWEST_SESSIONS
        ]

    def pair(self, settings: Monitor) -> Pair | None:
        """Choose by default the system that began last, and the one that has served most since the day before."""
        for role in ("candidate", "incumbent"):
            if (name := getattr(settings, role)) is not None and name not in self.by_system:
                raise EvalpipeError(
                    f'monitor.{role} is "{name}", which has served no logged request. It is a value of '
                    f"logs.fields.system. {suggest(name, set(self.by_system) - {UNNAMED})}"
                )
        since = self.newest // DAY_S - settings.window_days
        named = [system for system in self.by_system if system not in (UNNAMED, settings.candidate, settings.incumbent)]
        others = [system for system in named if self.requests(system, since) >= FEWEST_SESSIONS]
        candidate = settings.candidate or max(others, key=self.seniority, default=None)
        if candidate is None:
            return None
        eve, others = self.start(candidate) - 2, [system for system in others if system != candidate]
        incumbent = settings.incumbent or max(
            others, key=lambda system: (self.requests(system, eve), system), default=None
        )
        if incumbent is None:
            return None
        chosen = settings.candidate or settings.incumbent
        return Pair(incumbent, candidate, not chosen and self.start(incumbent) == self.start(candidate))

    def compared(self, pair: Pair, window_days: int) -> Period:
        sides = self.by_system[pair.incumbent], self.by_system[pair.candidate]
        if not self.timed:
            return Period({(pair.incumbent, 0): 1.0, (pair.candidate, 0): 1.0}, design="untimed")
        if together := self._together(*sides):
            return together
        switch = max(self.start(pair.incumbent), self.start(pair.candidate))
        near = (day for side in sides for day in side.values() if -window_days <= day.day - switch < window_days)
        return Period({(day.system, day.day): 1.0 for day in near}, design="before_and_after")

    @staticmethod
    def _together(first: Mapping[int, Day], other: Mapping[int, Day]) -> Period | None:
        """Mantel and Haenszel's weights give both systems the same mix of days, so a ramp cannot pass for a change."""
        shared = {
            day: 1 / (1 / first[day].requests + 1 / other[day].requests)
            for day in sorted(first.keys() & other.keys())
            if _overlap(first[day], other[day])
        }
        smaller = min(sum(day.requests for day in side.values()) for side in (first, other))
        # The hour of a deployment, and the stragglers after it, are no experiment.
        beyond_one_day = sum(shared.values()) - max(shared.values(), default=0)
        if beyond_one_day < max(FEWEST_SESSIONS, sum(shared.values()) / 20) and sum(shared.values()) < smaller / 4:
            return None
        weights = {
            (side[day].system, day): mass / side[day].requests
            for side in (first, other)
            for day, mass in shared.items()
        }
        # On the first and the last day, the hours in which one served alone are left out.
        start = max(min(day.first for day in side.values()) for side in (first, other))
        end = min(max(day.last for day in side.values()) for side in (first, other))
        return Period(weights, start, end)


def _overlap(day: Day, other: Day) -> bool:
    """Return whether two systems served side by side that day, as opposed to one taking over from the other."""
    shared = min(day.last, other.last) - max(day.first, other.first)
    return shared >= min(day.last - day.first, other.last - other.first) / 2


def _natural(name: str) -> str:
    """
    >>> _natural("v10") > _natural("v9")
    True
    """
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
