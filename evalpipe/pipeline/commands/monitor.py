"""Answers `monitor` from the store if nothing has changed, and launches a run otherwise."""

from evalpipe.monitoring.results import MonitorResult
from evalpipe.monitoring.run import monitor as monitoring
from evalpipe.store.workspace import Workspace


def monitor(workspace: Workspace) -> MonitorResult:
    if not monitoring.has_unread(workspace) and (result := monitoring.stored(workspace)):
        return result
    from evalpipe.pipeline import runs

    return runs.monitor(workspace)
