"""Finds the columns of a table that hold providers' requests and responses, by their values and not their names."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from evalpipe.conversations.bodies import reply_in, request_in
from evalpipe.conversations.messages import Unreadable
from evalpipe.traffic.fields import KeyPath

_MOST_ROWS = 50
_MOST_DEPTH = 3


@dataclass(frozen=True)
class BodyColumns:
    """Each list has the outermost column first."""

    requests: Sequence[KeyPath] = ()
    conversations: Sequence[KeyPath] = ()
    """Those of the requests that go on to the assistant's answer."""
    replies: Sequence[KeyPath] = ()
    unreadable: Sequence[tuple[KeyPath, str]] = ()
    """The columns that mostly hold conversations which cannot be read, each with its commonest reason."""


def body_columns(rows: Sequence[dict[str, Any]]) -> BodyColumns:
    values = defaultdict(list)
    for row in rows[:: len(rows) // _MOST_ROWS + 1]:
        for path, value in _values(row, ()):
            values[path].append(value)
    paths = sorted(values, key=len)
    requests = [path for path in paths if _most(values[path], lambda value: "user" in _roles(value))]
    return BodyColumns(
        requests=requests,
        conversations=[path for path in requests if _most(values[path], lambda one: _roles(one)[-1:] == ["assistant"])],
        replies=[path for path in paths if path not in requests and _most(values[path], _is_answer)],
        unreadable=[(path, why) for path in paths if (why := _why_unreadable(values[path]))],
    )


def _why_unreadable(values: list[Any]) -> str | None:
    reasons = Counter[str]()
    for value in values:
        try:
            request_in(value)
        except Unreadable as fault:
            reasons[str(fault)] += 1
    return reasons.most_common(1)[0][0] if 2 * reasons.total() >= len(values) else None


def _values(value: Any, above: KeyPath) -> Iterator[tuple[KeyPath, Any]]:
    if above and value:
        yield above, value
    if isinstance(value, dict) and len(above) < _MOST_DEPTH:
        for key, inner in value.items():
            yield from _values(inner, (*above, key)) if key else ()


def _most(values: list[Any], holds: Callable[[Any], bool]) -> bool:
    count = 0
    for value in values:
        with suppress(Unreadable):
            count += holds(value)
    return 2 * count > len(values)


def _roles(value: Any) -> list[str]:
    request = request_in(value)
    return [message["role"] for message in request.messages] if request else []


def _is_answer(value: Any) -> bool:
    reply = reply_in(value)
    return bool(reply and reply.turn)
