"""A place in a text that holds a personal value."""

from typing import NamedTuple


class Found(NamedTuple):
    kind: str
    """One of `pseudonym_forms.KINDS`, or the name of one of the project's patterns."""
    start: int
    end: int
    value: str
    """The same for every spelling of the value."""
    certain: bool = True
    """False for a number that is personal only if it is known to be from elsewhere."""
