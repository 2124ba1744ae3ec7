"""Writes pseudonyms, and recognises them in a text."""

import re
from collections.abc import Callable, Iterable
from functools import cache

from evalpipe.config.patterns import BUILT_IN_KINDS
from evalpipe.privacy.mention import Mention

NAME_PART = "name"
"""The kind of one word of a guessed name, where names are replaced word by word."""


def pseudonym_for(kind: str, number: int) -> str:
    """Spell the pseudonym of a kind's nth value.

    >>> pseudonym_for("national_id", 7)
    'NationalId-007'
    """
    return f"{_prefix(kind)}-{number:03}"


def in_case_of(written: str, pseudonym: str) -> str:
    """Give the pseudonym the word's case, so that a comparison tells apart just what it told apart before.

    >>> in_case_of("CURIE", "Name-001"), in_case_of("curie", "Name-001")
    ('NAME-001', 'name-001')
    """
    if written.isupper():
        return pseudonym.upper()
    return pseudonym.lower() if written.islower() else pseudonym


def find_pseudonyms(text: str, pattern_names: Iterable[str] = ()) -> list[Mention]:
    """Find the pseudonyms in a text, each with itself as its value. `pattern_names` are the project's own kinds."""
    if "-0" not in text:
        return []
    pattern, kinds = _forms(tuple(pattern_names))
    return [Mention(kinds[match[1]], *match.span(), match[0]) for match in pattern.finditer(text)]


def with_pseudonyms_as(text: str, replacement: Callable[[str], str]) -> str:
    """Rewrite each built-in pseudonym, for a check that must not read its letters and digits as text.

    >>> with_pseudonyms_as("NAME-001 and Contact-002 have 5", lambda pseudonym: "someone")
    'someone and someone have 5'
    """
    return _in_every_case().sub(lambda match: replacement(match[0]), text) if "-0" in text else text


def kind_of(text: str, pattern_names: Iterable[str] = ()) -> str | None:
    """Return the kind of value that a text stands for, if the text is one pseudonym and nothing more."""
    return next((mention.kind for mention in find_pseudonyms(text, pattern_names) if mention.value == text), None)


def _prefix(kind: str) -> str:
    return kind.title().replace("_", "")


@cache
def _in_every_case() -> re.Pattern[str]:
    return re.compile(rf"{_forms(())[0].pattern}|(?<![\w-])(?:{NAME_PART}|{NAME_PART.upper()})-0\d\d(?!\d)")


@cache
def _forms(pattern_names: tuple[str, ...]) -> tuple[re.Pattern[str], dict[str, str]]:
    kinds = {_prefix(kind): kind for kind in (*BUILT_IN_KINDS, NAME_PART, *pattern_names)}
    return re.compile(rf"(?<![A-Za-z])({'|'.join(kinds)})-0\d\d(?!\d)"), kinds
