"""The command line: parse, launch, print. Each command imports what it needs when it runs, so that help is instant."""

import gc
import json
import os
import signal
import sys
from pathlib import Path
from types import FrameType
from typing import Annotated, NoReturn

import typer

from evalpipe.cli import (
    backfill,
    check,
    choose,
    compare,
    demo,
    evaluate,
    explore,
    init,
    judges,
    label,
    monitor,
    pin,
    report,
    retire,
    rubric,
    shadow,
    side_by_side,
    task_set,
    topics,
    upkeep,
    view,
    worker,
)
from evalpipe.cli.session import FAILED, AsJson, Folder, Options

app = typer.Typer(
    help="Decide whether a language-model feature may ship, on its own traffic.",
    epilog="Exit status: 0 done or promote, 1 block or alarm, 2 something went wrong, 3 inconclusive.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (
    demo.demo,
    init.init,
    task_set.ingest,
    task_set.freeze,
    topics.topics,
    task_set.rotate,
    task_set.adversarial,
    pin.pin,
    check.check,
    evaluate.score,
    evaluate.power,
    evaluate.gate,
    choose.choose,
    shadow.shadow,
    compare.compare,
    label.label,
    judges.agreement,
    judges.qualify,
    judges.tune,
    backfill.backfill,
    monitor.monitor,
    retire.retire,
    report.report,
    view.view,
    explore.history,
    explore.lineage,
    explore.sql,
    explore.catalogue,
    explore.ui,
    worker.worker,
    upkeep.verify,
    upkeep.forget,
    upkeep.clean,
):
    app.command()(_command)
app.command("try")(side_by_side.try_input)
app.add_typer(judges.labels, name="labels")
app.add_typer(rubric.rubric, name="rubric")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(f"evalpipe {version('evalpipe')}")
        raise typer.Exit


@app.callback()
def _options(
    context: typer.Context,
    folder: Folder = None,
    as_json: AsJson = False,
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Print the version.")] = False,
) -> None:
    context.obj = context.obj or Options(folder or Path(), as_json)


def _refuse_early_exits() -> None:
    """A user's function that calls os._exit(0) would end the gate with the status that means promote."""
    leave, process = os._exit, os.getpid()

    def refuse(status: int) -> NoReturn:
        if os.getpid() == process:
            print("error: The project's code called os._exit, so there is no result. Raise instead.", file=sys.stderr)
        leave(FAILED if os.getpid() == process else status)

    os._exit = refuse


def _interrupt(_: int, frame: FrameType | None) -> None:
    """A runner is told to stop with SIGTERM. As after Ctrl-C, the calls that have finished are stored first."""
    handler = signal.getsignal(signal.SIGINT)
    (handler if callable(handler) else signal.default_int_handler)(signal.SIGINT, frame)


def _interrupt_in_background(number: int, frame: FrameType | None) -> None:
    """A background job ignores SIGINT. Dagster gives SIGTERM the same handler, so that must tell the two apart."""
    if number == signal.SIGTERM:
        signal.default_int_handler(number, frame)


def main() -> None:
    # Importing Dagster and the engines makes very many lasting objects, and no garbage to collect.
    gc.set_threshold(2_000_000, 50)
    # OpenBLAS's idle threads would spin for a tenth of a second, once for NumPy and once for SciPy.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "16")
    _refuse_early_exits()
    if in_background := signal.getsignal(signal.SIGINT) == signal.SIG_IGN:
        signal.signal(signal.SIGINT, _interrupt_in_background)
    signal.signal(signal.SIGTERM, _interrupt_in_background if in_background else _interrupt)
    try:
        app(prog_name="evalpipe")
    except SystemExit as ending:
        # Typer has told people what is wrong with the arguments, before any command could answer in JSON.
        if isinstance(misuse := ending.__context__, typer.TyperException) and "--json" in sys.argv:
            print(json.dumps({"error": misuse.format_message()}))
        raise
    except Exception:
        # Python's own status for a crash is 1, which here means block.
        sys.excepthook(*sys.exc_info())
        sys.exit(FAILED)
    finally:
        # The collections at exit would walk all those objects again.
        gc.freeze()
