"""Prints how one system fared under the checks alone."""

from evalpipe.calls.spending import Paid
from evalpipe.checks.summary import CheckResult
from evalpipe.report.check_summaries import print_checks, print_rules
from evalpipe.report.scores import print_outputs
from evalpipe.report.spending import print_spending
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_STYLES = {"passed": "bold green", "failed": "bold red", "incomplete": "bold yellow"}
_NEXT = {
    "passed": "`evalpipe gate SYSTEM` compares a system with the baseline.",
    "failed": "mend the system, or the check if that is wrong, and run this again.",
    "incomplete": "supply what is missing and run this again; nothing is paid for twice.",
}


def print_check_run(terminal: Terminal, paid: Paid[CheckResult]) -> None:
    run = paid.result
    terminal.line(
        (run.result.upper(), _STYLES[run.result]),
        f"  {run.system.name} on task set {run.task_set} ({counted(run.items, 'open item')})\n",
    )
    print_outputs(terminal, run.items, run.repeats, run.outputs)
    print_checks(terminal, run.checks, with_examples=True)
    if run.outputs and (idle := [check.name for check in run.checks if not check.checked]):
        terminal.say(f"Applied to no output: {', '.join(idle)}.", "yellow")
    print_rules(terminal, run.rules)
    for note in run.notes:
        terminal.say(note)
    print_spending(terminal, paid.spending)
    terminal.line(("Next: ", "bold"), _NEXT[run.result])
