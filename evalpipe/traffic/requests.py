"""A request as the logs have it. It is raw, and must be pseudonymised before it goes anywhere."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalpipe.conversations.exchange import Exchange, read_exchange
from evalpipe.conversations.json_text import exact, nested
from evalpipe.traffic.mapping import LogMapping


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


def exchange_of(row: Mapping[str, Any]) -> Exchange:
    """A trace's `turn` holds all that followed its input, of which `output` is only the last text."""
    tool_calls, tools = (nested(exact(row.get(name))) for name in ("tool_calls", "tools"))
    if row["turn"]:
        return read_exchange(row["input"], row["turn"], None, tools)
    return read_exchange(row["input"], row["output"], tool_calls, tools)


def request_of(row: dict[str, Any], mapping: LogMapping) -> Request:
    exchange = read_exchange(row["input"], row["output"], nested(exact(row["tool_calls"])))
    return Request(
        input=exchange.input,
        output=exchange.text,
        tool_calls=exchange.tool_calls,
        context=nested(exact(row["context"])),
        reference=exact(row["reference"]),
        error=row["error"] or exchange.error,
        attributes={name: exact(row[f"attribute_{index}"]) for index, name in enumerate(mapping.attributes)},
        names=list(_texts([nested(exact(row[f"name_{index}"])) for index in range(len(mapping.names))])),
    )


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
                attributes[name] = exact(written.lower() if isinstance(example, bool) else written)
    return Request(
        input=read_exchange(text, None).input,
        output=None,
        tool_calls=None,
        context=nested(cells["context"]),
        reference=nested(cells["reference"]),
        error=None,
        attributes=attributes,
        names=list(_texts(nested(cells["names"]))),
    )
