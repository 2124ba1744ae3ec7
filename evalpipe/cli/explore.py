"""Commands for looking at what is stored."""

from typing import Annotated

import typer

from evalpipe.cli.session import AsJson, Folder, session


def sql(
    context: typer.Context,
    query: Annotated[str, typer.Argument(metavar="QUERY", help="A DuckDB select; `show tables` lists them.")],
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Query the tables.

    It can write nothing, and it reads neither other files nor the sealed store.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run import catalogue
        from evalpipe.report.rows import print_rows

        current.show(catalogue.QueryResult(catalogue.query(current.workspace, query)), print_rows)


def catalogue(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Bring the analysts' DuckDB file up to date with the store."""
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run.catalogue import Catalogue, refresh

        result = Catalogue(refresh(current.workspace))
        current.show(result, lambda terminal, _: terminal.say(f"The tables are in {result.file}."))


def history(
    context: typer.Context,
    system: Annotated[str, typer.Argument(metavar="SYSTEM", help="A name that systems have been run under.")],
    judge: Annotated[str | None, typer.Option(metavar="NAME", help="Show this judge's scores.")] = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """List a system's attempts, with what changed, their scores and their cost.

    It makes no call and reads nothing sealed. Scores are on today's open items, under today's judge and rubric. Each
    attempt has its commit, the files that changed and the diff of its `prompt` file, unless that quotes an item.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run.history import run
        from evalpipe.report.attempts import print_history

        current.show(run(current.workspace, system, judge), print_history)


def lineage(
    context: typer.Context,
    subject: Annotated[
        str | None,
        typer.Argument(
            metavar="[WHAT]", help="A system, system_id, decision_id or release tag. Default: the last decision."
        ),
    ] = None,
    other: Annotated[
        str | None, typer.Argument(metavar="[SYSTEM]", help="A second system, to see what differs.")
    ] = None,
    item: Annotated[str | None, typer.Option(metavar="ID", help="Follow this item's or request's scores.")] = None,
    folder: Folder = None,
    as_json: AsJson = False,
) -> None:
    """Show where a decision or a score came from.

    For a decision it shows the judge, the task set, the log files and both systems. For a system it shows its decisions
    and scores. `--item` follows one item back to its line in the logs, and treats a sealed item as unknown.
    """
    with session(context, folder, as_json) as current:
        from evalpipe.maintenance.run.lineage import trace
        from evalpipe.report.lineage import print_lineage

        current.show(trace(current.workspace, subject, other, item), print_lineage)


def ui(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The UI has no login, so keep it on loopback.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=1, max=65535, help="The port to serve it on.")] = 3000,
    folder: Folder = None,
) -> None:
    """Serve Dagster's UI, with its daemon."""
    with session(context, folder, as_json=False) as current:
        from evalpipe.pipeline.serving import become_ui, prepare
        from evalpipe.releases.run import release_tags

        prepare(workspace := current.workspace, host, port)
        print(f"Dagster's UI is starting on http://{host}:{port}. Ctrl-C stops it.", file=current.out, flush=True)
        if workspace.config.release and (note := release_tags.passed_over_note(workspace)):
            print(note, file=current.out, flush=True)
        become_ui(workspace, host, port)
