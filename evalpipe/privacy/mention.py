"""A mention is a place in a text that holds a personal value."""

from typing import NamedTuple


class Mention(NamedTuple):
    kind: str
    """The kind is one of `BUILT_IN_KINDS`, or the name of one of the project's patterns."""
    start: int
    end: int
    value: str
    """The value is normalised, so that it is the same however it was spelled."""
    certain: bool = True
    """A number is not certain if it is personal only where another mention shows that it is."""
