"""Fills in {{ name }} in a check's option, from the item's attributes, input, context or reference.

Values stay data.
"""

import re
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from evalpipe.checks.subject import (
    EVERY,
    PARTS,
    ItemLacks,
    Subject,
    Undecidable,
    as_text,
    steps_of,
    unpacked,
    values_at,
)
from evalpipe.conversations.steps import tools_called
from evalpipe.errors import EvalpipeError, suggest

if TYPE_CHECKING:
    from evalpipe.checks.batch import Scope

_NAME = re.compile(r"\{\{\s*([\w.\[\]*+-]+)\s*\}\}")


def names_in(written: Any) -> list[str]:
    """Return the names that are written between double braces.

    >>> names_in(["Dear {{ name }}", {"sku": "{{reference.sku}}"}, "{2}"])
    ['name', 'reference.sku']
    """
    if isinstance(written, dict | list):
        inner = written.values() if isinstance(written, dict) else written
        return [name for value in inner for name in names_in(value)]
    return _NAME.findall(written) if isinstance(written, str) else []


def require_known(scope: "Scope", written: Any) -> None:
    """Raise for a name that no item has. That is a slip in the configuration, and not a finding about the system."""
    items = scope.batch.items
    for name in names_in(written):
        first = next(iter(steps_of(name)), name)
        if items and first not in PARTS and not any(name in i.attributes or first in i.attributes for i in items):
            known = dict.fromkeys([*(key for item in items for key in item.attributes), *PARTS])
            raise EvalpipeError(f'{scope.where}: no item has the attribute "{first}". {suggest(str(first), known)}')


def filler(written: Any, quote: Callable[[str], str] | None = None) -> Callable[[Subject], Any]:
    """Return a function from a subject to the option's value. A name on its own keeps its type, so a list stays one."""
    if not names_in(written):
        return lambda _: written
    if isinstance(written, list):
        entries = [filler(inner) for inner in written]
        return lambda subject: [fill(subject) for fill in entries]
    if isinstance(written, dict):
        fields = {key: filler(inner) for key, inner in written.items()}
        return lambda subject: {key: fill(subject) for key, fill in fields.items()}
    readers = {name: _reader(name) for name in names_in(written)}
    if quote is None and (alone := _NAME.fullmatch(written)):
        return readers[alone[1]]
    return lambda subject: _NAME.sub(lambda name: (quote or str)(as_text(readers[name[1]](subject))), written)


def _reader(name: str) -> Callable[[Subject], Any]:
    first, *rest = steps_of(name) or (name,)
    steps, lacking = tuple(rest), f"no {name} in the item"
    # The context may be the system's own, so its absence is a finding about the output.
    fault = Undecidable if first == "context" else ItemLacks

    def read(subject: Subject) -> Any:
        attributes = subject.item.attributes
        if name in attributes:
            value = attributes[name]
        else:
            owner = subject if first == "context" else subject.item
            value = getattr(owner, str(first)) if first in PARTS else attributes.get(str(first))
            if steps:
                try:
                    matches = values_at(unpacked(value), steps)
                except LookupError:
                    raise fault(lacking) from None
                value = matches if EVERY in steps else matches[0]
            elif first == "reference" and tools_called(value) and not (value := subject.item.reference.get("content")):
                raise Undecidable("text, where the reference only calls tools")
        if value is None:
            raise fault(lacking)
        return value

    return read
