"""Commands from the logs to a task set."""

import typer

from evalpipe.cli.session import AsJson, Folder, session


def ingest(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Read new logs."""
    with session(context, folder, as_json) as current:
        from evalpipe.report.task_set import print_ingested
        from evalpipe.steps import ingest as step

        if step.unread_files(current.project):
            from evalpipe.pipeline import runs

            result = runs.ingest(current.project)
        else:
            result = step.stored(current.project)
        current.show(step.summary(result), print_ingested)


def freeze(context: typer.Context, folder: Folder = None, as_json: AsJson = False) -> None:
    """Draw the first task set from the logs."""
    with session(context, folder, as_json) as current:
        from evalpipe.report.task_set import print_frozen
        from evalpipe.steps import freeze as step
        from evalpipe.steps import ingest, task_sets

        ingested = None
        if not task_sets.versions(current.project):
            from evalpipe.pipeline import runs

            ingested = ingest.summary(runs.freeze(current.project))
        task_set = task_sets.load(current.project)
        current.show(step.summary(task_set) | {"new": ingested is not None, "ingest": ingested}, print_frozen)
