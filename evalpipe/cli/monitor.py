"""The command that measures what is being served."""

import typer

from evalpipe.cli.session import STATUS, AsJson, Folder, session


def monitor(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Measure what is being served: online metrics, guardrails and drift. An alarm ends in status 1."""
    with session(context, folder, as_json) as current:
        from evalpipe.pipeline.commands import monitor as monitoring
        from evalpipe.report.monitor import print_monitor

        result = monitoring.monitor(current.workspace)
        current.show(result, print_monitor)
    raise typer.Exit(STATUS["block"] if result.alarms else 0)
