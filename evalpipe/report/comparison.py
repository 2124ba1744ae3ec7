"""Prints two systems side by side: which wins, where, and how far the judge can be believed."""

from evalpipe.calls.spending import Paid
from evalpipe.pairwise.bias import JudgeBehaviour
from evalpipe.pairwise.pair import POINTS
from evalpipe.pairwise.results import CompareResult
from evalpipe.pairwise.win_rates import WinCell
from evalpipe.report.cells import judged_of_total, print_grid
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Styled, Terminal, span
from evalpipe.wording import counted


def print_comparison(terminal: Terminal, result: CompareResult) -> None:
    a, b, judge = result.a.name, result.b.name, result.judge.name
    size = result.items
    on = f"task set {result.task_set}, {counted(size, 'open item')}" if result.task_set else counted(size, "pair")
    terminal.line((f"{a} against {b}", "bold"), f" on {on}, judged by {judge}.\n")
    for cell in (cell for cell in result.cells if cell.scope == "overall"):
        dimension = result.dimensions[cell.dimension]
        headline = f"{dimension.winner} wins" if dimension.winner else "no winner"
        terminal.line((f"{cell.dimension}: {headline}", "bold"), f" ({dimension.why}).")
        _print_rates(terminal, cell, a, b, with_length=result.task_set is not None)
        if dimension.judge:
            _print_behaviour(terminal, dimension.judge, judge)
        terminal.say()
    if len(result.cells) > len(result.dimensions):
        terminal.say(f"{a}'s win rate by group")
        print_grid(terminal, result.cells, _win_rate)
    weighted = " and are weighted by traffic" if result.task_set else ""
    terminal.say(f"Win rates count a tie as half{weighted}. Intervals are 95%.", "dim")
    for note in result.notes:
        terminal.say(note)


def print_paid_comparison(terminal: Terminal, paid: Paid[CompareResult]) -> None:
    print_comparison(terminal, paid.result)
    print_spending(terminal, paid.spending)


def _print_rates(terminal: Terminal, cell: WinCell, a: str, b: str, *, with_length: bool) -> None:
    if cell.win_rate is not None:
        terminal.say(f"  Win rate of {a}: {cell.win_rate:.0%} ({span(cell.interval, '.0%')}).")
    if cell.length_controlled is not None:
        interval = span(cell.length_controlled_interval, ".0%")
        terminal.say(f"  With length controlled: {cell.length_controlled:.0%} ({interval}).")
    elif with_length and cell.win_rate is not None:
        terminal.say("  Length cannot be controlled: one of the two is too seldom the longer.")
    counts = cell.outcomes
    kept = f"{a} won {counts['a']:,}, {b} won {counts['b']:,}, {counts['tie'] + counts['identical']:,} tied"
    same = f" ({counts['identical']:,} identical)" if counts["identical"] else ""
    others = [f"{count:,} {outcome}" for outcome, count in counts.items() if count and outcome not in POINTS]
    terminal.say(f"  {kept}{same}." + (f" Not counted: {', '.join(others)}." if others else ""))


def _print_behaviour(terminal: Terminal, behaviour: JudgeBehaviour, judge: str) -> None:
    if behaviour.inconsistency_rate is not None:
        asked = counted(behaviour.consistent + behaviour.inconsistent, "pair")
        terminal.say(
            f"  {judge} held its verdict in both orders on {behaviour.consistent:,} of {asked}: "
            f"{behaviour.inconsistency_rate:.0%} inconsistent."
        )
    for bias in behaviour.biases:
        terminal.say(f"  {judge} {bias.message}", "yellow")
    if (padding := behaviour.padding) and not behaviour.prefers_longer:
        terminal.say(
            f"  The longer output won {behaviour.longer_won:,} pairs and lost {behaviour.shorter_won:,}, but empty "
            f"length did not help: a padded copy beat its original in {padding.won} of {padding.judged} tries."
        )


def _win_rate(cell: WinCell) -> Styled:
    if cell.win_rate is None:
        return "-" + judged_of_total(cell)
    return f"{cell.win_rate:4.0%}  {span(cell.interval, '.0%')}{judged_of_total(cell)}"
