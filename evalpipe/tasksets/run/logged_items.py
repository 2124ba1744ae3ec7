"""Reads chosen requests from the logs as items. Only those rows are read, and they are pseudonymised at once."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from evalpipe.calls.secrets import Secrets
from evalpipe.config.predictions import OUTCOME
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.engine import Connection, connect
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.population import Logged
from evalpipe.tasksets.run import set_topics
from evalpipe.tasksets.served_items import RawRequest, RequestCleaner
from evalpipe.traffic.files import file_state, matching_files
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.requests import read_requests
from evalpipe.traffic.run.staging import stage_logs
from evalpipe.traffic.topics.names import TOPIC, UNREAD, Topics


@contextmanager
def traffic_in_reach(
    workspace: Workspace, key: bytes, topics: Topics | None = None
) -> Iterator[tuple[Connection, bool]]:
    """Yield a connection that has the view `traffic`, and whether any log has changed since it was read.

    If one has, the places in `traffic` cannot be trusted, and the view `located` gives each request's place now.
    """
    files = matching_files(workspace, LogMapping.of(workspace).logs.path)
    read = ingest.log_files(workspace).select("file", "size_bytes", "modified_ns").iter_rows()
    moved = not set(read) <= {file_state(workspace, path) for path in files}
    with connect() as connection:
        connection.execute(f"create temp view traffic as {set_topics.traffic_relation(workspace, topics)}")
        if moved:
            stage_logs(connection, workspace, files, key, check_columns=False)
            connection.execute("""
                create temp table located as
                select distinct on (request_id, input_digest) request_id, input_digest, file, line
                from logged_requests
                -- A trace that has lost a part would show an answer that was never served.
                where not exists (
                    from traffic
                    where traffic.request_id = logged_requests.request_id
                        and traffic.trace_parts > logged_requests.trace_parts
                )
                order by file, line
            """)
        yield connection, moved


def read_items(workspace: Workspace, key: bytes, chosen: Sequence[Logged]) -> tuple[list[Item], dict[str, Output]]:
    """Return the requests as items, in order, and the outputs that were served for them by item id."""
    requests = read_requests(workspace, {logged.request_id: logged.location for logged in chosen})
    raw = []
    for logged in sorted(chosen, key=lambda logged: (logged.location.file, logged.location.line)):
        request = requests[logged.request_id]
        built_in = _built_in(workspace, logged, request.attributes)
        raw.append(RawRequest(logged.request_id, request, built_in, logged.latency_ms, logged.cost_usd))
    cleaner = RequestCleaner(key, PrivacyRules.of(workspace), Secrets(), workspace.config.privacy.media)
    by_request = {item.request_id: (item, output) for item, output in cleaner.cleaned(raw)}
    pairs = [by_request[logged.request_id] for logged in chosen]
    return [item for item, _ in pairs], {item.item_id: output for item, output in pairs if output}


def _built_in(workspace: Workspace, request: Logged, attributes: Mapping[str, object]) -> dict[str, object]:
    values = dict(zip(workspace.config.task_set.strata, request.values, strict=False))
    if workspace.config.predictions:
        values.pop(OUTCOME, None)
    fitted = [TOPIC] if attributes.get(TOPIC) is None and values.get(TOPIC) != UNREAD else []
    return {
        name: value == "true" if name == "failed" else value
        for name, value in values.items()
        if name not in attributes or name in fitted
    }
