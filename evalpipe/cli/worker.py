"""A machine that does a team's runs."""

import typer

from evalpipe.cli.session import Folder, session


def worker(context: typer.Context, folder: Folder = None) -> None:
    """Do the team's runs, one at a time. Needs `services` in evalpipe.yaml."""
    with session(context, folder, as_json=False) as current:
        from evalpipe.pipeline.serving import become_worker

        become_worker(current.workspace)
