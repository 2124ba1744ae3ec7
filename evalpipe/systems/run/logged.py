"""The system `logged`: what was served for the requests that a task set draws."""

from collections.abc import Mapping

from evalpipe.config.project import LOGGED
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import outputs
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import drawing
from evalpipe.tasksets.run.freeze import FIRST
from evalpipe.tasksets.run.task_sets import TaskSet


def draw_task_set(workspace: Workspace, version: str = FIRST, tick: str | None = None) -> TaskSet:
    """Draw that version of the task set, and store the outputs that the logs hold for its new items."""

    def keep_served(served: Mapping[str, Output], sealed_ids: frozenset[str]) -> None:
        if served:
            outputs.save(workspace, resolve_system(workspace, LOGGED), served, sealed_ids)

    return drawing.run(workspace, version, tick, keep_served)
