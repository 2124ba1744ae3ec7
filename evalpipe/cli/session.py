"""What every command shares: its folder, its one result on standard output, progress, errors and exit status."""

import json
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TextIO

import typer

from evalpipe import results
from evalpipe.errors import DamagedFile, EvalpipeError, lack_of_room
from evalpipe.progress import watched_by

if TYPE_CHECKING:
    from evalpipe.report.terminal import Terminal
    from evalpipe.store.workspace import Workspace

FAILED = 2
STATUS = {"promote": 0, "block": 1, "inconclusive": 3}

Folder = Annotated[Path | None, typer.Option("-C", metavar="DIR", help="The project's folder, if not this one.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print one JSON object, and nothing else.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Print the calls that it would make and their cost.")]
Fresh = Annotated[bool, typer.Option("--fresh", help="Ask the system again on every item, as after a deployment.")]
MaxCost = Annotated[
    float | None, typer.Option(metavar="USD", help="Stop before spending more. The next run goes on from there.")
]


@dataclass(frozen=True)
class Options:
    """As given before the command's name."""

    folder: Path
    as_json: bool
    out: TextIO | None = None
    """Where to print, for a command that another command runs."""


@dataclass
class Session:
    folder: Path
    as_json: bool
    out: TextIO

    @cached_property
    def workspace(self) -> "Workspace":
        from evalpipe.checks.options import open_valid_workspace

        return open_valid_workspace(self.folder)

    @cached_property
    def terminal(self) -> "Terminal":
        from evalpipe.report.terminal import Terminal

        return Terminal(self.out)

    def show(self, result: object, print_for_people: Callable[["Terminal", Any], None]) -> None:
        if self.as_json:
            print(json.dumps(results.as_json(result), default=str, allow_nan=False), file=self.out)
        else:
            print_for_people(self.terminal, result)


@contextmanager
def session(context: typer.Context, folder: Path | None, as_json: bool) -> Iterator[Session]:
    """Whatever goes wrong inside ends in a message and status 2, so that 1 only ever means block."""
    options: Options = context.obj
    with nullcontext(options.out) if options.out else _standard_output_alone() as out, ExitStack() as watching:
        current = Session(folder or options.folder, as_json or options.as_json, out)
        if sys.stderr.isatty():
            from evalpipe.report.progress_bars import progress_bar

            watching.enter_context(watched_by(progress_bar))
        try:
            yield current
            out.flush()
        except typer.Exit:
            raise
        except (Exception, KeyboardInterrupt, SystemExit) as error:
            if os.environ.get("EVALPIPE_DEBUG"):
                raise
            message = _explained(error)
            with suppress(OSError):
                print(f"error: {message}", file=sys.stderr)
                if current.as_json:
                    print(json.dumps({"error": message}), file=out)
            raise typer.Exit(FAILED) from None


def _explained(error: BaseException) -> str:
    if isinstance(error, EvalpipeError | DamagedFile):
        return str(error)
    if isinstance(error, KeyboardInterrupt):
        return "Interrupted. Finished calls are kept; run the same command to go on."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename or 'A file'} cannot be used: {error.strerror}. Put that right, and run this again."
    # DuckDB sets that limit from the room that it finds there.
    if "max_temp_directory_size" in str(error):
        return "The disk of the temporary folder is full. Make room, or set TMPDIR to another, and run this again."
    if lack_of_room(error):
        return f"A disk is full ({error}). Make room, and run this again."
    return f"An internal error, {type(error).__name__}: {error}\nSet EVALPIPE_DEBUG=1 to see where it arose."


@contextmanager
def _standard_output_alone() -> Iterator[TextIO]:
    """Standard output, while what libraries, the users' code and its child processes print goes to standard error."""
    sys.stdout.flush()
    out = os.fdopen(os.dup(1), "w", encoding="utf-8", errors="replace")
    os.dup2(2, 1)
    try:
        with redirect_stdout(sys.stderr):
            yield out
    finally:
        # Descriptor 1 stays as it is: a function that timed out may print at any time until the process ends.
        with suppress(OSError):
            out.close()
