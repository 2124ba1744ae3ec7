"""The commands that lead from the logs to a task set."""

from dataclasses import replace

from evalpipe.errors import EvalpipeError
from evalpipe.store import sealed_access
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.tasksets.run import adversarial, outcomes, task_sets
from evalpipe.tasksets.run import freeze as freezing
from evalpipe.tasksets.summary import TaskSetSummary
from evalpipe.traffic.ingested import Ingested
from evalpipe.traffic.run import ingest as ingesting


def ingest(workspace: Workspace) -> Ingested:
    if not (ingesting.unread_files(workspace) or outcomes.unread(workspace) or mirrored.unread(workspace)):
        return replace(ingesting.stored(workspace), mirrored=mirrored.totals(workspace))
    from evalpipe.pipeline import runs

    return replace(runs.ingest(workspace), mirrored=mirrored.totals(workspace))


def freeze(workspace: Workspace) -> TaskSetSummary:
    ingested = None
    if workspace.config.cases and not workspace.config.logs:
        return freezing.summary(task_sets.load(workspace), new=False)
    if task_sets.versions(workspace) and task_sets.as_stored(workspace).about.cases:
        return rotate(workspace)
    if not task_sets.versions(workspace):
        sealed_access.require_to_draw(workspace)
        from evalpipe.pipeline import runs

        ingested = runs.freeze(workspace)
    return freezing.summary(task_sets.as_stored(workspace), new=ingested is not None, ingest=ingested)


def rotate(workspace: Workspace) -> TaskSetSummary:
    version = freezing.version_for(workspace, tick=None)
    sealed_access.require_to_draw(workspace)
    from evalpipe.pipeline import runs

    ingested = runs.rotate(workspace, version)
    return freezing.summary(task_sets.as_stored(workspace, version), new=True, ingest=ingested)


def add_adversarial(workspace: Workspace, file: str, against: str) -> TaskSetSummary:
    if task_sets.load(workspace).about.cases:
        raise EvalpipeError(f"This project has cases alone. Add the rows of {file} to them, with `pinned` set to yes.")
    if new := bool(adversarial.new_items(task_sets.as_stored(workspace), file)):
        from evalpipe.pipeline import runs

        runs.add_adversarial(workspace, task_sets.next_version(workspace), file, against)
    return freezing.summary(task_sets.as_stored(workspace), new=new)
