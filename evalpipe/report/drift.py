"""Lays out the drift from the task set, for a terminal and the HTML page alike."""

from collections.abc import Iterator

from evalpipe.monitoring.results import MeasuredDrift, StratumDrift, UnknownDrift
from evalpipe.report.online import Block
from evalpipe.report.terminal import number, span
from evalpipe.wording import counted

_MOST_ROWS = 12


def blocks(drift: MeasuredDrift | UnknownDrift) -> Iterator[Block]:
    if isinstance(drift, UnknownDrift):
        yield Block("Drift: not measured", notes=drift.notes)
        return
    first, last = (moment[:10] for moment in drift.recent)
    content = "unknown"
    if drift.content:
        content = f"{drift.content.share:.0%}" if drift.shifted else "none beyond noise"
    summary = (
        f"With no item: {drift.unrepresented:.1%} of requests. Moved between strata: {drift.mix:.0%}. "
        f"Changed within strata: {content}."
    )
    ranked = sorted(drift.strata, key=lambda row: (not _finding(row), -row.now))
    more = [f"{len(ranked) - _MOST_ROWS:,} more strata: see --json."] if ranked[_MOST_ROWS:] else []
    yield Block(
        f"Task set {drift.task_set} against {counted(drift.requests, 'request')} from {first} to {last}: "
        f"{drift.status}",
        ["stratum", "then", "now", "inputs changed", ""],
        [
            [row.stratum, number(row.then, ".1%"), f"{row.now:.1%}", _changed(row), _finding(row)]
            for row in ranked[:_MOST_ROWS]
        ],
        range(1, 4),
        [*more, summary, *drift.notes],
    )
    if scores := drift.scores:
        yield Block(
            f"The scores of {scores.system}, reweighted to today's mix",
            ["", "as frozen", "today", "95% interval"],
            [[cell.dimension, number(cell.frozen), number(cell.today), span(cell.interval)] for cell in scores.cells],
            range(1, 4),
            ["They say nothing of requests with no item, or of inputs that have changed."] * drift.rotate,
        )


def _changed(stratum: StratumDrift) -> str:
    if stratum.content is None:
        return "-"
    return span(stratum.content.interval, ".0%") if stratum.shifted else "within noise"


def _finding(stratum: StratumDrift) -> str:
    findings = {"no item": not stratum.represented, "share moved": stratum.moved, "new inputs": stratum.shifted}
    return ", ".join(name for name, holds in findings.items() if holds)
