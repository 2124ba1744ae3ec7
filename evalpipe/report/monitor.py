"""A look at what is being served: each part, and then the alarms, where a terminal leaves them in view."""

from collections.abc import Mapping
from typing import Any

from evalpipe.report import drift, goodhart, online
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted


def print_monitor(terminal: Terminal, result: Mapping[str, Any]) -> None:
    for blocks in (online.blocks(result), drift.blocks(result["drift"]), goodhart.blocks(result["goodhart"])):
        online.print_blocks(terminal, blocks)
    for warning in result["warnings"]:
        terminal.line(("warning: ", "yellow"), warning["message"])
    for alarm in result["alarms"]:
        terminal.line(("alarm: ", "bold red"), alarm["message"])
    terminal.say(f"{counted(len(result['alarms']), 'alarm')}." if result["alarms"] else "No alarm.", "bold")
