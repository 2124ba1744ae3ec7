"""Prints what `init` wrote."""

from typing import TYPE_CHECKING

from evalpipe.report.terminal import Terminal
from evalpipe.templates.template import WrittenTemplate
from evalpipe.wording import counted

if TYPE_CHECKING:
    from evalpipe.traffic.run.init import Initialised


def print_initialised(terminal: Terminal, result: "Initialised") -> None:
    seen, proposal = f"{counted(result.requests_seen, 'request')} in {counted(result.files, 'file')}", result.proposal
    terminal.line((f"Wrote {result.config}", "bold"), f" after a look at {seen}.\n")
    rows = [
        ["format", proposal.format],
        *([name, sql] for name, sql in proposal.fields.items()),
        ["strata", ", ".join(proposal.strata)],
        ["names", ", ".join(proposal.names) or "no column seems to hold people's names; list any in privacy.names"],
        ["model", result.model + ("" if result.model_given else " (a placeholder: set your own before scoring)")],
    ]
    if proposal.topics:
        rows.append(["topics", f"no column divides the requests, so `freeze` finds up to {proposal.topics} topics"])
    if proposal.turns == "all":
        rows.append(["turns", "all: the logs call tools, so each assistant turn is tested against the logged one"])
        if ignored := [f"{name} of {tool}" for tool, names in proposal.prose.items() for name in names]:
            rows.append(["ignore", f"{', '.join(ignored)}: free text, which is not compared"])
        rows.append(["judge", "none: tool calls are compared without one. Add one to judge what the replies say"])
    else:
        rows.append(["judge", "none yet: under judges, name a model of another family than the system's"])
    terminal.table(["setting", "proposed"], rows)
    terminal.say()
    terminal.line(
        ("Next: ", "bold"), "`evalpipe ingest --preview 3` to see what a judge would, then `evalpipe freeze`."
    )


def print_template(terminal: Terminal, result: WrittenTemplate) -> None:
    terminal.say(f"Wrote a project in {result.folder}.", "bold")
    terminal.say(f"{result.introduction}\n\nTo run it there:")
    for line in result.next:
        terminal.say(f"  {line}")
