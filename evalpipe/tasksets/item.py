"""The unit that systems answer and judges look at."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, Literal

Subset = Literal["rotating", "sealed", "adversarial"]


@dataclass(frozen=True, slots=True)
class Item:
    """A frozen, pseudonymised input. It keeps its id in every version of the task set that holds it."""

    item_id: str
    input: str | list[dict[str, Any]]
    """Text, or chat messages."""
    context: Any = None
    reference: Any = None
    attributes: Mapping[str, Any] = field(default_factory=dict)
    request_id: str | None = None
    subset: Subset = "rotating"
    stratum: str = "all"
    weight: float | None = None
    """The share of traffic that it stands for among the open items; None for one that is not `rotating`."""
    release_weight: float | None = None
    """The same among open and sealed items together."""
    replaced: Mapping[str, str] = field(default_factory=dict)
    """The pseudonym of each personal value that it held, by that value's keyed digest."""
    since_version: str = "v1"
    input_digest: int | None = None
    session_digest: int | None = None
    band: int = 0
    """How much its input was repeated, when it was last in a window."""
    logged_values: Mapping[str, str] = field(default_factory=dict)
    """Its request's digests and its values for `task_set.strata`, by which a rotation places it."""
    written_at: datetime | None = None
    written_against: str | None = None
    """For an adversarial item: when it was added, and the digest of the prompt that it was written to break."""
