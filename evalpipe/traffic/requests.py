"""A request as the logs have it. It is raw, and must be pseudonymised before it goes anywhere."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from evalpipe.conversations.exchange import read_input
from evalpipe.conversations.json_text import exact, nested, unpacked
from evalpipe.conversations.media import Media
from evalpipe.conversations.steps import as_reference, at_step, steps_of
from evalpipe.traffic.exchanges import exchange_of
from evalpipe.traffic.files import kind_of
from evalpipe.traffic.language_of import language_of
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
    tools: list[dict[str, Any]] | None = None
    turn: Sequence[dict[str, Any]] = ()
    """The assistant's messages and the tools' results that followed the input."""
    media: Mapping[str, Media] = field(default_factory=dict)
    conversation: "Request | None" = None
    """For a step, a request whose input is the whole conversation. The steps of one row share this object."""


def request_of(row: dict[str, Any], mapping: LogMapping) -> Request:
    exchange = exchange_of(row)
    return Request(
        input=exchange.input,
        output=exchange.text,
        tool_calls=exchange.tool_calls,
        context=nested(exact(row["context"])),
        reference=_reference(exact(row["reference"]), row["file"]),
        error=row["error"] or exchange.error,
        attributes={name: exact(row[f"attribute_{index}"]) for index, name in enumerate(mapping.attributes)},
        names=list(_texts([nested(exact(row[f"name_{index}"])) for index in range(len(mapping.names))])),
        tools=exchange.tools or None,
        turn=exchange.turn,
        media=exchange.media,
    )


class Steps:
    """The steps of one row."""

    def __init__(self, row: dict[str, Any], mapping: LogMapping) -> None:
        self._whole, self._exchange, self._mapping = request_of(row, mapping), exchange_of(row), mapping
        self._steps = list(steps_of(self._exchange, failed=self._whole.error is not None))
        self._conversation = replace(self._whole, input=self._exchange.messages, reference=None, turn=())

    def request(self, input_digest: int) -> Request | None:
        """Return the step that has this input, if there is one. Its logged turn is the output and the reference."""
        if not (step := next((step for step in self._steps if step.input_digest == input_digest), None)):
            return None
        exchange, attributes = at_step(self._exchange, step.place), dict(self._whole.attributes)
        for index, part in self._mapping.by_step.items():
            if attributes[name := list(attributes)[index]] is None:
                attributes[name] = language_of(step.last_words) if part == "language" else getattr(step, part)
        return replace(
            self._whole,
            input=exchange.input,
            output=exchange.text,
            tool_calls=exchange.tool_calls,
            reference=as_reference(exchange.turn[0]) if exchange.turn else None,
            error=self._whole.error if step is self._steps[-1] else None,
            attributes=attributes,
            turn=exchange.turn,
            conversation=self._conversation,
        )


def _reference(written: Any, file: str) -> Any:
    """pandas writes a list to a sheet as Python prints it. JSON stays text, since an answer may have to match that."""
    is_printed = kind_of(Path(file)) in ("csv", "xlsx") and isinstance(unpacked(written), str)
    return nested(written) if is_printed else written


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
        input=(asked := read_input(text)).input,
        output=None,
        tool_calls=None,
        context=nested(cells["context"]),
        reference=nested(cells["reference"]),
        error=None,
        attributes=attributes,
        names=list(_texts(nested(cells["names"]))),
        tools=asked.tools,
        media=asked.media,
    )
