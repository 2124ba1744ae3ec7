"""Prints what is left to do once a workflow is written."""

from evalpipe.releases.run.workflow import WrittenWorkflow
from evalpipe.report.terminal import Terminal


def print_workflow(terminal: Terminal, result: WrittenWorkflow) -> None:
    candidate = result.candidate or "the system in EVALPIPE_CANDIDATE"
    terminal.line((f"Wrote {result.workflow}", "bold"), f", which gates {candidate}.\n")
    terminal.table(["set in the repository", "to"], result.settings.items())
    terminal.say()
    for note in result.notes:
        terminal.say(note)
    first = "make the store reachable" if result.shared_store else "commit the project to the default branch"
    terminal.line(("Next: ", "bold"), f"{first} and set those; docs/ci.md has the commands.")
