"""Guesses the names that ids such as maria_lopez_3668 are made of."""

import re
from collections.abc import Callable, Iterator

from evalpipe.privacy.name_guesses import is_common_word
from evalpipe.privacy.name_lists import name_lists

_ID = re.compile(r"(?<![A-Za-z0-9])(?=([A-Za-z]{2,30}+)[_.]([A-Za-z]{2,30}+)([_.-]?\d)?(?!\w*+@))")


def names_in_ids(text: str, is_known: Callable[[str], object]) -> Iterator[tuple[str, str]]:
    """Yield the two words of each name, in lower case. `is_known` tells the words of the names that were met elsewhere.

    >>> list(names_in_ids("maria_lopez_17 has a gift_card_22 and a grace_period", lambda word: False))
    [('maria', 'lopez')]
    """
    lists = name_lists()
    for match in _ID.finditer(text):
        given, surname = match[1].lower(), match[2].lower()
        is_listed = given in lists.given and (surname in lists.surnames or surname in lists.given)
        is_likely = match[3] and is_listed and not (is_common_word(given) and is_common_word(surname))
        if is_likely or (is_known(given) and is_known(surname)):
            yield given, surname
