"""The command that takes a dimension out of the gate."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def retire(
    context: typer.Context,
    dimension: Annotated[str, typer.Argument(metavar="DIMENSION", help="A dimension of the rubric.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="Why. It is kept on record.")],
    undo: Annotated[bool, typer.Option("--undo", help="Put it back into the gate.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Take a dimension that is being gamed out of the gate.

    The dimension stays in the rubric, but no judge is asked about it, and every verdict names it with the reason. This
    is recorded in the store, so it holds for the whole team. The last dimension cannot be retired.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.judging.run import retire as retiring
        from evalpipe.report.retire import print_retired

        current.show(retiring.run(current.workspace, dimension, reason, undo=undo), print_retired)
