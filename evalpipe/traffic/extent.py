"""How much of the logs had been ingested at some moment."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TrafficExtent:
    """Files are only ever added to the `traffic` table, so their count names the same requests for good."""

    mapping: str
    """The digest of the settings that the logs were read under."""
    parts: int
