"""From the logs to a task set."""

from typing import Any

from evalpipe.config.project import Project
from evalpipe.store import sealed_access
from evalpipe.systems.run import mirrored
from evalpipe.tasksets.run import freeze as freezing
from evalpipe.tasksets.run import outcomes, task_sets
from evalpipe.traffic.run import ingest as ingesting


def ingest(project: Project) -> dict[str, Any]:
    if not (ingesting.unread_files(project) or outcomes.unread(project) or mirrored.unread(project)):
        return ingesting.summary(ingesting.stored(project)) | mirrored.summary(project)
    from evalpipe.pipeline import runs

    return ingesting.summary(runs.ingest(project)) | mirrored.summary(project)


def freeze(project: Project) -> dict[str, Any]:
    ingested = None
    if not task_sets.versions(project):
        sealed_access.require_to_draw(project)
        from evalpipe.pipeline import runs

        ingested = ingesting.summary(runs.freeze(project))
    return freezing.summary(task_sets.load(project)) | {"new": ingested is not None, "ingest": ingested}


def rotate(project: Project) -> dict[str, Any]:
    version = freezing.version_for(project, tick=None)
    sealed_access.require_to_draw(project)
    from evalpipe.pipeline import runs

    ingested = ingesting.summary(runs.rotate(project, version))
    return freezing.summary(task_sets.load(project, version)) | {"new": True, "ingest": ingested}
