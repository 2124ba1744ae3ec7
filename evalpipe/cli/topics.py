"""The command that shows and edits the topics."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def topics(
    context: typer.Context,
    rename: Annotated[
        tuple[str, str] | None, typer.Option(metavar="OLD NEW", help="Rename a topic, from the next version on.")
    ] = None,
    merge: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="FROM INTO", help="Make one topic a part of another, from the next version on."),
    ] = None,
    refit: Annotated[bool, typer.Option("--refit", help="Have the next rotation fit the topics afresh.")] = False,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """List the topics, with their shares and examples.

    Topics stay the same through rotations. They are fitted again, and get new names, only after `--refit` or a change
    of `task_set.topics` or `task_set.topic_model`.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.report.topics import print_topics
        from evalpipe.tasksets.run import topic_list

        current.show(topic_list.run(current.workspace, rename, merge, refit=refit), print_topics)
