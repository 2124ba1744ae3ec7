"""What is being served."""

from typing import Any

from evalpipe.config.project import Project
from evalpipe.monitoring.run import monitor as monitoring


def monitor(project: Project) -> dict[str, Any]:
    if not monitoring.has_unread(project) and (result := monitoring.stored(project)):
        return result
    from evalpipe.pipeline import runs

    return runs.monitor(project)
