"""What a task set calls its topics. This module imports nothing heavy, as every project loads it."""

from dataclasses import dataclass

TOPIC = "topic"
NEW = "new"
"""The topic of a request that came after the fit, and is like none of the fitted ones."""
WORDLESS = "other"
"""The topic of a request that has no word, or that was there at the fit and shared none with other requests."""
UNREAD = "unknown"
"""The topic of a request whose log was gone before it could be read."""
TEXTS_PER_TOPIC = 30
"""Logs get at most one topic for so many distinct inputs."""
UNFITTED = (WORDLESS, NEW)
"""The names of the topics -2 and -1."""


@dataclass(frozen=True)
class Topics:
    model: str
    """The id of the fitted model."""
    names: list[str]
    """The name of each of the model's topics, by its number. Topics that were merged have one name."""

    def name(self, number: int) -> str:
        return (*self.names, *UNFITTED)[number]
