"""Commands that keep the store whole."""

from contextlib import nullcontext
from typing import Annotated

import typer

from evalpipe.cli.session import FAILED, AsJson, Folder, session


def verify(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Hold every file to its digest and its table's contract."""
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
    """Erase requests or sessions from the store, for good."""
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
    """Apply privacy rules that were added later to what is stored, for good."""
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import clean as step
        from evalpipe.pipeline.services.erasure import erasing_from_the_team
        from evalpipe.report.upkeep import print_cleaned
        from evalpipe.store.tombstones import Tombstones

        touched = Tombstones()
        with nullcontext() if dry_run else erasing_from_the_team(current.workspace, touched):
            result = step.run(current.workspace, touched, dry_run=dry_run)
        current.show(result, print_cleaned)
