"""Prints the links to the labelling page, what is still needed, and the next command."""

from evalpipe.labelling.run.outstanding import Outstanding, Served
from evalpipe.labels.note import ENOUGH_NOTES
from evalpipe.report.agreement import print_labels_needed
from evalpipe.report.terminal import Terminal

_NEXT = {"notes": "rubric draft", "review": "gate CANDIDATE"}


def print_served(terminal: Terminal, served: Served) -> None:
    for rater, link in served.links.items():
        terminal.line((f"{rater}: ", "bold"), link)
    terminal.say("Each answer is saved as it is given. Ctrl-C stops the page.")
    print_outstanding(terminal, served.outstanding)


def print_outstanding(terminal: Terminal, outstanding: Outstanding) -> None:
    if outstanding.notes_needed is not None:
        terminal.say(notes_needed_line(outstanding.notes_needed))
    print_labels_needed(terminal, outstanding.labels_needed)
    terminal.line(("Next: ", "bold"), f"`evalpipe {_NEXT.get(outstanding.purpose, 'agreement')}`.")


def notes_needed_line(count: int) -> str:
    return f"Notes still needed, for {ENOUGH_NOTES} outputs with a line on what is wrong: {count or 'none'}."
