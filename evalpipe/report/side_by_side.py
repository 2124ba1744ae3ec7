"""Prints several systems' replies to one input: in columns where they fit, and otherwise one below another."""

from itertools import zip_longest

from rich.console import Console
from rich.text import Text

from evalpipe.calls.spending import Paid
from evalpipe.conversations.json_text import as_text
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Terminal, dollars
from evalpipe.systems.run.side_by_side import Reply, SideBySide

_NARROWEST_COLUMN = 28


def print_side_by_side(terminal: Terminal, paid: Paid[SideBySide]) -> None:
    result = paid.result
    terminal.line(("Input  ", "bold"), as_text(result.input) or "")
    if result.reference is not None:
        terminal.line(("Reference  ", "bold"), as_text(result.reference) or "")
    per_row = max(1, min(len(result.replies), terminal.width // (_NARROWEST_COLUMN + 2)))
    for start in range(0, len(result.replies), per_row):
        replies, width = result.replies[start : start + per_row], terminal.width // per_row - 2
        columns = [[line.plain.rstrip() for line in Text(_body(reply)).wrap(Console(), width)] for reply in replies]
        terminal.say()
        terminal.table([_heading(reply) for reply in replies], zip_longest(*columns, fillvalue=""))
    terminal.say()
    print_spending(terminal, paid.spending)


def _heading(reply: Reply) -> str:
    latency = "" if reply.latency_ms is None else f", {reply.latency_ms:,.0f} ms"
    return reply.system + latency + (f", {dollars(reply.cost_usd)}" if reply.cost_usd else "")


def _body(reply: Reply) -> str:
    calls = [f"Calls {as_text(call)}" for call in reply.tool_calls or ()]
    faults = [reply.error and f"Failed: {reply.error}", reply.missing and f"No output: {reply.missing}"]
    return "\n".join(filter(None, [reply.output, *calls, *faults])) or "(empty)"
