"""From the logs to a task set."""

from typing import Any

from evalpipe.config.project import Project
from evalpipe.steps import freeze as freezing
from evalpipe.steps import ingest as ingesting
from evalpipe.steps import outcomes, task_sets


def ingest(project: Project) -> dict[str, Any]:
    if not (ingesting.unread_files(project) or outcomes.unread(project)):
        return ingesting.summary(ingesting.stored(project))
    from evalpipe.pipeline import runs

    return ingesting.summary(runs.ingest(project))


def freeze(project: Project) -> dict[str, Any]:
    ingested = None
    if not task_sets.versions(project):
        from evalpipe.pipeline import runs

        ingested = ingesting.summary(runs.freeze(project))
    return freezing.summary(task_sets.load(project)) | {"new": ingested is not None, "ingest": ingested}


def rotate(project: Project) -> dict[str, Any]:
    version = freezing.version_for(project, tick=None)
    from evalpipe.pipeline import runs

    ingested = ingesting.summary(runs.rotate(project, version))
    return freezing.summary(task_sets.load(project, version)) | {"new": True, "ingest": ingested}
