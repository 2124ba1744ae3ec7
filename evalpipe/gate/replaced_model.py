"""Stored outputs say nothing of a system once another model answers behind its model's name."""

from collections.abc import Sequence

_FIRST = 20
_FEWEST_SINCE = 5


def replacement(own: Sequence[str], replies: Sequence[str]) -> tuple[str, str] | None:
    """Return the model that gave a system's first outputs and the one that has replaced it, if one has.

    Both hold the models that replies named, oldest first, and `replies` are all those under the name. A router's
    models take turns, and a provider's fallback passes, so neither is a replacement.

    >>> replacement(["may"] * 30, ["may"] * 30 + ["june"] * 5)
    ('may', 'june')
    >>> replacement(["may"] * 30, ["may"] * 30 + ["june"] * 9 + ["may"])
    >>> replacement(["small", "large"] * 15, ["small", "large"] * 15 + ["large"] * 9)
    """
    first, last = own[:_FIRST], replies[-_FEWEST_SINCE:]
    return (first[0], last[-1]) if first and set(first).isdisjoint(last) else None
