"""Prints which dimensions the gate judges after one was retired or put back."""

from evalpipe.errors import either
from evalpipe.judging.run.retire import RetireResult
from evalpipe.report.terminal import Terminal


def print_retired(terminal: Terminal, result: RetireResult) -> None:
    name = result.dimension
    if name in result.retired:
        terminal.say(f'{name} is {"now" if result.changed else "already"} retired ("{result.retired[name]}").')
        terminal.say(f"To put it back: evalpipe retire {name} --undo --reason TEXT")
    else:
        terminal.say(f"{name} is back in the gate." if result.changed else f"{name} is not retired.")
    terminal.say(f"The gate judges {either(result.gated, 'and')}.")
