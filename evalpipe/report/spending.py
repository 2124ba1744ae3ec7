"""The calls that a command made, or that a dry run foresees, and their cost."""

from collections.abc import Mapping, Sequence

from evalpipe.calls.spending import CostEstimate, ForeseenCalls, GateEstimate, Spending
from evalpipe.report.terminal import Terminal, dollars, number
from evalpipe.wording import counted


def print_estimate(terminal: Terminal, estimate: CostEstimate) -> None:
    if isinstance(estimate, GateEstimate) and estimate.largest.calls != estimate.calls:
        sure = ForeseenCalls(estimate.calls, estimate.cost_usd, None)
        print_foreseen(terminal, {"sure": sure, "likely": estimate.likely, "largest": estimate.largest})
        terminal.say("Likely is the mean for a candidate that is no worse. Tries that confirm a fall are extra.")
    else:
        costs = estimate.cost_usd_by_role
        rows = [[role, f"{calls:,}", dollars(costs[role])] for role, calls in estimate.calls.items()]
        terminal.table(["", "calls", "cost"], rows, numeric=(1, 2))
    terminal.say("Nothing was called. Identical outputs are judged once, so there may be fewer calls.")
    print_guessed(terminal, estimate.guessed)


def print_foreseen(terminal: Terminal, by_name: Mapping[str, ForeseenCalls]) -> None:
    rows = [
        [name, number(row.pairs, ","), f"{row.calls['system']:,}", f"{row.calls['judge']:,}", dollars(row.cost_usd)]
        for name, row in by_name.items()
    ]
    terminal.table(["", "pairs", "system calls", "judge calls", "cost"], rows, numeric=(1, 2, 3, 4))


def print_guessed(terminal: Terminal, roles: Sequence[str]) -> None:
    if roles:
        terminal.say(
            f"The cost of {' and '.join(roles)} calls is a guess: the model's replies have not been seen, "
            "and one that reasons can cost many times more. Run with a small --max-cost first, and ask again.",
            "yellow",
        )


def print_spending(terminal: Terminal, spending: Spending) -> None:
    for why, count in spending.missing.items():
        terminal.line((f"Missing, {count:,}: ", "yellow"), why)
    calls = spending.calls
    cost = f"; cost {dollars(spending.cost_usd)}" if calls.system or calls.judge else ""
    terminal.say(f"Calls: {calls.system:,} system, {calls.judge:,} judge, {calls.reused:,} reused{cost}.", "dim")
    if (limit := spending.spending_limit) and limit.uncounted:
        uncounted = f"{counted(limit.uncounted, 'call')} to your own code reported no cost"
        terminal.say(
            f"--max-cost counted {dollars(limit.spent_usd)}. {uncounted}, and it could not count that.", "yellow"
        )
