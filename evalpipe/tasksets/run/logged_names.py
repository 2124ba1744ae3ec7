"""Looks up people's names in the logs for requests that are items already. The names stay in memory."""

from collections.abc import Collection
from functools import lru_cache

from evalpipe.privacy.run.key import project_key
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_state, matching_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.requests import Location
from evalpipe.traffic.run.requests import read_inputs
from evalpipe.traffic.run.staging import stage_logs


def logs_are_here(workspace: Workspace) -> bool:
    return bool(workspace.config.logs and matching_files(workspace, workspace.config.logs.path))


def names_of(workspace: Workspace, request_ids: Collection[str]) -> dict[str, list[str] | None]:
    """Return the values of `privacy.names` by request id, with None for a request that the logs no longer hold."""
    mapping = LogMapping.of(workspace)
    files = matching_files(workspace, mapping.logs.path)
    known = _read_so_far(workspace.root, mapping.version, *(file_state(workspace, file) for file in files))
    if wanted := [request_id for request_id in request_ids if request_id not in known]:
        with connect() as connection:
            stage_logs(connection, workspace, files, project_key(workspace), check_columns=False)
            places = connection.execute(
                "select request_id, file, line, input_digest from logged_requests "
                "where request_id in (select unnest(?)) order by file, line",
                [wanted],
            ).fetchall()
        requests = read_inputs(workspace, {request_id: Location(*place) for request_id, *place in places})
        known |= dict.fromkeys(wanted) | {request_id: request.names for request_id, request in requests.items()}
    return {request_id: known[request_id] for request_id in request_ids}


@lru_cache(maxsize=1)
def _read_so_far(*state_of_the_logs: object) -> dict[str, list[str] | None]:
    """Return the cache of names. A command loads the task set many times, and should read the logs once."""
    return {}
