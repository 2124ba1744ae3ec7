"""Reads chosen requests from the logs as items. Only those rows are read, and they are pseudonymised at once."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace

from evalpipe.calls.secrets import Secrets
from evalpipe.config.predictions import OUTCOME
from evalpipe.conversations.trajectory import trajectory_of
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.engine import Connection, connect
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output, cleaned, without_secrets
from evalpipe.tasksets.population import Logged
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.tasksets.run import set_topics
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
    items, served, rules, secrets = [], {}, PrivacyRules.of(workspace), Secrets()
    maker = ItemMaker(key, rules, with_media=workspace.config.privacy.media)
    for logged in chosen:
        request = requests[logged.request_id]
        built_in = _built_in(workspace, logged, request.attributes)
        items.append(item := maker.item(logged.request_id, request, built_in))
        # With neither an output nor an error, the log does not say what was served.
        if (request.output, request.tool_calls, request.error) != (None, None, None):
            output = Output(request.output, None, request.tool_calls, request.error, logged.latency_ms, logged.cost_usd)
            output = replace(output, trajectory=trajectory_of(request.turn))
            served[item.item_id] = cleaned(without_secrets(output, secrets), item, key, request.names, rules=rules)
    return items, served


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
