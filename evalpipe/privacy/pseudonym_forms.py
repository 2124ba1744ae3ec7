"""How a pseudonym is written, and so how one is recognised."""

import re
from collections.abc import Iterable
from functools import cache

from evalpipe.config.patterns import BUILT_IN_KINDS
from evalpipe.privacy.found import Found


def pseudonym_for(kind: str, number: int) -> str:
    """
    >>> pseudonym_for("national_id", 7)
    'NationalId-007'
    """
    return f"{_prefix(kind)}-{number:03}"


def find_pseudonyms(text: str, own_kinds: Iterable[str] = ()) -> list[Found]:
    """Each with itself as its value. `own_kinds` are the names of the project's patterns."""
    if "-0" not in text:
        return []
    pattern, kinds = _forms(tuple(own_kinds))
    return [Found(kinds[match[1]], *match.span(), match[0]) for match in pattern.finditer(text)]


def kind_of(text: str, own_kinds: Iterable[str] = ()) -> str | None:
    """The kind of value that a text stands for, if it is one pseudonym and nothing more."""
    return next((found.kind for found in find_pseudonyms(text, own_kinds) if found.value == text), None)


def _prefix(kind: str) -> str:
    return kind.title().replace("_", "")


@cache
def _forms(own_kinds: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    kinds = {_prefix(kind): kind for kind in (*BUILT_IN_KINDS, *own_kinds)}
    return re.compile(rf"(?<![A-Za-z])({'|'.join(kinds)})-0\d\d(?!\d)"), kinds
