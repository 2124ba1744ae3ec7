"""A kind of check is a function of a subject. Its other parameters are its options in evalpipe.yaml."""

import inspect
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from evalpipe.checks.subject import shown
from evalpipe.config.project import Project

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope

Finding = bool | tuple[bool, str] | None
"""A check returns whether its rule holds, perhaps with what it found, or None to abstain."""

REQUIRED = inspect.Parameter.empty
REFERENCE: Any = "{{ reference }}"
_Function = TypeVar("_Function", bound=Callable[..., Finding])
_LAX = ConfigDict(coerce_numbers_to_str=True, allow_inf_nan=False)


@dataclass(frozen=True)
class Loaded:
    """Marks an option that is written as one thing and reaches the function as another, made once for all outputs."""

    written: Any
    """The option's type in evalpipe.yaml."""
    load: Callable[["Scope", Any], Any]
    contents: Callable[[Project, Any, str], object] | None = None
    """This returns what lies behind the written value and can change a result, such as a file's text."""


@dataclass(frozen=True)
class Option:
    annotation: Any
    default: Any

    @cached_property
    def loaded(self) -> Loaded | None:
        return next((mark for mark in getattr(self.annotation, "__metadata__", ()) if isinstance(mark, Loaded)), None)

    @cached_property
    def validate(self) -> Callable[[Any], Any]:
        adapter: TypeAdapter[Any] = TypeAdapter(self.loaded.written if self.loaded else self.annotation, config=_LAX)
        return adapter.validator.validate_python


@dataclass(frozen=True)
class Kind:
    function: Callable[..., Finding]
    expects: str
    needs_one_of: tuple[str, ...]
    takes_field: bool
    sees_calls: bool
    """Whether it also looks at the tool calls, although it takes a field."""

    @cached_property
    def options(self) -> dict[str, Option]:
        _, *parameters = inspect.signature(self.function).parameters.values()
        return {parameter.name: Option(parameter.annotation, parameter.default) for parameter in parameters}

    def reads_only_text(self, field: str | None) -> bool:
        """Whether a check of this kind has nothing to look at in an output that only calls tools."""
        return field is not None or (self.takes_field and not self.sees_calls)

    def expectation(self, values: Mapping[str, Any]) -> str:
        def kept(part: re.Match[str]) -> str:
            value = values[part[2]]
            return "" if value is None or value is False else part[1]

        wording = re.sub(r"\[([^\]]*\{(\w+)\??\}[^\]]*)\]", kept, self.expects)
        return re.sub(r"\{(\w+)(\??)\}", lambda name: "" if name[2] else _worded(values[name[1]]), wording)


KINDS: dict[str, Kind] = {}


def kind(
    expects: str, *, needs_one_of: tuple[str, ...] = (), takes_field: bool = True, sees_calls: bool = False
) -> Callable[[_Function], _Function]:
    """Make a function a kind of check, under its own name.

    `expects` follows "expected the output". In it {option} is that option's value, and a part in square brackets is
    left out when its option is unset or false; {option?} decides that and shows nothing.
    """

    def register(function: _Function) -> _Function:
        KINDS[function.__name__] = Kind(function, expects, needs_one_of, takes_field, sees_calls)
        return function

    return register


def _worded(value: Any) -> str:
    return shown(int(value) if isinstance(value, float) and value.is_integer() and abs(value) < 1e15 else value)
