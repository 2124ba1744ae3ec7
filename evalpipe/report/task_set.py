"""What was ingested, and what was frozen."""

from collections.abc import Mapping
from typing import Any

from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_MOST_STRATA = 15


def print_ingested(terminal: Terminal, result: Mapping[str, Any]) -> None:
    terminal.say(
        f"{counted(result['requests'], 'request')} in the store: {result['new']:,} new, "
        f"{counted(result['duplicates'], 'duplicate')} skipped, {counted(result['rejected'], 'line')} rejected."
    )
    if mirrored := result.get("mirrored"):
        terminal.say(
            f"Mirrored, and not counted as traffic: {counted(mirrored['answers'], 'answer')}, "
            f"{counted(mirrored['shed'], 'request')} shed, {counted(mirrored['damaged'], 'damaged line')}."
        )
    if result.get("revised"):
        terminal.say(f"Spans or joined columns that came later changed {counted(result['revised'], 'known request')}.")
    for line in (*result.get("notes", ()), *result.get("rejections", ())):
        terminal.say(f"  {line}", "yellow")
    if result["rejected"] > len(result.get("rejections", ())):
        terminal.say('  `evalpipe sql "from rejections"` lists them all.')


def print_frozen(terminal: Terminal, result: Mapping[str, Any]) -> None:
    if result["ingest"]:
        print_ingested(terminal, result["ingest"])
    subsets = ", ".join(f"{count:,} {name}" for name, count in result["subsets"].items() if count)
    terminal.line(
        (f"Task set {result['task_set']}" + ("" if result["new"] else " was frozen already"), "bold"),
        f": {counted(result['items'], 'item')} ({subsets}) from {counted(result['requests'], 'request')}.\n",
    )
    strata = result["strata"]
    rows = [_row(one["stratum"], [one]) for one in strata[:_MOST_STRATA]]
    if rest := strata[_MOST_STRATA:]:
        rows.append(_row(f"and {len(rest):,} more", rest))
    terminal.table(["stratum", "weight", "requests", "open", "sealed"], rows, numeric=range(1, 5))
    terminal.say()
    if result["kept"] or result["retired"]:
        changes = ", ".join(f"{result[change]:,} {change}" for change in ("kept", "retired", "added"))
        terminal.say(f"Since the last version: {changes}.")
    if result["new_strata"]:
        terminal.say(f"New strata: {', '.join(result['new_strata'][:_MOST_STRATA])}.")
    for note in result["notes"]:
        terminal.say(note)
    if result["pseudonymised"]:
        terminal.say(f"Personal data was replaced in {counted(result['pseudonymised'], 'open item')}.")
    terminal.line(("Next: ", "bold"), "`evalpipe score SYSTEM`, or `evalpipe gate CANDIDATE`.")


def _row(name: str, strata: list[Mapping[str, Any]]) -> list[str]:
    weight, *counts = (sum(one[key] for one in strata) for key in ("weight", "requests", "open_items", "sealed_items"))
    return [name, f"{weight:.1%}", *(f"{count:,}" for count in counts)]
