"""What one check found in one output."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class CheckResult:
    check: str
    item_id: str
    passed: bool
    detail: str | None = None
    """For a failure, one line on what was found."""
