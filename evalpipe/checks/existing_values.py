"""Tells someone whose `when` matches no item what the items do hold."""

import re
from collections import Counter
from collections.abc import Sequence

from evalpipe.checks.subject import PARTS, as_text
from evalpipe.errors import either
from evalpipe.tasksets.item import Item

_MOST_VALUES = 10
_LONGEST_VALUE = 40
_LITERAL_OR_COMMENT = re.compile(r"'[^']*'|--[^\n]*")


def existing_values(when: str, items: Sequence[Item]) -> str:
    """Return a sentence with the values of each attribute that the condition mentions, the commonest first.

    It quotes no sealed item, and no input, context or reference.

    >>> existing_values("language = 'eng'", [Item("a", "Hi", attributes={"language": "en"})])
    "Among the items, language is 'en'."
    """
    open_items = [item for item in items if item.subset != "sealed"]
    names = sorted({name for item in open_items for name in item.attributes}.difference(PARTS))
    code = _LITERAL_OR_COMMENT.sub(" ", when)
    clauses = [f"{name} is {_values_of(name, open_items)}" for name in names if _mentions(code, name)]
    if clauses:
        return f"Among the items, {'; '.join(clauses)}."
    return f"The items have the attributes {either(names, 'and')}." if names else "The items have no attributes."


def _mentions(code: str, name: str) -> bool:
    return bool(re.search(rf"(?<!\w){re.escape(name)}(?!\w)", code, re.IGNORECASE))


def _values_of(name: str, items: Sequence[Item]) -> str:
    values = [item.attributes.get(name) for item in items]
    counts = Counter(map(_as_sql, values))
    if len(counts) <= _MOST_VALUES:
        return either(value for value, _ in counts.most_common())
    present = [value for value in values if value is not None]
    if all(type(value) in (int, float) for value in present):
        return f"from {min(present)} to {max(present)}"
    commonest = [value for value, _ in counts.most_common(_MOST_VALUES)]
    return either([*commonest, f"one of {len(counts) - _MOST_VALUES:,} more"])


def _as_sql(value: object) -> str:
    text = as_text(value)
    text = text if len(text) <= _LONGEST_VALUE else text[:_LONGEST_VALUE] + "..."
    return "'" + text.replace("'", "''") + "'" if isinstance(value, str) else text
