"""What `init` made of the logs, and how their requests would look to a judge."""

from collections.abc import Mapping
from typing import Any

from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted


def print_initialised(terminal: Terminal, result: Mapping[str, Any]) -> None:
    seen = f"{counted(result['requests_seen'], 'request')} in {counted(result['files'], 'file')}"
    terminal.line((f"Wrote {result['config']}", "bold"), f" after a look at {seen}.\n")
    rows = [
        ["format", result["format"]],
        *([name, sql] for name, sql in result["fields"].items()),
        ["strata", ", ".join(result["strata"])],
        ["names", ", ".join(result["names"]) or "no column seems to hold people's names; list any in privacy.names"],
        ["model", result["model"] + ("" if result["model_given"] else " (a placeholder: set your own before scoring)")],
        ["judge", "the same; change it to another model family, or the gate stays inconclusive"],
    ]
    terminal.table(["setting", "proposed"], rows)
    terminal.say()
    terminal.line(
        ("Next: ", "bold"), "`evalpipe ingest --preview 3` to see what a judge would, then `evalpipe freeze`."
    )


def print_template(terminal: Terminal, result: Mapping[str, Any]) -> None:
    terminal.say(f"Wrote a project in {result['folder']}.", "bold")
    terminal.say(f"{result['introduction']}\n\nTo run it there:")
    for line in result["next"]:
        terminal.say(f"  {line}")
