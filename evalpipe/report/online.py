"""Lays out the online metrics and the biases of the logs, for a terminal and the HTML page alike."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from math import prod

from evalpipe.errors import either
from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.monitoring.results import (
    Biases,
    Change,
    MetricCell,
    MonitorResult,
    OnlineComparison,
    OnlineMetrics,
    UnavailableMetric,
)
from evalpipe.wording import counted

_MOST_ROWS = 12
_MOST_SYSTEMS = 5
_FINDINGS = {
    "better": "better", "worse": "WORSE", "tolerated": "worse, within tolerance", "within_noise": "within noise",
    "pending": "pending", "too_few": "too few to test", "doubtful": "may be worse",
}  # fmt: skip
_OUTCOMES = {"win": "a win", "loss": "a loss", "undecided": "undecided"}
_DESIGNS = {
    "together": "Both served{dates}.",
    "before_and_after": "They did not serve together. This is only before and after{dates}, so anything else that "
    "changed then counts too.",
    "untimed": "The logs have no timestamps, so it is not known whether they served together.",
}


@dataclass(frozen=True, slots=True)
class Block:
    title: str
    header: list[str] = field(default_factory=list)
    rows: list[list[str]] = field(default_factory=list)
    numeric: range = range(0)
    notes: list[str] = field(default_factory=list)


def blocks(result: MonitorResult) -> Iterator[Block]:
    yield _served(result.online)
    if comparison := result.online.comparison:
        yield _comparison(comparison)
    yield _biases(result.biases)


def by_stratum(online: OnlineMetrics) -> Block:
    names, rows = [metric.name for metric in online.metrics], dict[tuple[str, str], list[str]]()
    for cell in (cell for cell in online.cells if cell.group != OVERALL):
        key = cell.group, cell.system
        rows.setdefault(key, [*key, f"{cell.requests:,}"]).append(_value(cell))
    return Block("By stratum", ["stratum", "system", "requests", *names], [*rows.values()], range(2, len(names) + 3))


def _served(online: OnlineMetrics) -> Block:
    total = sum(system.requests for system in online.systems)
    systems = online.systems[-_MOST_SYSTEMS:]
    cells = {(cell.system, cell.metric): cell for cell in online.cells if cell.group == OVERALL}
    rows = [["requests", *(f"{system.requests:,}" for system in systems), ""]]
    for metric in online.metrics:
        by_system = [cells[system.name, metric.name] for system in systems]
        counts = {
            "pending": sum(cell.pending for cell in by_system),
            "unknown": sum(cell.unknown for cell in by_system),
        }
        left_out = [f"{count:,} {why}" for why, count in counts.items() if count]
        rows.append([metric.name, *map(_value, by_system), ", ".join(left_out)])
    notes = [f"{gap.metric} is not available. {gap.reason}" for gap in online.unavailable if gap.is_set]
    if unset := [f"{gap.metric} ({_settings(gap)})" for gap in online.unavailable if not gap.is_set]:
        notes.append(f"Not set: {', '.join(unset)}.")
    if online.metrics and any(cell.group != OVERALL for cell in online.cells):
        notes.insert(0, "Each stratum is in the table online_metrics.")
    if not online.comparison:
        notes.append("No comparison: it takes two values of logs.fields.system that have both served lately.")
    header = ["", *(system.name for system in systems), "left out" * any(row[-1] for row in rows)]
    return Block(f"{counted(total, 'request')} served{_dates(online)}", header, rows, range(1, len(systems) + 1), notes)


def _settings(unavailable: UnavailableMetric) -> str:
    return unavailable.reason.removeprefix("Set ").removesuffix(".")


def _value(cell: MetricCell) -> str:
    return "pending" if cell.value is None and cell.pending else metric_value(cell.metric, cell.value)


def _comparison(comparison: OnlineComparison) -> Block:
    overall = [change for change in comparison.changes if change.group == OVERALL]
    worse = [change for change in comparison.changes if change.group != OVERALL and change.finding == "worse"]
    notes = [comparison.why, _DESIGNS[comparison.design].format(dates=_dates(comparison))]
    if split := comparison.split:
        meant = "monitor.split is not set" if split.intended is None else f"{split.intended:.1%} was intended"
        notes.append(f"{comparison.candidate} got {split.share:.1%} of sessions lately; {meant}.")
    if any(change.finding in ("within_noise", "doubtful") and prod(change.interval or [0]) > 0 for change in overall):
        notes.append("A finding takes more than an interval that excludes 0, as it allows for every metric and day.")
    if worse[_MOST_ROWS:]:
        notes.append(f"{counted(len(worse) - _MOST_ROWS, 'more loss')} in strata: see --json.")
    return Block(
        f"{comparison.candidate} against {comparison.incumbent}: {_OUTCOMES[comparison.outcome]}",
        ["", comparison.incumbent, comparison.candidate, "change", "95% interval", ""],
        [_change(change) for change in (*overall, *worse[:_MOST_ROWS])],
        range(1, 5),
        notes,
    )


def _change(change: Change) -> list[str]:
    name = change.metric
    label = name + " (guardrail)" * change.guardrail + f" in {change.group}" * (change.group != OVERALL)
    interval = " to ".join(metric_value(name, end, "+") for end in change.interval or ()) or "-"
    values = [metric_value(name, change.incumbent), metric_value(name, change.candidate)]
    return [label, *values, metric_value(name, change.change, "+"), interval, _FINDINGS[change.finding]]


def _biases(biases: Biases) -> Block:
    abandonment = biases.survivorship.rows
    ranked = sorted(abandonment[1:], key=lambda row: (not row.beyond_noise, -row.excess))
    rows = [
        [
            row.group,
            f"{row.failures:,}",
            f"{row.after_failure:.0%}",
            f"{row.after_success:.0%}",
            "beyond noise" if row.beyond_noise else "within noise",
        ]
        for row in [*abandonment[:1], *ranked][:_MOST_ROWS]
    ]
    notes = [
        f"Missing from the logs{' for ' + row.system if row.system else ''}: {max(row.share, 0):.1%}. "
        f"They hold {row.logged:,}, and the gateway counted {row.counted:,} in {counted(row.days, 'day')}."
        for row in biases.missing.rows
    ]
    for row in biases.feedback.rows:
        words = f" More of: {either(row.risen, 'and')}." if row.shifted and row.risen else ""
        moved = f"at least {row.share:.0%} differ" if row.shifted else "no shift beyond noise and tolerance"
        notes.append(f"Inputs under {row.candidate} against {row.incumbent}: {moved}.{words}")
    reasons = {
        "Abandonment": biases.survivorship.unavailable,
        "Missing requests": biases.missing.unavailable,
        "A shift in inputs": biases.feedback.unavailable,
    }
    notes += [f"{title}: not measured. {why}" for title, why in reasons.items() if why]
    header = ["", "failures", "session ends after one", "after other requests", ""]
    return Block("Biases of the logs", header, rows, range(1, 4), notes)


def _dates(about: OnlineMetrics | OnlineComparison) -> str:
    return f" from {about.first_day} to {about.last_day}" if about.first_day else ""
