"""From the logs to a task set."""

from typing import Any

from evalpipe.store import sealed_access
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.tasksets.run import freeze as freezing
from evalpipe.tasksets.run import outcomes, task_sets
from evalpipe.traffic.run import ingest as ingesting


def ingest(workspace: Workspace) -> dict[str, Any]:
    if not (ingesting.unread_files(workspace) or outcomes.unread(workspace) or mirrored.unread(workspace)):
        return ingesting.summary(ingesting.stored(workspace)) | mirrored.summary(workspace)
    from evalpipe.pipeline import runs

    return ingesting.summary(runs.ingest(workspace)) | mirrored.summary(workspace)


def freeze(workspace: Workspace) -> dict[str, Any]:
    ingested = None
    if not task_sets.versions(workspace):
        sealed_access.require_to_draw(workspace)
        from evalpipe.pipeline import runs

        ingested = ingesting.summary(runs.freeze(workspace))
    return freezing.summary(task_sets.load(workspace)) | {"new": ingested is not None, "ingest": ingested}


def rotate(workspace: Workspace) -> dict[str, Any]:
    version = freezing.version_for(workspace, tick=None)
    sealed_access.require_to_draw(workspace)
    from evalpipe.pipeline import runs

    ingested = ingesting.summary(runs.rotate(workspace, version))
    return freezing.summary(task_sets.load(workspace, version)) | {"new": True, "ingest": ingested}
