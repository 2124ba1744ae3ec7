"""Whether the scores still tell of the users, and which dimensions are retired."""

from collections.abc import Mapping
from typing import Any

from evalpipe.errors import either
from evalpipe.report.terminal import Terminal


def print_retired(terminal: Terminal, result: Mapping[str, Any]) -> None:
    name, changed = result["dimension"], result["changed"]
    if name in result["retired"]:
        terminal.say(f'{name} is {"now" if changed else "already"} retired ("{result["retired"][name]}").')
        terminal.say(f"To put it back: evalpipe retire {name} --undo --reason TEXT")
    else:
        terminal.say(f"{name} is back in the gate." if changed else f"{name} is not retired.")
    terminal.say(f"The gate judges {either(result['gated'], 'and')}.")
