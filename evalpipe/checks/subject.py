"""What a check looks at: an output, or one field of it, beside its item. Each view of it is computed only once."""

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from itertools import takewhile
from typing import TYPE_CHECKING, Any

import orjson

from evalpipe.conversations.messages import ToolCall, calls_in
from evalpipe.conversations.trajectory import results_in

if TYPE_CHECKING:
    from evalpipe.tasksets.item import Item
    from evalpipe.tasksets.output import Output

Steps = tuple[str | int, ...]
PARTS = ("input", "context", "reference")
EVERY = "*"
_STEP = re.compile(r"\[(-?\d+)\]|([^.\[\]]+)")
_SHOWN = 80


class Undecidable(Exception):
    """The check cannot be evaluated on this output, so it fails even if it is negated.

    The message says what was found.
    """


class ItemLacks(Undecidable):
    """The item lacks what the check needs, whatever the output. On a dimension that is missing evidence."""


class Subject:
    """A whole output. `row` is the index of its item among the items."""

    is_field = False
    own_finding: tuple[bool, str] | None = None
    """What the checks that its case brings have found, once they have been run."""

    def __init__(self, row: int, item: "Item", output: "Output") -> None:
        self.row, self.item, self.output = row, item, output
        self.value: Any = output.text or ""
        self.text: str = self.value

    @cached_property
    def json(self) -> Any:
        return parsed(self.text)

    @cached_property
    def prose(self) -> str:
        """The text that a reader would see. Of JSON, that is its values without their keys, quotes and escapes."""
        return "\n".join(leaves(unpacked(self.text)))

    @property
    def context(self) -> Any:
        return self.item.context if self.output.context is None else self.output.context

    @cached_property
    def sources(self) -> str:
        """All that the system was shown: the context, the conversation, the attributes and its calls' results."""
        results = [unpacked(result) for result in results_in(self.output.trajectory)]
        return "\n".join(leaves([self.context, self.item.input, dict(self.item.attributes), results]))

    @cached_property
    def tool_calls(self) -> list[ToolCall]:
        return calls_in(self.output.tool_calls)

    def earlier_calls(self, *, since_user: bool = False) -> list[ToolCall]:
        """Return the calls in the item's history, or only those that follow the user's last message."""
        messages = self.item.input if isinstance(self.item.input, list) else []
        if since_user:
            messages = [*takewhile(lambda message: message.get("role") != "user", reversed(messages))][::-1]
        return [call for message in messages for call in calls_in(message.get("tool_calls"))]


class Field(Subject):
    """One value inside an output that is JSON."""

    is_field = True

    def __init__(self, whole: Subject, value: Any) -> None:
        self.row, self.item, self.output, self.value = whole.row, whole.item, whole.output, value
        if isinstance(value, str):
            self.text = value

    @cached_property
    def text(self) -> str:  # type: ignore[override]
        if self.value is None:
            raise Undecidable("null")
        return as_text(self.value)

    @property
    def json(self) -> Any:
        return self.value


def parsed(text: str) -> Any:
    """Parse strict JSON, as the application's own parser would."""
    try:
        return orjson.loads(text)
    except orjson.JSONDecodeError as error:
        if text.lstrip().startswith("```"):
            raise Undecidable("text that is not JSON: it is wrapped in a code fence") from None
        raise Undecidable(f"text that is not JSON ({error.msg}, at character {error.pos + 1}): {shown(text)}") from None


def unpacked(value: Any) -> Any:
    """Parse a JSON object or array that is held as text. Any other value is returned as it is."""
    if isinstance(value, str) and value.lstrip().startswith(("{", "[")):
        with suppress(orjson.JSONDecodeError):
            return orjson.loads(value)
    return value


def steps_of(path: str) -> Steps:
    """Split a JSON path into its keys and indices.

    >>> steps_of("$.lines[*].price"), steps_of("tags[-1]")
    (('lines', '*', 'price'), ('tags', -1))
    """
    return tuple(int(index) if index else key for index, key in _STEP.findall(path.removeprefix("$")))


def values_at(value: Any, steps: Steps) -> list[Any]:
    """Return the value at the path, or with a * any number of values. Raise LookupError if the path leads nowhere."""
    for index, step in enumerate(steps):
        if step == EVERY and isinstance(value, list):
            return [match for inner in value for match in values_at(inner, steps[index + 1 :])]
        if not isinstance(value, list if isinstance(step, int) else dict):
            raise LookupError(step)
        value = value[step]  # type: ignore[index]
    return [value]


def leaves(value: Any) -> Iterator[str]:
    """Yield every scalar inside a JSON value as text, in order."""
    waiting = [value]
    while waiting:
        if isinstance(value := waiting.pop(), str):
            yield value
        elif isinstance(value, dict):
            waiting += reversed(value.values())
        elif isinstance(value, list):
            waiting += reversed(value)
        elif value is not None:
            yield as_text(value)


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else orjson.dumps(value).decode()


def shown(value: Any) -> str:
    """Format a value for a failure's message, cut short if it is long."""
    text = as_text(value)
    text = text if len(text) <= _SHOWN else text[:_SHOWN] + "..."
    return f'"{text}"' if isinstance(value, str) else text
