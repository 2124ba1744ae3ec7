"""Commands from the logs to a task set."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def ingest(
    context: typer.Context,
    preview: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Store nothing; show N requests as a judge would see them.")
    ] = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Read new logs."""
    with session(context, folder, as_json) as current:
        if preview:
            from evalpipe.judging.run import preview as look
            from evalpipe.report.preview import print_preview

            current.show(look.run(current.workspace, preview), print_preview)
            return
        from evalpipe.pipeline.commands import task_set
        from evalpipe.report.task_set import print_ingested

        current.show(task_set.ingest(current.workspace), print_ingested)


def freeze(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Draw the first task set from the logs."""
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import task_set
        from evalpipe.report.task_set import print_frozen

        current.show(task_set.freeze(current.workspace), print_frozen)


def rotate(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Draw the next version of the task set from recent traffic."""
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import task_set
        from evalpipe.report.task_set import print_frozen

        current.show(task_set.rotate(current.workspace), print_frozen)


def adversarial(
    context: typer.Context,
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A table with input; id, context, reference, attributes.")
    ],
    against: Annotated[str, typer.Option(metavar="SYSTEM", help="The system whose prompt they were written to break.")],
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Add adversarial items, as a new version of the task set.

    Use it for inputs that were written to break a prompt. They stay through rotations and stand for no traffic, and one
    confirmed fall to the worst anchor blocks. A column `names` lists people's names to replace. A verdict counts the
    items that were written against another prompt than the candidate's, since the prompt may have been tuned to them. A
    sealed item with the same input leaves the set.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import task_set
        from evalpipe.report.task_set import print_frozen

        current.show(task_set.add_adversarial(current.workspace, file, against), print_frozen)
