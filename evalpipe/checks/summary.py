"""How one check fared over a system's outputs, and how much of the rules the checks decide."""

from collections.abc import Collection, Container
from dataclasses import dataclass
from typing import Literal

import polars as pl

from evalpipe.config.project import ANSWERED, NO_SECRET, Project
from evalpipe.results import json_property
from evalpipe.systems.system import SystemDescription

_EXAMPLES = 3


@dataclass(frozen=True, slots=True)
class CheckSummary:
    name: str
    kind: str
    checked: int
    failed: int
    rate: float | None
    """The share of checked outputs that failed. It is None if the check applied to no output."""
    max_rate: float
    warn: bool
    examples: tuple[str, ...]
    """Some of the failures, each a line that is ready to print."""

    @json_property
    def passed(self) -> bool:
        return self.rate is None or self.rate <= self.max_rate

    @json_property
    def blocks(self) -> bool:
        return not self.passed and not self.warn


@dataclass(frozen=True, slots=True)
class RuleCounts:
    """How many of the project's rules are decided by checks, by code and by a judge."""

    checks: int
    computed: int
    judged: int
    share_checks: float | None


@dataclass(frozen=True, kw_only=True)
class CheckResult:
    """The result of the command `check`."""

    result: Literal["passed", "failed", "incomplete"]
    system: SystemDescription
    task_set: str
    items: int
    repeats: int
    outputs: int
    judgments: int = 0
    checks: list[CheckSummary]
    rules: RuleCounts
    notes: list[str]


def summarise(project: Project, results: pl.DataFrame, hidden: Collection[str]) -> list[CheckSummary]:
    """Return a summary for each check, `answered` first, and `no_secret` last if it failed.

    Failures on `hidden` items count, and are never shown.
    """
    totals = results.group_by("check_name").agg(pl.len(), (~pl.col("passed")).sum())
    counts = {name: (checked, failed) for name, checked, failed in totals.iter_rows()}
    failures = results.filter(~pl.col("passed")).filter(~pl.col("item_id").is_in(list(hidden))).sort("item_id")
    lines = pl.format("item {}: {}", "item_id", "detail").head(_EXAMPLES)
    examples = dict(failures.group_by("check_name").agg(lines).iter_rows())
    settings = {ANSWERED: (ANSWERED, 0.0, False)} | {
        name: (check.kind, check.max_rate, check.warn) for name, check in project.config.named_checks.items()
    }
    if NO_SECRET in counts:
        settings[NO_SECRET] = (NO_SECRET, 0.0, False)
        counts[NO_SECRET] = (counts[ANSWERED][0], counts[NO_SECRET][1])
    summaries = []
    for name, (kind, max_rate, warn) in settings.items():
        checked, failed = counts.get(name, (0, 0))
        rate = failed / checked if checked else None
        summaries.append(CheckSummary(name, kind, checked, failed, rate, max_rate, warn, tuple(examples.get(name, ()))))
    return summaries


def rules_of(project: Project, retired: Container[str]) -> RuleCounts:
    """Count the rules. A rule is a configured check, a dimension that is not retired, or the cost of predictions."""
    checks = len(project.config.named_checks)
    rubric = [dimension for name, dimension in project.config.rubric.items() if name not in retired]
    judged = sum(not dimension.is_computed for dimension in rubric)
    computed = len(rubric) - judged + bool(project.config.predictions)
    share = checks / (checks + computed + judged) if checks or rubric else None
    return RuleCounts(checks, computed, judged, share)
