"""How one check fared over a system's outputs."""

from collections import defaultdict
from collections.abc import Container, Iterable
from dataclasses import dataclass

from evalpipe.checks.result import CheckResult
from evalpipe.config.project import ANSWERED, Project

_EXAMPLES = 3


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


def summarise(project: Project, results: Iterable[CheckResult], hidden: Container[str]) -> list[CheckSummary]:
    """One summary for each check, `answered` first. Failures on `hidden` items count, and are never shown."""
    by_check = defaultdict(list)
    for result in results:
        by_check[result.check].append(result)
    terms = {ANSWERED: (ANSWERED, 0.0, False)} | {
        name: (check.kind, check.max_rate, check.warn) for name, check in project.config.named_checks.items()
    }
    summaries = []
    for name, (kind, max_rate, warn) in terms.items():
        checked = len(by_check[name])
        failures = [result for result in by_check[name] if not result.passed]
        shown = sorted(f"item {one.item_id}: {one.detail}" for one in failures if one.item_id not in hidden)
        rate = len(failures) / checked if checked else None
        summaries.append(
            CheckSummary(name, kind, checked, len(failures), rate, max_rate, warn, tuple(shown[:_EXAMPLES]))
        )
    return summaries
