"""Missing evidence is a type, never a number."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Missing:
    """No usable answer. It is never a score and never reused: the next run asks again."""

    why: str
    reply: str | None = None
