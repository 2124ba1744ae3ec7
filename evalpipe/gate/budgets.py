"""Holds latency and cost to their budgets. A budget passes only if it would whatever the unknown values are."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Budget
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.groups import traffic_weights
from evalpipe.stats.segments import Floats

# Sums of weights are inexact: 95 items of 100 must reach 95%, and a cost that equals its budget is within it.
_SLACK = 1e-9


def measure_budgets(evidence: Evidence, policy: Policy) -> tuple[Budget, Budget]:
    """Measure both budgets over the core items that stand for traffic, with every repeat."""
    every = (pair for outputs in evidence.repeats for pair in zip(evidence.items, outputs, strict=True))
    ordered = sorted(
        (pair for pair in every if pair[0].subset in ("rotating", "sealed")), key=lambda pair: pair[0].item_id
    )
    items, outputs = [item for item, _ in ordered], [output for _, output in ordered]
    weights = np.array(traffic_weights(items))
    latencies = [output.latency_ms if output else None for output in outputs]
    costs = [output.cost_usd if output else None for output in outputs]
    # A call that raised reports no cost and did no task. Where errors are excused, it must not hide the others' cost.
    raised = [
        bool(evidence.excused_failures and output and not output.answered and output.cost_usd is None)
        for output in outputs
    ]
    tasks = [place for place, has_raised in enumerate(raised) if not has_raised]
    return (
        _budget("p95_latency_ms", latencies, weights, policy.p95_latency_ms, _p95),
        _budget(
            "cost_per_task_usd", [costs[place] for place in tasks], weights[tasks], policy.cost_per_task_usd, _mean
        ),
    )


def latency_and_cost(latencies: Floats, costs: Floats, weights: Floats) -> tuple[Budget, Budget]:
    """Measure the same two figures from columns, and hold them to no limit. An unknown value is NaN."""
    return (
        _budget("p95_latency_ms", latencies, weights, None, _p95),
        _budget("cost_per_task_usd", costs, weights, None, _mean),
    )


def _budget(
    name: Literal["p95_latency_ms", "cost_per_task_usd"],
    reported: list[float | None] | Floats,
    weights: Floats,
    limit: float | None,
    summary: Callable[[Floats, Floats], float],
) -> Budget:
    values = np.array(reported, dtype=np.float64)
    known = np.isfinite(values) & (values >= 0)
    measured = summary(values[known], weights[known]) if known.any() else None
    status: Literal["ok", "over", "unknown", "not_set"] = "unknown"
    if limit is None:
        status = "not_set"
    elif measured is not None:
        at_best, at_worst = (summary(np.where(known, values, unknown), weights) for unknown in (0, np.inf))
        if at_best > limit * (1 + _SLACK):
            status = "over"
        elif at_worst <= limit * (1 + _SLACK):
            status = "ok"
    return Budget(name, measured, limit, int(known.sum()), len(values), status)


def _p95(values: Floats, weights: Floats) -> float:
    return float(np.quantile(values, 0.95 - _SLACK, weights=weights, method="inverted_cdf"))


def _mean(values: Floats, weights: Floats) -> float:
    return float(np.average(values, weights=weights))
