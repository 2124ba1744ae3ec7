"""A command's result in a few lines, for a demo that runs too many to print each whole."""

from dataclasses import dataclass, field

from evalpipe.errors import either
from evalpipe.monitoring.online.figures import OVERALL, metric_value
from evalpipe.report.dict_cells import figure
from evalpipe.report.online import Row
from evalpipe.report.terminal import Terminal
from evalpipe.report.verdict import VERDICT_STYLES
from evalpipe.wording import counted


@dataclass(frozen=True)
class Summaries:
    terminal: Terminal
    warned: set[str] = field(default_factory=set)
    """A warning that stands from month to month is printed once."""

    def show(self, command: str, result: Row) -> None:
        match command:
            case "freeze" | "rotate":
                _task_set(self.terminal, result)
            case "gate" | "shadow":
                _verdict(self.terminal, result)
            case "retire":
                self.terminal.say(f"  The gate now judges only {either(result['gated'], 'and')}.")
            case "monitor":
                _monitor(self.terminal, result, self.warned)
                self.warned.update(one["kind"] for one in result["warnings"])


def _task_set(terminal: Terminal, result: Row) -> None:
    strata = either([one["stratum"] for one in result["strata"]], "and")
    terminal.say(f"  Task set {result['task_set']} has {counted(result['items'], 'item')}, in {strata}.")


def _verdict(terminal: Terminal, result: Row) -> None:
    scores = ", ".join(
        f"{one['dimension']} {figure(one, one['baseline'])} → {figure(one, one['candidate'])}"
        for one in result["cells"]
        if one["scope"] == "overall"
    )
    verdict = result["verdict"].upper(), VERDICT_STYLES[result["verdict"]]
    terminal.line("  ", verdict, f" against {result['baseline']['name']}", scores and f": {scores}")
    for reason in result["reasons"][:1]:
        terminal.say(f"  {reason['message']}")


def _monitor(terminal: Terminal, result: Row, warned: set[str]) -> None:
    metric, against = result["goodhart"]["metric"], result["online"]["comparison"]
    for one in against["changes"] if against else ():
        if (one["metric"], one["group"]) == (metric, OVERALL):
            values = f"{metric_value(metric, one['incumbent'])} → {metric_value(metric, one['candidate'])}"
            pair = f"{against['candidate']} against {against['incumbent']}"
            terminal.say(f"  {pair}: {against['outcome']}, with {metric} {values}.")
    for one in result["goodhart"]["dimensions"]:
        if one["status"] == "predicts":
            terminal.say(f"  The score for {one['dimension']} predicts {metric}, over {one['releases']} releases.")
    for warning in (one for one in result["warnings"] if one["kind"] not in warned):
        terminal.line(("  warning: ", "yellow"), warning["message"])
    for alarm in result["alarms"]:
        terminal.line(("  alarm: ", "bold red"), alarm["message"])
    if not result["alarms"]:
        terminal.say("  No alarm.")
