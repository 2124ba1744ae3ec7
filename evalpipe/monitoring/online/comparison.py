"""Compares the candidate with the incumbent. The chance of any false finding, on any day, is under 5%."""

import math
from collections.abc import Iterator, Sequence

from scipy.special import stdtrit

from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.monitoring.online.metrics import Metric
from evalpipe.monitoring.online.periods import FEWEST_SESSIONS, Pair
from evalpipe.monitoring.online.summaries import Summaries, Summary
from evalpipe.monitoring.results import Alarm, Change, Finding, Outcome
from evalpipe.stats import clustered
from evalpipe.stats.clustered import Measured
from evalpipe.wording import counted

LEVEL = 0.05
_FEWEST_FOR_P95 = 200
_FEWEST_DAYS = 5
_MOST_UNEVEN = 0.1


def changes(pair: Pair, metrics: Sequence[Metric], by_session: Summaries, by_day: Summaries | None) -> list[Change]:
    """Test each metric in each group. With `by_day`, a change must also stand out from how days differ anyway."""
    groups = [group for system, group in by_session if system == pair.candidate]
    groups = [group for group in groups if (pair.incumbent, group) in by_session]
    groups.sort(key=lambda group: (group != OVERALL, group))
    tested = []
    for group in groups:
        # As in the gate, half is for the overall cells and half for the rest.
        shared_by = 1 if len(groups) == 1 else 2 if group == OVERALL else 2 * (len(groups) - 1)
        cells = (pair.incumbent, group), (pair.candidate, group)
        for metric in metrics:
            sides = [by_session[cell][metric.name] for cell in cells]
            days = [by_day[cell][metric.name].measured for cell in cells] if by_day else []
            level = LEVEL / shared_by / len(metrics)
            tested.append(change(metric, group, sides, [side for side in days if side], level))
    return tested


def change(metric: Metric, group: str, sides: Sequence[Summary], days: Sequence[Measured], level: float) -> Change:
    before, after = (side.measured for side in sides)
    sessions = min(side.clusters if side else 0 for side in (before, after))
    values = before.value if before else None, after.value if after else None
    about = metric.name, metric.guardrail, group, *values, sessions
    interval = clustered.difference_interval(before, after) if before and after else None
    too_few_days = days and sum(side.clusters for side in days) < _FEWEST_DAYS
    fewest = _FEWEST_FOR_P95 if metric.kind == "p95" else FEWEST_SESSIONS
    if not (before and after and interval) or sessions < fewest or too_few_days:
        return Change(*about, "pending" if any(side.pending for side in sides) else "too_few")
    moved, evidence = after.value - before.value, 2 / (1 / before.clusters + 1 / after.clusters)
    distance = clustered.rate_distance if metric.kind == "rate" else clustered.mean_distance
    beyond_noise = distance(before, after) > clustered.boundary(level, evidence, sessions - 1)
    if days:
        error, freedom = clustered.pooled_error(*days), sum(side.clusters for side in days) - 2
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


def outcome(tested: Sequence[Change], unmeasured: Sequence[str], *, sound: bool) -> tuple[Outcome, str]:
    """Return the outcome and why. `unmeasured` names the guardrails that are set and have no current figure.

    A comparison is `sound` if the two served together, and nothing is amiss with the split or the logs.
    """
    overall = [row for row in tested if row.group == OVERALL]
    gains = ", ".join(row.metric for row in overall if row.finding == "better" and not row.guardrail)
    losses = {row.metric: row.guardrail for row in tested if row.finding == "worse"}
    if losses:
        lost = f"It is worse in {', '.join(losses)}."
        beside = "a guardrail's loss" if any(losses.values()) else "a loss"
        return "loss", f"{lost} Its gain in {gains} is no win beside {beside}." if gains else lost
    if all(row.change is None for row in overall):
        return "undecided", "No metric has been measured on enough sessions of both to be tested."
    if not gains:
        return "undecided", "No gain and no loss is beyond noise so far."
    if doubtful := [row.metric for row in overall if row.finding == "doubtful"]:
        return "undecided", f"It is better in {gains}, but {', '.join(doubtful)} may be worse."
    if untested := sorted({*unmeasured, *(row.metric for row in overall if row.guardrail and row.change is None)}):
        return "undecided", f"It is better in {gains}, but {', '.join(untested)} cannot be tested yet."
    if not sound:
        return "undecided", f"It is better in {gains}, but this comparison cannot show that it is the cause."
    guarded = ", ".join(row.metric for row in overall if row.guardrail) or "none"
    return "win", f"It is better in {gains}, and no loss is beyond noise and tolerance. Guardrails tested: {guarded}."


def losses(pair: Pair, tested: Sequence[Change]) -> Iterator[Alarm]:
    """Yield an alarm for each metric that is worse: overall if it is worse there, or else in its worst stratum."""
    worse = [row for row in tested if row.finding == "worse"]
    for name in dict.fromkeys(row.metric for row in worse):
        in_groups = [row for row in worse if row.metric == name]
        worst = max(in_groups, key=lambda row: (row.group == OVERALL, abs(row.change or 0)))
        group = None if worst.group == OVERALL else worst.group
        where = (
            f" in {group}" + (f" and {counted(len(in_groups) - 1, 'other group')}" if in_groups[1:] else "")
            if group
            else ""
        )
        values = f"{metric_value(name, worst.candidate)} against {metric_value(name, worst.incumbent)}"
        message = f"{name} is worse under {pair.candidate} than under {pair.incumbent}{where}: {values}."
        yield Alarm("guardrail" if worst.guardrail else "regression", message, name, group)


def uneven_reporting(pair: Pair, by_session: Summaries) -> Iterator[Alarm]:
    """Warn where a metric is known for more of one system's requests than of the other's."""
    sides = [by_session.get((system, OVERALL), {}) for system in (pair.incumbent, pair.candidate)]
    for name in sides[0] if sides[1] else ():
        due = [side[name].requests - side[name].pending for side in sides]
        # Only what was sent has an edit distance, so its share moves with acceptance.
        if min(due) < FEWEST_SESSIONS or name == "edit_distance":
            continue
        before, after = (side[name].unknown / count for side, count in zip(sides, due, strict=True))
        if abs(after - before) > _MOST_UNEVEN + math.sqrt(2 / min(due)):
            message = f"{name} is unknown for {after:.0%} of {pair.candidate}'s requests and {before:.0%} of"
            yield Alarm("uneven_reporting", f"{message} {pair.incumbent}'s, so its change may mislead.", name)
