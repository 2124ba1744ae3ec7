"""Tells whether a column of the logs holds people's names, from its heading and its values together."""

import re
from typing import Any

from evalpipe.privacy.emails import emails
from evalpipe.privacy.name_guesses import guess_names, is_common_word
from evalpipe.privacy.name_lists import fold, name_lists

_PERSON = "contact|customer|user|client|sender|recipient|author|person|member|patient|employee|guest|owner|caller"
_NAME_HEADING = re.compile(
    rf"(^|_)((full|first|last|given|family|middle|display|sur|nick|real)_?name|({_PERSON})s?_name|{_PERSON})s?$|^name$"
)
# These may also head languages, cities, teams or bots.
_ROLE_HEADING = re.compile(
    r"(^|_)(from|to|b?cc|by|who|assignee|assigned|agent|rep|reporter|requester|reviewer|approver|manager|operator"
    r"|handler|advis[eo]r|creator|speaker|student|teacher|doctor|driver|passenger|candidate|applicant)s?(_name)?$"
)
_LIKE_A_NAME = re.compile(r"[^\W\d_]+([ ,._'’-]+[^\W\d_]+){0,5}\.?")
_WORD = re.compile(r"[^\W\d_]{2,}")
_NOT_PEOPLE = frozenset({"bot", "agent", "assistant", "team", "queue", "desk", "support"})
_SAMPLE = 500


def holds_names(heading: str, values: list[Any]) -> bool:
    """Tell whether a column holds names.

    The less its snake-case heading says about people, the more its values must.

    >>> holds_names("from", ["Maria Lopez <maria@example.org>", "Okafor, Tom"]), holds_names("from", ["Paris", "Rome"])
    (True, False)
    """
    cells = [cell for value in values[:_SAMPLE] for cell in (value if isinstance(value, list) else [value])]
    texts = [_without_addresses(cell) for cell in cells if isinstance(cell, str)]
    like = [text for text in texts if _LIKE_A_NAME.fullmatch(text)]
    # A mail's header often has the address alone.
    if not like or 2 * len(like) <= len(cells) - texts.count(""):
        return False
    # `user` may hold a message and `name` a step's title, so there the values must be written as names are.
    is_titled = 2 * sum(text.istitle() for text in like) > len(like)
    if _NAME_HEADING.search(heading) and (is_titled or ("name" in heading and heading != "name")):
        return True
    distinct = set(like)
    if _NAME_HEADING.search(heading) or _ROLE_HEADING.search(heading):
        return 3 * sum(map(_may_be_a_name, distinct)) >= len(distinct)
    return len(distinct) > 1 and 2 * sum(map(_is_a_name, distinct)) > len(distinct)


def _without_addresses(text: str) -> str:
    for address in reversed(list(emails(text))):
        text = text[: address.start] + text[address.end :]
    return " ".join(re.sub(r'[<>()";]', " ", text).split()).strip(" ,")


def _is_a_name(text: str) -> bool:
    words = _WORD.findall(text)
    if len(words) == 1:
        return fold(words[0]) in name_lists().familiar
    spaced = " ".join(words).title()
    return any(name.value == spaced for name in guess_names(spaced))


def _may_be_a_name(text: str) -> bool:
    """Tell whether it has a known given name, or is several capitalised words of which none is a common one."""
    lists, words = name_lists(), _WORD.findall(fold(text))
    if not words or fold(text) in lists.places or not _NOT_PEOPLE.isdisjoint(words):
        return False
    is_unknown = len(words) > 1 and text.istitle() and not any(map(is_common_word, words))
    is_given = len(words) <= 3 and any(
        len(word) > 2 and word in lists.given and word not in lists.words for word in words
    )
    return is_unknown or (is_given and not text.islower()) or _is_a_name(text)
