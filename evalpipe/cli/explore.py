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
    """Query the tables."""
    with session(context, folder, as_json) as current:
        from evalpipe.report.rows import print_rows
        from evalpipe.steps import catalogue

        current.show({"rows": catalogue.query(current.project, query)}, print_rows)


def ui(
    context: typer.Context,
    host: Annotated[str, typer.Option(help="The UI has no login, so keep it on loopback.")] = "127.0.0.1",
    port: int = 3000,
    folder: Folder = None,
) -> None:
    """Serve Dagster's UI, with its daemon."""
    with session(context, folder, as_json=False) as current:
        from evalpipe.pipeline.instance import become_ui

        project = current.project
        print(f"Dagster's UI is starting on http://{host}:{port}. Ctrl-C stops it.", file=current.out, flush=True)
        become_ui(project, host, port)
