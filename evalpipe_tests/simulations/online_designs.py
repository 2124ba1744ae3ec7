"""Generated sessions whose requests are alike, held to the rule that `monitor` applies. Run it to print the figures."""

import numpy as np

from evalpipe.config.monitor import Monitor
from evalpipe.monitoring.online.comparison import changes
from evalpipe.monitoring.online.metrics import metrics_of
from evalpipe.monitoring.online.periods import Pair
from evalpipe.monitoring.online.summaries import Summary
from evalpipe.stats import clustered

NAMES = ("acceptance_rate", "edit_distance", "p95_latency_ms", "cost_per_resolved_task_usd", "safety_violation_rate")
METRICS = [one for one in metrics_of(Monitor(tolerance=dict.fromkeys(NAMES, 0))) if one.name in NAMES]
STRATA = (0.6, 0.25, 0.1, 0.05)


def sums_of(y, cluster, n=None):
    n = np.ones(len(y)) if n is None else n
    ys, ns = np.bincount(cluster, y), np.bincount(cluster, n)
    return clustered.Sums(np.count_nonzero(np.bincount(cluster)), len(y), ys.sum(), ns.sum(), ys @ ys, ys @ ns, ns @ ns)


def arm(rng, sessions, days, accepted=0.0, slower=1.0, shocks=None):
    """A session has 3 requests on average, and shares its liking, pace, price and risk."""
    session = np.repeat(np.arange(sessions), rng.geometric(1 / 3, sessions))
    day, count = session * days // sessions, len(session)
    liking = rng.beta(2, 2, sessions)[session] + accepted + (0 if shocks is None else shocks[day])
    return {
        "session": session,
        "day": day,
        "stratum": rng.choice(len(STRATA), sessions, p=STRATA)[session],
        "acceptance_rate": rng.random(count) < liking,
        "edit_distance": rng.beta(0.5, 3, sessions)[session] * rng.random(count),
        "p95_latency_ms": slower * rng.lognormal(6, 0.4, sessions)[session] * rng.lognormal(0, 0.4, count),
        "cost_per_resolved_task_usd": rng.lognormal(-6, 1, sessions)[session] * rng.lognormal(0, 0.5, count),
        "safety_violation_rate": (rng.random(sessions) < 0.004)[session] & (rng.random(count) < 0.6),
    }


def measured(metric, requests, among, unit="session"):
    values, cluster = requests[metric.name][among], requests[unit][among]
    if not len(values):
        return None
    if metric.kind == "p95":
        curve = np.sort(values), np.ones(len(values))
        return clustered.quantile(*curve, 0.95, sums_of(values > clustered.quantile_of(*curve, 0.95), cluster))
    sums = sums_of(values, cluster, requests["acceptance_rate"][among] if metric.per else None)
    return clustered.rate(sums) if metric.kind == "rate" else clustered.ratio(sums)


def look(arms, until, by_day=False):
    def tallies(unit):
        cells = {}
        for system, requests in zip("ab", arms, strict=True):
            so_far = requests["day"] <= until if system == "b" or not by_day else requests["day"] >= 0
            groups = {"all": so_far} | {f"s{one}": so_far & (requests["stratum"] == one) for one in range(len(STRATA))}
            for group, among in groups.items():
                cells[system, group] = {
                    one.name: Summary(measured(one, requests, among, unit), among.sum(), 0, 0) for one in METRICS
                }
        return cells

    return changes(Pair("a", "b"), METRICS, tallies("session"), tallies("day") if by_day else None)


def coverage(runs, sessions=(2700, 300), seed=0):
    """By metric, how often the 95% interval of an unchanged system's overall change holds 0."""
    rng, held = np.random.default_rng(seed), dict.fromkeys(NAMES, 0)
    for _ in range(runs):
        arms = [arm(rng, count, 1) for count in sessions]
        for metric in METRICS:
            low, high = clustered.difference_interval(*(measured(metric, one, one["day"] == 0) for one in arms))
            held[metric.name] += (low <= 0 <= high) / runs
    return held


def found_on_any_day(runs, findings, sessions=(5400, 600), days=14, seed=0, shock=0.0, **change):
    """How often daily looks ever give one of these findings. With `shock`, days differ and the two serve in turn."""
    rng, found = np.random.default_rng(seed), 0
    for _ in range(runs):
        shocks = rng.normal(0, shock, (2, days))
        arms = arm(rng, sessions[0], days, shocks=shocks[0]), arm(rng, sessions[1], days, shocks=shocks[1], **change)
        found += any(one.finding in findings for day in range(days) for one in look(arms, day, shock > 0))
    return found / runs


if __name__ == "__main__":
    print("coverage, 2,700 against 300 sessions", coverage(2000))
    print("any false finding, 10% split", found_on_any_day(300, ("better", "worse")))
    print("any false finding, before and after", found_on_any_day(200, ("better", "worse"), (3000, 3000), shock=0.05))
    print("acceptance 10 points lower", found_on_any_day(100, ("worse",), accepted=-0.1))
    print("acceptance 5 points lower, even split", found_on_any_day(100, ("worse",), (3000, 3000), accepted=-0.05))
    print("30% slower", found_on_any_day(100, ("worse",), slower=1.3))
