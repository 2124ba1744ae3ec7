"""Commands that keep the store whole."""

from contextlib import nullcontext
from typing import Annotated

import typer

from evalpipe.cli.session import FAILED, AsJson, Folder, session


def verify(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Hold every file to its digest and its table's contract.

    It changes nothing, and ends with status 2 if it finds a fault. Restore a missing or damaged file from a backup. To
    accept the loss of outputs or scores, delete the file's entry under `digests/`. If the sealed store is out of reach,
    the rest is verified and the answer says so.

    The digests guard against accident, since whoever can write the store can write a digest. A file that is lost
    together with its digest is noticed only if a version of the set needs it, and the newest version's own row is not.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import verify as step
        from evalpipe.report.upkeep import print_verified

        current.show(result := step.run(current.workspace), print_verified)
    if not result.ok:
        raise typer.Exit(FAILED)


def forget(
    context: typer.Context,
    ids: Annotated[
        list[str] | None,
        typer.Argument(metavar="ID", help="Requests' ids. With none, finish and repeat the erasures on record."),
    ] = None,
    sessions: Annotated[
        bool, typer.Option("--session", help="The ids are sessions': erase all their requests.")
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what it would erase.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Erase requests or sessions from the store, for good.

    It needs the key and the right to write both stores, and it refuses while a run is under way. Later requests of a
    chat repeat the earlier turns, so forget the whole session. If it is cut short, commands that read the task set stop
    until it has been run again.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import forget as step
        from evalpipe.pipeline.services.erasure import erasing_from_the_team
        from evalpipe.report.upkeep import print_forgotten

        with nullcontext() if dry_run else erasing_from_the_team(current.workspace):
            result = step.run(current.workspace, ids or [], sessions=sessions, dry_run=dry_run)
        current.show(result, print_forgotten)


def clean(
    context: typer.Context,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print what it would change.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Apply privacy rules that were added later to what is stored, for good.

    It rewrites items, the reserve, outputs, judges' reasons, verdicts' examples, prompts and attributes, and clears
    their copies from the call journal and Dagster's metadata. Request ids and the names of strata are not rewritten. It
    needs the key and the sealed store. If it is cut short, run it again.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import clean as step
        from evalpipe.pipeline.services.erasure import erasing_from_the_team
        from evalpipe.report.upkeep import print_cleaned
        from evalpipe.store.tombstones import Tombstones

        touched = Tombstones()
        with nullcontext() if dry_run else erasing_from_the_team(current.workspace, touched):
            result = step.run(current.workspace, touched, dry_run=dry_run)
        current.show(result, print_cleaned)
