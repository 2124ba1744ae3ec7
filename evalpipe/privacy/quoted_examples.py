"""An example of a failed check names an item and then quotes it, as in `item 3f2a...: expected ...; found ...`."""

import re

EXAMPLE = re.compile(r"\bitem (?P<item_id>[0-9a-f]{16})(?::| with) (?P<quote>.*)", re.DOTALL)
"""A check that crashed says `item 3f2a... with ValueError (...)`."""


def without_quote(message: str) -> str:
    """Cut the message after the item's id, for a place that must hold no item's text.

    >>> without_quote('The check failed. For example: item 0123456789abcdef: found "Dear Jo"')
    'The check failed. For example: item 0123456789abcdef'
    """
    return EXAMPLE.sub(r"item \g<item_id>", message)
