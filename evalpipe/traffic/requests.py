"""A request as the logs have it. It is raw, and must be pseudonymised before it goes anywhere."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalpipe.traffic.mapping import LogMapping
from evalpipe.traffic.readers.json_lines import mended, too_deep
from evalpipe.traffic.readers.traces.messages import tool_calls_in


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


def request_of(row: dict[str, Any], mapping: LogMapping) -> Request:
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
