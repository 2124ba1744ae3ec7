"""Prints the results of `ingest`, `freeze`, `rotate` and `adversarial`."""

from evalpipe.report.terminal import Terminal
from evalpipe.tasksets.summary import StratumSummary, TaskSetSummary
from evalpipe.traffic.ingested import Ingested
from evalpipe.wording import counted

AFTER_FREEZING = (
    "`evalpipe score SYSTEM`, or `evalpipe gate CANDIDATE`. With no rubric yet, `evalpipe check SYSTEM` and then "
    "`evalpipe label --notes`."
)
_MOST_STRATA = 15


def print_ingested(terminal: Terminal, result: Ingested) -> None:
    terminal.say(
        f"{counted(result.requests, 'request')} in the store: {result.new:,} new, "
        f"{counted(result.duplicates, 'duplicate')} skipped, {counted(result.rejected, 'line')} rejected."
    )
    if mirrored := result.mirrored:
        terminal.say(
            f"Mirrored, and not counted as traffic: {counted(mirrored.answers, 'answer')}, "
            f"{counted(mirrored.shed, 'request')} shed, {counted(mirrored.damaged, 'damaged line')}."
        )
    if result.revised:
        terminal.say(f"Spans or joined columns that came later changed {counted(result.revised, 'known request')}.")
    for line in (*result.notes, *result.rejections):
        terminal.say(f"  {line}", "yellow")
    if result.rejected > len(result.rejections):
        terminal.say('  `evalpipe sql "from rejections"` lists them all.')


def print_frozen(terminal: Terminal, result: TaskSetSummary) -> None:
    if result.ingest:
        print_ingested(terminal, result.ingest)
    subsets = ", ".join(
        f"{count:,} {'open' if name == 'rotating' else name}" for name, count in result.subsets.items() if count
    )
    terminal.line(
        (f"Task set {result.task_set}" + ("" if result.new else " was frozen already"), "bold"),
        f": {counted(result.items, 'item')} ({subsets}) from {counted(result.requests, 'request')}.\n",
    )
    rows = [_row(stratum.stratum, [stratum]) for stratum in result.strata[:_MOST_STRATA]]
    if rest := result.strata[_MOST_STRATA:]:
        rows.append(_row(f"and {len(rest):,} more", rest))
    terminal.table(["stratum", "weight", "requests", "open", "sealed"], rows, numeric=range(1, 5))
    terminal.say()
    if result.reserve:
        terminal.say(f"Reserve: {counted(result.reserve, 'more request')}, of which a gate judges as many as it needs.")
    if result.kept or result.retired:
        terminal.say(
            f"Since the last version: {result.kept:,} kept, {result.retired:,} retired, {result.added:,} added."
        )
    if result.new_strata:
        terminal.say(f"New strata: {', '.join(result.new_strata[:_MOST_STRATA])}.")
    for note in result.notes:
        terminal.say(note)
    if result.pseudonymised:
        terminal.say(f"Personal data was replaced in {counted(result.pseudonymised, 'open item')}.")
    terminal.line(("Next: ", "bold"), AFTER_FREEZING)


def _row(name: str, strata: list[StratumSummary]) -> list[str]:
    figures = [(row.weight, row.requests, row.open_items, row.sealed_items) for row in strata]
    weight, *counts = map(sum, zip(*figures, strict=True))
    return [name, f"{weight:.1%}", *(f"{count:,}" for count in counts)]
