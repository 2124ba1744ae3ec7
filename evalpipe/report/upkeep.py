"""Prints what `verify` found, what `forget` erased, and what `clean` replaced."""

from evalpipe.errors import either
from evalpipe.maintenance.run.clean import Cleaned
from evalpipe.maintenance.run.forget import Forgotten
from evalpipe.maintenance.run.verify import Verified
from evalpipe.report.terminal import Terminal
from evalpipe.wording import counted

_MOST_FAULTS = 30


def print_verified(terminal: Terminal, result: Verified) -> None:
    files, faults = counted(result.files, "file"), result.faults
    if faults:
        terminal.line(("The store is not whole", "bold red"), f": {counted(len(faults), 'fault')} among {files}.")
    else:
        whole = "The store is whole" if result.sealed_store else "The open store is whole"
        terminal.line((whole, "bold green"), f": {files}, each true to its digest and its table's contract.")
    for fault in faults[:_MOST_FAULTS]:
        terminal.say("  " + " ".join(filter(None, [fault.file, fault.message])))
    if len(faults) > _MOST_FAULTS:
        terminal.say(f"  and {len(faults) - _MOST_FAULTS:,} more, which --json lists.")
    for line in result.skipped:
        terminal.say(line, "yellow")


def print_forgotten(terminal: Terminal, result: Forgotten) -> None:
    dry_run, unknown = result.dry_run, result.not_found
    if result.finished:
        terminal.say(f"{'Would finish' if dry_run else 'Finished'} the erasure that was cut short.", "bold")
    elif result.rows:
        erased = counted(result.requests, "request") if result.requests else "what was left"
        terminal.say(f"{'Would erase' if dry_run else 'Erased'} {erased}.", "bold")
    elif not unknown:
        terminal.say("The store holds nothing that was forgotten.", "bold")
    if result.rows:
        listed = either((f"{count:,} in {table}" for table, count in result.rows.items()), "and")
        terminal.say(f"Rows in the open store: {listed}.")
    if unknown:
        subject = "session" if result.sessions else "request"
        which = "this id" if result.ids == 1 else f"{unknown:,} of the {result.ids:,} ids"
        terminal.say(f"The store has no {subject} with {which}. Check the spelling.", "yellow")
    if dry_run:
        terminal.say("Nothing was changed.")
    elif unknown and unknown == result.ids:
        terminal.say("If it is in a log that has not been read yet, it will be left out.")
    else:
        _print_other_places(terminal, result)


def print_cleaned(terminal: Terminal, result: Cleaned) -> None:
    if listed := [f"{count:,} in {table}" for table, count in result.rows.items()]:
        terminal.say(f"{'Would clean' if result.dry_run else 'Cleaned'} the store.", "bold")
        terminal.say(f"Rows in the open store: {either(listed, 'and')}.")
    else:
        terminal.say("The open store holds nothing that an added privacy rule finds.", "bold")
    if result.dry_run:
        terminal.say("Nothing was changed.")
        return
    terminal.say("The same rules were applied to the sealed store, the call journal and Dagster's metadata.")
    if listed:
        terminal.line(("Next: ", "bold"), "delete the reports, label sheets and backups that were made before.")
        terminal.say("Each other machine that uses this store has a call journal of its own: run this there too.")


def _print_other_places(terminal: Terminal, result: Forgotten) -> None:
    sealed = "the sealed store, " if result.sealed_store else ""
    terminal.say(f"Also cleared: {sealed}verdicts' examples, the call journal and Dagster's metadata.")
    if not result.sealed_store:
        terminal.say("The sealed store is out of reach here, and was left as it is.", "yellow")
    if result.ids:
        terminal.say("Later ingests, rotations and label files will leave it out.")
        terminal.line(("Next: ", "bold"), "remove it from your own logs, label files, reports and backups.")
        terminal.say("On each other machine that uses this store, run `evalpipe forget` with no id.")
