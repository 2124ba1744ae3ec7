"""What became of a request, and strata as they are named where that must not show."""

from collections.abc import Sequence
from typing import Literal

from evalpipe.config.predictions import OUTCOME

Outcome = Literal["positive", "negative", "pending", "unknown"]
"""`pending` has not had time to arrive. `unknown` has, and is missing."""


def is_by_outcome(slice_name: str) -> bool:
    return slice_name.startswith(f"{OUTCOME}=")


def without_outcome(slices: Sequence[str]) -> str:
    """The name of the stratum that has these slices, whatever the outcome.

    >>> without_outcome(["channel=web", "outcome=positive"]), without_outcome(["outcome=negative"])
    ('channel=web', 'all')
    """
    return ",".join(name for name in slices if not is_by_outcome(name)) or "all"
