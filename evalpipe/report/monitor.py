"""Prints the result of `monitor`. The alarms come last, where a terminal leaves them in view."""

from evalpipe.monitoring.results import MonitorResult
from evalpipe.report import drift, goodhart, online
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_STYLES = {"better": "green", "may be worse": "yellow", "WORSE": "bold red", "GAMED": "bold red"}


def print_monitor(terminal: Terminal, result: MonitorResult) -> None:
    for block in (*online.blocks(result), *drift.blocks(result.drift), *goodhart.blocks(result.goodhart)):
        terminal.say(block.title, "bold")
        if block.rows:
            styled = ([(cell, _STYLES.get(cell, "")) for cell in row] for row in block.rows)
            terminal.table(block.header, styled, block.numeric)
        for note in block.notes:
            terminal.say(note)
        terminal.say()
    for warning in result.warnings:
        terminal.line(("warning: ", "yellow"), warning.message)
    for alarm in result.alarms:
        terminal.line(("alarm: ", "bold red"), alarm.message)
    terminal.say(f"{counted(len(result.alarms), 'alarm')}." if result.alarms else "No alarm.", "bold")
