"""How one check fared over a system's outputs."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class CheckSummary:
    name: str
    kind: str
    checked: int
    failed: int
    rate: float | None
    """Failed of checked; None if the check applied to no output."""
    max_rate: float
    warn: bool
    examples: tuple[str, ...]
    """Some of the failures, each a line that is ready to print."""

    @property
    def passed(self) -> bool:
        return self.rate is None or self.rate <= self.max_rate

    @property
    def blocks(self) -> bool:
        return not self.passed and not self.warn
