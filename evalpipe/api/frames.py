"""Results' rows as frames whose columns and types do not depend on which values happen to be there."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import polars as pl

_TYPES: dict[type, pl.DataType] = {str: pl.String(), int: pl.Int64(), float: pl.Float64(), bool: pl.Boolean()}
_Steps = tuple[str | int, ...]


def frame_of(rows: Iterable[Mapping[str, Any]], shape: type | None = None, /, **more: object) -> pl.DataFrame:
    """A column for each field of the dataclass `shape`, and for each type in `more`. What is nested is laid flat.

    >>> frame_of([{"span": None}, {"span": [0, 1]}], span=tuple[float, float] | None).to_dicts()
    [{'span_low': None, 'span_high': None}, {'span_low': 0.0, 'span_high': 1.0}]
    """
    hints, rows = (get_type_hints(shape) if shape else {}) | more, list(rows)
    return pl.DataFrame(
        [
            pl.Series(name, [_value_at(row, steps) for row in rows], kind)
            for field, hint in hints.items()
            for name, steps, kind in _columns(field, (field,), hint)
        ]
    )


def _value_at(value: Any, steps: _Steps) -> Any:
    for step in steps:
        value = None if value is None else value[step]
    return value


def _columns(name: str, steps: _Steps, hint: Any) -> Iterator[tuple[str, _Steps, pl.DataType]]:
    if get_origin(hint) in (Union, UnionType):
        [hint] = (member for member in get_args(hint) if member is not NoneType)
    origin, inner = get_origin(hint), get_args(hint)
    if is_dataclass(hint):
        for field, field_hint in get_type_hints(hint).items():
            yield from _columns(name if field == "value" else f"{name}_{field}", (*steps, field), field_hint)
    elif origin is dict:
        for key in get_args(inner[0]):
            yield from _columns(f"{name}_{key}", (*steps, key), inner[1])
    elif inner == (float, float):
        yield from ((f"{name}_{end}", (*steps, place), pl.Float64()) for place, end in enumerate(("low", "high")))
    elif origin in (list, tuple):
        yield name, steps, pl.List(_TYPES[inner[0]])
    else:
        yield name, steps, _TYPES[str if origin is Literal else hint]
