"""A span is one step of a trace, whichever tool recorded it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any, Literal

Kind = Literal["model", "agent", "tool", "guard", "retriever", "embedding"]
Document = dict[str, Any]
# What a reader raises on meeting a list where its format has an object, and the like.
MISSHAPEN = (AttributeError, LookupError, TypeError, ValueError, OverflowError, RecursionError)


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
    tools: Any = None
    """The definitions of the tools that were offered, as logged, if they lie beside the input and not in it."""
    call_id: str | None = None
    """The id of the tool call that this span ran."""
    record: Any = None
    """The log record that this part stands for, until `log_records` makes spans of those."""


def _one_request(spans: list[Span]) -> Iterable[tuple[str | None, list[Span]]]:
    return [(spans[0].trace, spans)]


@dataclass(frozen=True)
class Format:
    recognises: Callable[[Document], bool]
    spans: Callable[[Document], Iterable[Span]]
    requests: Callable[[list[Span]], Iterable[tuple[str | None, list[Span]]]] = _one_request
    """This groups a trace's spans by the id of the request that they belong to."""
