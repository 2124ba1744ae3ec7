"""The candidate against the incumbent. The chance of any false finding, on any day of the comparison, is under 5%."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from scipy.special import stdtrit

from evalpipe.monitoring.alarms import Alarm
from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.monitoring.online.metrics import Metric
from evalpipe.monitoring.online.periods import FEWEST_SESSIONS, Pair
from evalpipe.monitoring.online.tallies import Cell, Tally
from evalpipe.stats import clustered
from evalpipe.stats.clustered import Measured
from evalpipe.wording import counted

Tallies = Mapping[Cell, Mapping[str, Tally]]
Finding = Literal["better", "worse", "tolerated", "doubtful", "within_noise", "pending", "too_few"]
Outcome = Literal["win", "loss", "undecided"]

LEVEL = 0.05
_FEWEST_FOR_P95 = 200
_FEWEST_DAYS = 5
_MOST_UNEVEN = 0.1


@dataclass(frozen=True, slots=True)
class Change:
    metric: str
    guardrail: bool
    group: str
    incumbent: float | None
    candidate: float | None
    sessions: int
    """Of the system that has fewer measured."""
    finding: Finding
    change: float | None = None
    interval: tuple[float, float] | None = None
    error: float | None = None
    """The standard error that the interval amounts to."""


def changes(pair: Pair, metrics: Sequence[Metric], by_session: Tallies, by_day: Tallies | None) -> list[Change]:
    """`by_day` is for a before-and-after, where a change must also stand out from how days differ anyway."""
    groups = [group for system, group in by_session if system == pair.candidate]
    groups = [group for group in groups if (pair.incumbent, group) in by_session]
    groups.sort(key=lambda group: (group != OVERALL, group))
    found = []
    for group in groups:
        # As in the gate, half is for the overall cells and half for the rest.
        shared_by = 1 if len(groups) == 1 else 2 if group == OVERALL else 2 * (len(groups) - 1)
        cells = (pair.incumbent, group), (pair.candidate, group)
        for metric in metrics:
            sides = [by_session[cell][metric.name] for cell in cells]
            days = [by_day[cell][metric.name].measured for cell in cells] if by_day else []
            level = LEVEL / shared_by / len(metrics)
            found.append(change(metric, group, sides, [one for one in days if one], level))
    return found


def change(metric: Metric, group: str, sides: Sequence[Tally], days: Sequence[Measured], level: float) -> Change:
    before, after = (side.measured for side in sides)
    sessions = min(one.clusters if one else 0 for one in (before, after))
    values = before.value if before else None, after.value if after else None
    about = metric.name, metric.guardrail, group, *values, sessions
    interval = clustered.difference_interval(before, after) if before and after else None
    too_few_days = days and sum(one.clusters for one in days) < _FEWEST_DAYS
    fewest = _FEWEST_FOR_P95 if metric.kind == "p95" else FEWEST_SESSIONS
    if not (before and after and interval) or sessions < fewest or too_few_days:
        return Change(*about, "pending" if any(side.pending for side in sides) else "too_few")
    moved, evidence = after.value - before.value, 2 / (1 / before.clusters + 1 / after.clusters)
    distance = clustered.rate_distance if metric.kind == "rate" else clustered.mean_distance
    beyond_noise = distance(before, after) > clustered.boundary(level, evidence, sessions - 1)
    if days:
        error, freedom = clustered.pooled_error(*days), sum(one.clusters for one in days) - 2
        margin = float(stdtrit(freedom, 0.975)) * error
        interval = min(interval[0], moved - margin), max(interval[1], moved + margin)
        beyond_noise &= clustered.in_errors(moved, error, 0) > clustered.boundary(level, evidence, freedom)
    finding = _finding(metric, before.value, moved)
    if not beyond_noise:
        # An alarm must allow for every look, and a guardrail that has not yet earned one has not thereby held.
        is_likely = finding == "worse" and metric.guardrail and interval[0] * interval[1] > 0
        finding = "doubtful" if is_likely else "within_noise"
    return Change(*about, finding, moved, interval, (interval[1] - interval[0]) / (2 * 1.96))


def _finding(metric: Metric, before: float, moved: float) -> Finding:
    if (moved > 0) == (metric.better == "higher"):
        return "better"
    return "worse" if abs(moved) > metric.tolerance * abs(before) else "tolerated"


def outcome(found: Sequence[Change], unwatched: Sequence[str], *, sound: bool) -> tuple[Outcome, str]:
    """And why. `unwatched` are the guardrails that are set, and have no figure or only a stale one.

    It is `sound` if the two served together, and nothing is amiss with the split or the logs.
    """
    overall = [one for one in found if one.group == OVERALL]
    gains = ", ".join(one.metric for one in overall if one.finding == "better" and not one.guardrail)
    losses = {one.metric: one.guardrail for one in found if one.finding == "worse"}
    if losses:
        lost = f"It is worse in {', '.join(losses)}."
        beside = "a guardrail's loss" if any(losses.values()) else "a loss"
        return "loss", f"{lost} Its gain in {gains} is no win beside {beside}." if gains else lost
    if all(one.change is None for one in overall):
        return "undecided", "No metric has been measured on enough sessions of both to be tested."
    if not gains:
        return "undecided", "No gain and no loss is beyond noise so far."
    if doubtful := [one.metric for one in overall if one.finding == "doubtful"]:
        return "undecided", f"It is better in {gains}, but {', '.join(doubtful)} may be worse."
    if untested := sorted({*unwatched, *(one.metric for one in overall if one.guardrail and one.change is None)}):
        return "undecided", f"It is better in {gains}, but {', '.join(untested)} cannot be tested yet."
    if not sound:
        return "undecided", f"It is better in {gains}, but this comparison cannot show that it is the cause."
    guarded = ", ".join(one.metric for one in overall if one.guardrail) or "none"
    return "win", f"It is better in {gains}, and no loss is beyond noise and tolerance. Guardrails tested: {guarded}."


def losses(pair: Pair, found: Sequence[Change]) -> Iterator[Alarm]:
    """One for each metric: overall if it is worse there, and otherwise in its worst stratum."""
    worse = [one for one in found if one.finding == "worse"]
    for name in dict.fromkeys(one.metric for one in worse):
        own = [one for one in worse if one.metric == name]
        worst = max(own, key=lambda one: (one.group == OVERALL, abs(one.change or 0)))
        group = None if worst.group == OVERALL else worst.group
        where = f" in {group}" + (f" and {counted(len(own) - 1, 'other group')}" if own[1:] else "") if group else ""
        values = f"{metric_value(name, worst.candidate)} against {metric_value(name, worst.incumbent)}"
        said = f"{name} is worse under {pair.candidate} than under {pair.incumbent}{where}: {values}."
        yield Alarm("guardrail" if worst.guardrail else "regression", said, name, group)


def uneven_reporting(pair: Pair, by_session: Tallies) -> Iterator[Alarm]:
    """Where a metric is known for more of the one's requests than of the other's, unlike things are compared."""
    sides = [by_session.get((system, OVERALL), {}) for system in (pair.incumbent, pair.candidate)]
    for name in sides[0] if sides[1] else ():
        due = [side[name].requests - side[name].pending for side in sides]
        # Only what was sent has an edit distance, so its share moves with acceptance.
        if min(due) < FEWEST_SESSIONS or name == "edit_distance":
            continue
        before, after = (side[name].unknown / count for side, count in zip(sides, due, strict=True))
        if abs(after - before) > _MOST_UNEVEN + math.sqrt(2 / min(due)):
            said = f"{name} is unknown for {after:.0%} of {pair.candidate}'s requests and {before:.0%} of"
            yield Alarm("uneven_reporting", f"{said} {pair.incumbent}'s, so its change may mislead.", name)
