"""Reads chosen requests whole from the logs. They are raw, and must be pseudonymised before they go anywhere."""

import json
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalpipe.errors import EvalpipeError
from evalpipe.store.engine import connect
from evalpipe.store.workspace import Workspace
from evalpipe.traffic.files import file_shown_as
from evalpipe.traffic.ids import RequestIds
from evalpipe.traffic.log_rows import load_logs
from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.json_lines import mended, too_deep
from evalpipe.traffic.readers.traces.messages import tool_calls_in
from evalpipe.traffic.rows import place


@dataclass(frozen=True, slots=True)
class Location:
    """Where `traffic` says a request lies, and the digest that the input there must have."""

    file: str
    line: int
    input_digest: int


@dataclass(frozen=True, slots=True)
class Request:
    input: str | list[dict[str, Any]]
    output: str | None
    tool_calls: list[dict[str, Any]] | None
    context: Any
    reference: Any
    error: str | None
    attributes: dict[str, Any]
    names: list[str]


def read_requests(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, Request]:
    """Read the requests, by id. A row that is not what was ingested is an error, never another request's text."""
    mapping, rows = LogMapping.of(workspace), _rows_in_place(workspace, locations, unread=())
    for request_id, location in locations.items():
        if request_id not in rows:
            where = place(location.file, location.line)
            raise EvalpipeError(f"{where} changed while it was being read. Run this again on logs that stand still.")
    return {request_id: _request(row, mapping) for request_id, row in rows.items()}


def read_inputs(workspace: Workspace, locations: Mapping[str, Location]) -> dict[str, Request]:
    """Read the requests that still lie where they were ingested, by id, without their context, reference and reply."""
    rows = _rows_in_place(workspace, locations, unread=("context", "reference", "output", "tool_calls"))
    mapping = LogMapping.of(workspace)
    return {request_id: _request(row, mapping) for request_id, row in rows.items()}


def _rows_in_place(
    workspace: Workspace, locations: Mapping[str, Location], unread: Sequence[str]
) -> dict[str, dict[str, Any]]:
    mapping, emptied = LogMapping.of(workspace), "".join(f", null::varchar as {name}" for name in unread)
    lines: dict[str, set[int]] = {}
    for location in locations.values():
        lines.setdefault(location.file, set()).add(location.line)
    digests = sorted({location.input_digest for location in locations.values()})
    keep = f"""
        select * exclude (content) replace (case when is_error(error) then error end as error{emptied}),
               (md5_number(input) >> 65)::bigint as input_digest
        from log_rows
        where input_digest in (select unnest({digests}::bigint[]))
    """
    with connect() as connection:
        files = [path for file in lines if (path := file_shown_as(workspace, file))]
        load_logs(connection, workspace, files, into="chosen", keep=keep, only=lines)
        chosen = connection.sql("from chosen").to_arrow_table().to_pylist()
    # One line of a trace format may hold many requests.
    ids, is_table = RequestIds(workspace), mapping.logs.format == "table"
    rows = {(row["file"], row["line"]) if is_table or not row["id"] else ids.stored(row["id"]): row for row in chosen}
    in_place = {}
    for request_id, location in locations.items():
        row = rows.get(request_id) or rows.get((location.file, location.line))
        named = ids.stored(row["id"] or "") if row else None
        if row and row["input_digest"] == location.input_digest and named in ("", request_id):
            in_place[request_id] = row
    return in_place


def _request(row: dict[str, Any], mapping: LogMapping) -> Request:
    output, tool_calls = _reply(row["output"])
    return Request(
        input=_messages(row["input"]) or row["input"],
        output=output,
        tool_calls=tool_calls_in(_nested(_parsed(row["tool_calls"]))) or tool_calls,
        context=_nested(_parsed(row["context"])),
        reference=_parsed(row["reference"]),
        error=row["error"],
        attributes={name: _parsed(row[f"attribute_{index}"]) for index, name in enumerate(mapping.attributes)},
        names=list(_texts([_nested(_parsed(row[f"name_{index}"])) for index in range(len(mapping.names))])),
    )


def _parsed(as_json: str | None) -> Any:
    # An integer too long for 64 bits is an identifier.
    whole = lambda digits: int(digits) if len(digits) < 19 else digits  # noqa: E731
    return None if as_json is None else json.loads(as_json, parse_constant=lambda _: None, parse_int=whole)


def _nested(value: Any) -> Any:
    """Parse a list or an object that was saved as JSON text, as it must be in a CSV file."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")) and not too_deep(value.encode()):
        with suppress(ValueError):
            return _parsed(mended(value.encode()).decode())
    return value


def _messages(text: str) -> list[dict[str, Any]] | None:
    value = _nested(text)
    if isinstance(value, list) and all(isinstance(message, dict) and "role" in message for message in value):
        # Parquet gives every message the keys of all the others.
        return [
            {key: part for key, part in message.items() if part is not None or key == "content"} for message in value
        ]
    return None


def _reply(text: str | None) -> tuple[str | None, list[dict[str, Any]] | None]:
    message = _nested(text)
    if (
        isinstance(message, dict)
        and message.get("role") == "assistant"
        and isinstance(message.get("content"), str | None)
    ):
        return message.get("content"), message.get("tool_calls") or None
    return text, None


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, list | dict):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)


def written_request(cells: Mapping[str, str | None], like: Mapping[str, Any]) -> Request:
    """Make a request from a row that a person wrote. Each attribute takes the type that it has in `like`."""
    text, attributes = cells["input"] or "", {name: cells[name] for name in like}
    for name, example in like.items():
        with suppress(ValueError):
            if not isinstance(example, str | None) and (written := attributes[name]):
                attributes[name] = _parsed(written.lower() if isinstance(example, bool) else written)
    return Request(
        input=_messages(text) or text,
        output=None,
        tool_calls=None,
        context=_nested(cells["context"]),
        reference=_nested(cells["reference"]),
        error=None,
        attributes=attributes,
        names=list(_texts(_nested(cells["names"]))),
    )
