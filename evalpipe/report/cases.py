"""Prints what `init` wrote for a file of cases, and what `pin` added to one."""

from typing import TYPE_CHECKING

from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

if TYPE_CHECKING:
    from evalpipe.maintenance.run.pin import Pinned
    from evalpipe.tasksets.run.init_cases import InitialisedCases


def print_initialised_cases(terminal: Terminal, result: "InitialisedCases") -> None:
    terminal.line((f"Wrote {result.config}", "bold"), f" for {counted(result.cases, 'case')}.\n")
    system = result.system + ("" if result.system_given else " (a placeholder: set your own before scoring)")
    rubric = ", ".join(result.rubric) or "none, as no column holds references or checks: add one before gating"
    rows = [*map(list, result.fields.items())]
    if result.attributes:
        rows.append(["attributes", f"{', '.join(result.attributes)} (the system sees these)"])
    terminal.table(["setting", "proposed"], [*rows, ["rubric", rubric], ["system", system]])
    terminal.say()
    terminal.line(("Next: ", "bold"), "`evalpipe score app`. After each change to it, `evalpipe gate app`.")


def print_pinned(terminal: Terminal, result: "Pinned") -> None:
    for pin in result.pins:
        terminal.say(f"Pinned {pin.id}, {'as a new case ' * pin.added}in {pin.file}.")
    if not all(pin.has_reference for pin in result.pins):
        terminal.say("If a rule compares with a reference, give the right answer there or with --reference.")
