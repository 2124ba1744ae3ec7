"""Names the outcomes of a request, and the strata in places where the outcome must not show."""

from collections.abc import Sequence
from typing import Literal

from evalpipe.config.predictions import OUTCOME

Outcome = Literal["positive", "negative", "pending", "unknown"]
"""A `pending` outcome has not had time to arrive. An `unknown` one has had time, and is missing."""


def is_by_outcome(slice_name: str) -> bool:
    return slice_name.startswith(f"{OUTCOME}=")


def without_outcome(slices: Sequence[str]) -> str:
    """Name the stratum that has these slices, whatever the outcome.

    >>> without_outcome(["channel=web", "outcome=positive"]), without_outcome(["outcome=negative"])
    ('channel=web', 'all')
    """
    return ",".join(name for name in slices if not is_by_outcome(name)) or "all"
