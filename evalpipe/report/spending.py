"""The calls that a command made, or that a dry run foresees, and their cost."""

from evalpipe.calls.spending import CostEstimate, Spending
from evalpipe.report.terminal import Terminal, dollars
from evalpipe.wording import counted


def print_estimate(terminal: Terminal, estimate: CostEstimate) -> None:
    rows = [[role, f"{calls:,}", dollars(estimate.cost_usd_by_role[role])] for role, calls in estimate.calls.items()]
    terminal.table(["", "calls", "cost"], rows, numeric=(1, 2))
    terminal.say("Nothing was called. Identical outputs are judged once, so there may be fewer calls.")
    if estimate.guessed:
        terminal.say(
            f"The cost of {' and '.join(estimate.guessed)} calls is a guess: the model's replies have not been seen, "
            "and one that reasons can cost many times more. Run with a small --max-cost first, and ask again.",
            "yellow",
        )
    if estimate.staged:
        terminal.say("These are the most that it can take. Staged, a candidate that is no worse takes about half.")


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
