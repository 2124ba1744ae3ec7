"""How one system fared under the checks alone."""

from collections.abc import Mapping
from typing import Any

from evalpipe.checks.summary import CheckSummary, RuleCounts
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.scores import print_calls, print_outputs
from evalpipe.report.terminal import Terminal
from evalpipe.results import from_json
from evalpipe.wording import counted

_STYLES = {"passed": "bold green", "failed": "bold red", "incomplete": "bold yellow"}


def print_check_run(terminal: Terminal, result: Mapping[str, Any]) -> None:
    terminal.line(
        (result["result"].upper(), _STYLES[result["result"]]),
        f"  {result['system']['name']} on task set {result['task_set']} ({counted(result['items'], 'open item')})\n",
    )
    print_outputs(terminal, result)
    print_checks(terminal, from_json(list[CheckSummary], result["checks"]), with_examples=True)
    if result["outputs"] and (idle := [check["name"] for check in result["checks"] if not check["checked"]]):
        terminal.say(f"Applied to no output: {', '.join(idle)}.", "yellow")
    print_rules(terminal, from_json(RuleCounts, result["rules"]))
    for note in result["notes"]:
        terminal.say(note)
    print_calls(terminal, result)
