"""Holds the offline and online changes that one release made."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from evalpipe.gate.result import Gap
from evalpipe.stats.surrogacy import Measured


@dataclass(frozen=True, slots=True)
class Release:
    tag: str
    offline: Mapping[str, Measured]
    """Each dimension's change from the baseline, paired on one task set and judge."""
    online: Measured | None = None
    """The change in the online metric, with a gain positive. None unless both systems are in the logs."""
    gaps: Mapping[str, Gap] = field(default_factory=dict)
    lengthening: float | None = None
    """The logarithm of its outputs' length over its baseline's, on the open items."""
