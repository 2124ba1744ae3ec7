"""A command's result is a frozen dataclass. Its JSON is derived here, and is never written out by hand."""

from collections.abc import Mapping
from dataclasses import fields, is_dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from pydantic import TypeAdapter

FLATTENED = {"json": "flattened"}
"""The metadata of a field whose own keys stand beside its siblings in JSON."""
OMITTED_IF_NONE = {"json": "omitted if none"}
OMITTED_IF_EMPTY = {"json": "omitted if empty"}

_Result = TypeVar("_Result")


class _JsonProperty(property):
    """A property that is a key in JSON, as a field is."""


if TYPE_CHECKING:
    json_property = property
else:
    json_property = _JsonProperty


def as_json(value: Any) -> Any:
    """The value with a dictionary in place of each dataclass, and a list in place of each tuple.

    >>> from dataclasses import dataclass, field
    >>> @dataclass
    ... class Span:
    ...     ends: tuple[int, int]
    ...     note: str | None = field(default=None, metadata=OMITTED_IF_NONE)
    >>> as_json([Span((0, 1))])
    [{'ends': [0, 1]}]
    """
    if isinstance(value, Mapping):
        return {key: as_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(inner) for inner in value]
    if not is_dataclass(value):
        return value
    keys: dict[str, Any] = {}
    for field in fields(value):
        inner = getattr(value, field.name)
        if field.metadata == FLATTENED:
            keys |= as_json(inner) or {}
        elif field.metadata == OMITTED_IF_EMPTY and not inner:
            continue
        elif not (field.metadata == OMITTED_IF_NONE and inner is None):
            keys[field.name] = as_json(inner)
    return keys | {name: as_json(getattr(value, name)) for name in _json_properties(type(value))}  # type: ignore[arg-type]


def from_json(kind: type[_Result], stored: object) -> _Result:
    """A stored result as its dataclass. A key that an earlier version did not store takes its field's default."""
    result: _Result = _adapter(kind).validate_python(stored)  # type: ignore[arg-type]
    return result


@cache
def _json_properties(kind: type) -> list[str]:
    return [name for name in dir(kind) if isinstance(getattr(kind, name, None), _JsonProperty)]


@cache
def _adapter(kind: type) -> "TypeAdapter[Any]":
    from pydantic import TypeAdapter

    return TypeAdapter(kind)
