"""Formats an online figure, in the same way for an alarm and for a table."""

from evalpipe.config.monitor import BUILT_IN, COST, LATENCY
from evalpipe.wording import amount

OVERALL = "all"
"""The group of every request."""


def metric_value(metric: str, value: float | None, sign: str = "") -> str:
    """
    >>> metric_value("retry_rate", 0.1234), metric_value("retry_rate", -0.0004, "+"), metric_value(LATENCY, 1234.5)
    ('12.3%', '-0.04 pp', '1,234 ms')
    """
    if value is None:
        return "-"
    if metric in BUILT_IN and metric.endswith("_rate"):
        return f"{value * 100:{sign}z.{3 if abs(value) >= 0.01 else 2}g}{' pp' if sign else '%'}"
    return amount(round(value, 8), sign) + {LATENCY: " ms", COST: " USD"}.get(metric, "")
