"""Splits labelled items into a part that a judge may learn from and a part that is held out to qualify it."""

from evalpipe.identity import digest
from evalpipe.tasksets.contamination import last_asked, words
from evalpipe.tasksets.item import Item

HELD_OUT_SHARE = 2 / 3


def opening_of(item: Item) -> str:
    """Return the user's first message. The steps of a conversation share it, and so do the repeats of an input.

    >>> opening_of(Item("a", "Where is my  card?")) == opening_of(Item("b", [
    ...     {"role": "user", "content": "where is my card"},
    ...     {"role": "assistant", "content": "Which one?"},
    ...     {"role": "user", "content": "The new one."},
    ... ]))
    True
    """
    first = last_asked(item.input if isinstance(item.input, str) else item.input[::-1])
    return " ".join(words(first)) or first


def is_held_out(item: Item) -> bool:
    """The item alone decides, so no other label, judge or machine can move it to the other part."""
    return int(digest("held out", opening_of(item))[:8], 16) < HELD_OUT_SHARE * 16**8
