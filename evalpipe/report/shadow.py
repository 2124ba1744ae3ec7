"""A shadow verdict: the gate's, with what live traffic adds."""

from dataclasses import replace

from evalpipe.calls.spending import CostEstimate, Paid
from evalpipe.report.cells import figure, group_name
from evalpipe.report.spending import print_estimate, print_spending
from evalpipe.report.terminal import Terminal, number
from evalpipe.report.verdict import print_findings, print_headline
from evalpipe.shadow.parts import NEWEST
from evalpipe.shadow.result import LookSummary, ShadowResult
from evalpipe.wording import counted

CELL_HEADER = ("group", "dimension", "weight", "items", "baseline", "candidate", "change", "bound", "status")
FAILURE_HEADER = ("failures", "items", "baseline", "candidate")
LATENCY_HEADER = ("payload", "characters", "items", "baseline p50 / p95 ms", "candidate p50 / p95 ms")


def print_shadow(terminal: Terminal, paid: Paid[ShadowResult]) -> None:
    result, limit = paid.result, paid.spending.spending_limit
    print_headline(terminal, result, f"in shadow ({on_look(result)})")
    print_findings(terminal, result)
    print_spending(terminal, replace(paid.spending, spending_limit=None))
    if limit and (uncounted := limit.uncounted):
        terminal.say(
            f"The cost of {counted(uncounted, 'call')} is unknown: only shadow.max_requests caps those.", "dim"
        )
    shadow = result.shadow
    for header, rows in ((FAILURE_HEADER, failure_rows(shadow)), (LATENCY_HEADER, latency_rows(shadow))):
        if rows:
            terminal.say()
            terminal.table(header, rows, numeric=range(1, len(header)))
    if shadow.look:
        terminal.say()
        if shadow.new_groups:
            terminal.line(("New since the freeze: ", "bold"), ", ".join(shadow.new_groups[:10]), ".")
        if shadow.newest:
            terminal.say(f"The newest {shadow.newest:,} requests are also a group of their own.", "dim")
        terminal.say(f"The looks so far have sampled {counted(shadow.sampled, 'request')}.", "dim")
        terminal.line(("Next: ", "bold"), next_step(result))


def print_shadow_estimate(terminal: Terminal, estimate: CostEstimate) -> None:
    print_estimate(terminal, estimate)
    terminal.say("That is for the look's core. A proof may take more, within shadow.max_requests and --max-cost.")


def on_look(result: ShadowResult) -> str:
    shadow = result.shadow
    if not shadow.look:
        return "no look yet"
    requests = counted(shadow.requests, "request")
    return f"look {shadow.look}: {result.items:,} of {requests} since task set {result.task_set}"


def cell_rows(result: ShadowResult) -> list[list[str]]:
    """The overall cells, the newest requests', the new groups', and those that call for attention."""
    shown = (None, NEWEST, *result.shadow.new_groups)
    return [
        [
            *(group_name(cell), cell.dimension, number(cell.weight, ".1%"), f"{cell.items:,}"),
            *(figure(cell, cell.baseline), figure(cell, cell.candidate), figure(cell, cell.change, "+")),
            *(figure(cell, cell.bound), cell.status.replace("_", " ")),
        ]
        for cell in result.cells
        if cell.group in shown or cell.status not in ("ok", "not_gated")
    ]


def failure_rows(shadow: LookSummary) -> list[list[str]]:
    return [
        [rate.kind, f"{rate.items:,}", number(rate.baseline, ".1%"), number(rate.candidate, ".1%")]
        for rate in shadow.failure_rates
        if rate.items
    ]


def latency_rows(shadow: LookSummary) -> list[list[str]]:
    def both(*milliseconds: float | None) -> str:
        return " / ".join(number(value, ",.0f") for value in milliseconds)

    return [
        [
            band.size,
            f"to {band.most_chars:,}",
            f"{band.items:,}",
            both(band.baseline_p50_ms, band.baseline_p95_ms),
            both(band.candidate_p50_ms, band.candidate_p95_ms),
        ]
        for band in shadow.latency
    ]


def next_step(result: ShadowResult) -> str:
    shadow = result.shadow
    of_look = f"system_id = '{result.candidate.system_id}' and sample = '{shadow.sample}'"
    rows = f"stratum, input, output, error from shadow_items natural join outputs where {of_look} order by stratum"
    outputs = f'Its outputs: evalpipe sql "select {rows}"'
    if result.verdict == "block":
        return f"mend it and give it a new version. {outputs}"
    again = "run this again as logs arrive."
    if result.verdict == "promote":
        return f"it may be served. If that waits, {again}"
    if result.reasons[0].kind in ("within_noise", "check"):
        return f"{again} {outputs}"
    return "do as the reason says; nothing is paid for twice."
