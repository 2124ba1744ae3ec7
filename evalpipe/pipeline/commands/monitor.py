"""What is being served."""

from typing import Any

from evalpipe.monitoring.run import monitor as monitoring
from evalpipe.store.workspace import Workspace


def monitor(workspace: Workspace) -> dict[str, Any]:
    if not monitoring.has_unread(workspace) and (result := monitoring.stored(workspace)):
        return result
    from evalpipe.pipeline import runs

    return runs.monitor(workspace)
