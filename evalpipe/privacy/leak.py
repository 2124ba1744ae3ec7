"""The trace that personal data leaves once it has been taken out of an output."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Leak:
    """A personal value, or a pseudonym, that an output held and its item did not."""

    kind: str
    pseudonym: str
    """What stands in its place in the stored output: the value itself, if it is allowed."""
    fingerprint: str
    """Enough of a digest to match it against `no_pii.allow`, and far too little to recover it."""
