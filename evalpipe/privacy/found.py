"""A place in a text that holds a personal value."""

from typing import NamedTuple


class Found(NamedTuple):
    kind: str
    """email, phone, card, iban, national_id, ip_address or api_key."""
    start: int
    end: int
    value: str
    """The same for every spelling of the value."""
    certain: bool = True
    """False for a number that is personal only if it is known to be from elsewhere."""
