"""Prints a command's JSON in a few lines, for a demo that runs too many commands to print each whole."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from evalpipe.errors import either
from evalpipe.gate.decision import Cell
from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.monitoring.results import MonitorResult
from evalpipe.report.cells import figure
from evalpipe.report.terminal import Terminal
from evalpipe.report.verdict import styled_answer
from evalpipe.results import from_json
from evalpipe.wording import counted


@dataclass(frozen=True)
class Summaries:
    terminal: Terminal
    warned: set[str] = field(default_factory=set)
    """A warning or a claim that stands from month to month is printed once."""

    def show(self, command: str, result: Mapping[str, Any]) -> None:
        match command:
            case "freeze" | "rotate":
                _task_set(self.terminal, result)
            case "gate" | "shadow":
                _verdict(self.terminal, result, self.warned)
            case "retire":
                self.terminal.say(f"  The gate now judges only {either(result['gated'], 'and')}.")
            case "monitor":
                _monitor(self.terminal, from_json(MonitorResult, result), self.warned)


def _task_set(terminal: Terminal, result: Mapping[str, Any]) -> None:
    strata = either([row["stratum"] for row in result["strata"]], "and")
    terminal.say(f"  Task set {result['task_set']} has {counted(result['items'], 'item')}, in {strata}.")


def _verdict(terminal: Terminal, result: Mapping[str, Any], said: set[str]) -> None:
    scores = ", ".join(
        f"{cell.dimension} {figure(cell, cell.baseline)} → {figure(cell, cell.candidate)}"
        for cell in from_json(list[Cell], result["cells"])
        if cell.scope == "overall"
    )
    verdict = styled_answer(result["verdict"], result["proven"])
    terminal.line("  ", verdict, f" against {result['baseline']['name']}", scores and f": {scores}")
    terms = result["claim"].replace(result["baseline"]["name"], "", 1)
    if result["reasons"] or terms not in said:
        terminal.say(f"  {result['reasons'][0]['message'] if result['reasons'] else result['claim']}")
    said.add(terms)


def _monitor(terminal: Terminal, result: MonitorResult, warned: set[str]) -> None:
    metric, comparison = result.goodhart.metric, result.online.comparison
    for row in comparison.changes if comparison else ():
        if comparison and (row.metric, row.group) == (metric, OVERALL):
            values = f"{metric_value(metric, row.incumbent)} → {metric_value(metric, row.candidate)}"
            pair = f"{comparison.candidate} against {comparison.incumbent}"
            terminal.say(f"  {pair}: {comparison.outcome}, with {metric} {values}.")
    for tracked in result.goodhart.dimensions:
        if tracked.status == "predicts":
            terminal.say(f"  The score for {tracked.dimension} predicts {metric}, over {tracked.releases} releases.")
    for warning in (warning for warning in result.warnings if warning.kind not in warned):
        terminal.line(("  warning: ", "yellow"), warning.message)
    for alarm in result.alarms:
        terminal.line(("  alarm: ", "bold red"), alarm.message)
    if not result.alarms:
        terminal.say("  No alarm.")
    warned.update(warning.kind for warning in result.warnings)
