"""The command that keeps an example as a test."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def pin(
    context: typer.Context,
    ids: Annotated[list[str], typer.Argument(metavar="ID...", help="Cases, open items or logged requests.")],
    note: Annotated[str | None, typer.Option(metavar="TEXT", help="Why it is pinned.")] = None,
    reference: Annotated[str | None, typer.Option(metavar="TEXT", help="The right answer.")] = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Keep examples among the cases, where a confirmed fall on one blocks.

    A case is marked where it stands. An item or a request is added, pseudonymised, to the first CSV, JSON Lines or YAML
    file of cases. A sealed item cannot be pinned, nor can one that holds media or the results of tool calls.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import pin as pinning
        from evalpipe.report.cases import print_pinned

        current.show(pinning.run(current.workspace, ids, note, reference), print_pinned)
