"""Finds a known run of words again, by asking about it, so that a digest of the run serves as well as the run."""

import re
from collections.abc import Callable, Iterator

from evalpipe.privacy.mention import Mention

_WORD = re.compile(r"\w+")
_MOST_WORDS = 24
# A shorter value, such as member 42, would be met again by chance.
_SHORTEST = 5


def phrase(written: str) -> str:
    """Reduce a text to its words, in lower case.

    >>> phrase("12 Crown St., LONDON")
    '12 crown st london'
    """
    return " ".join(_WORD.findall(written)).casefold() or written


def opening(value: str) -> str:
    """Return the clue to a phrase's first word, which `find_phrases` looks up before it tries whole phrases."""
    return f"start: {value.partition(' ')[0]}"


def find_phrases(text: str, kind: str, is_known: Callable[[str], object]) -> Iterator[Mention]:
    words = list(_WORD.finditer(text))
    for at, first in enumerate(words):
        if not is_known(opening(first[0].casefold())):
            continue
        for last in reversed(words[at : at + _MOST_WORDS]):
            value = phrase(text[first.start() : last.end()])
            if len(value) >= _SHORTEST and is_known(value):
                yield Mention(kind, first.start(), last.end(), value)
                break
