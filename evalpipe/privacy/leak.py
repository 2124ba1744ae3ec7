"""A leak is the record that personal data leaves when it is taken out of an output."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Leak:
    """A personal value, or a pseudonym, that an output held and its item did not."""

    kind: str
    pseudonym: str
    """The stored output has this in the value's place. It is the value itself if that is allowed."""
    fingerprint: str
    """This is enough of a digest to match against `no_pii.allow`, and far too little to recover the value."""
