"""A span is one step of a trace, whichever tool recorded it."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any, Literal

from evalpipe.traffic.readers.traces.messages import parsed

Kind = Literal["model", "agent", "tool", "retriever", "embedding"]
Document = dict[str, Any]
# What a reader raises on meeting a list where its format has an object, and the like.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


class Unreadable(Exception):
    """Why a document or a trace is no request. It quotes nothing."""


@dataclass(slots=True)
class Span:
    """What the log does not say is None. Spans of one trace with one id are parts of the same span."""

    trace: str | None
    """The trace is None for a document that is a whole request and has no id."""
    id: str
    parent: str | None = None
    kind: Kind | None = None
    name: str | None = None
    start: float | None = None
    end: float | None = None
    input: Any = None
    output: Any = None
    error: str | None = None
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    model: str | None = None
    session: str | None = None
    metadata: dict[str, Any] | None = None


def _one_request(spans: list[Span]) -> Iterable[tuple[str | None, list[Span]]]:
    return [(spans[0].trace, spans)]


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Document], bool]
    spans: Callable[[Document], Iterable[Span]]
    requests: Callable[[list[Span]], Iterable[tuple[str | None, list[Span]]]] = _one_request
    """This groups a trace's spans by the id of the request that they belong to."""


def first(source: Mapping[str, Any], *keys: str) -> Any:
    """Return the value of the first of these keys that is not empty."""
    for key in keys:
        if (value := source.get(key)) is not None and value != "":
            return value
    return None


def object_in(value: Any) -> dict[str, Any]:
    """Return an object that an export may have saved as JSON text, or left out."""
    value = parsed(value)
    return value if isinstance(value, dict) else {}


def text(value: Any) -> str | None:
    return None if value is None or value == "" else str(value)


def whole(value: Any) -> int | None:
    return None if value is None or value == "" else int(float(value))


def amount(value: Any) -> float | None:
    """Read a cost. Tools write 0 for a model whose price they do not know, so 0 is unknown."""
    return float(value or 0) or None


def seconds(value: Any) -> float | None:
    """Convert an ISO 8601 time, or an epoch number in any unit, to seconds. A time with no zone is UTC.

    >>> seconds("2023-11-14 22:13:20"), seconds("1700000000000000000"), seconds(0)
    (1700000000.0, 1700000000.0, None)
    """
    if isinstance(value, str) and value[4:5] == "-":
        value = datetime.fromisoformat(value)
    if isinstance(value, datetime):
        return value.replace(tzinfo=value.tzinfo or UTC).timestamp()
    number = float(value or 0)
    return number / (1e9 if number >= 1e17 else 1e6 if number >= 1e14 else 1e3 if number >= 1e11 else 1) or None
