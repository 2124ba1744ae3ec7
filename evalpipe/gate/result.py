"""A verdict with all that is said about it. JSON, frames, pages and Dagster's metadata are views of a GateResult.

It is stored as JSON in `decisions`, so a field that is added needs a default, under which older verdicts still load.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from evalpipe.checks.summary import CheckSummary, RuleCounts
from evalpipe.gate.case_changes import CaseChanges
from evalpipe.gate.decision import Budget, Cell, Falls, Reason, Verdict
from evalpipe.gate.prediction_results import ComparedPredictions
from evalpipe.judging.judge import JudgeDescription
from evalpipe.results import json_property
from evalpipe.systems.system import SystemDescription


@dataclass(frozen=True)
class FloorComparison(SystemDescription):
    """The pinned older system, and the candidate's cells against it."""

    cells: Sequence[Cell]


@dataclass(frozen=True, slots=True)
class Gap:
    """How far the candidate's score on the open items lies above its score on the sealed ones."""

    dimension: str
    open: float
    sealed: float
    gap: float
    interval: tuple[float, float]
    baseline_gap: float
    """The same for the baseline: as much of the gap as may come from the two subsets holding different items."""

    @json_property
    def overfitted(self) -> bool:
        return self.interval[0] > max(0, self.baseline_gap)


@dataclass(frozen=True)
class SealSummary:
    """What a release says of the sealed subset. It holds aggregates only."""

    openings: int
    worn: bool
    """Whether it has been opened `task_set.max_openings` times."""
    gaps: tuple[Gap, ...]


@dataclass(frozen=True)
class ContaminatedItem:
    """An open item that no comparison counts, since a compared system has been shown it."""

    item_id: str
    source: str


@dataclass(frozen=True)
class Loosening:
    """The rules that were removed or loosened since one release."""

    release: str
    verdict: str
    changes: list[str]

    @property
    def note(self) -> str:
        which = "the baseline's release" if self.verdict == "promote" else "the release"
        fate = {"promote": "", "block": ", which was blocked", "inconclusive": ", which was inconclusive"}[self.verdict]
        return f"Rules removed or loosened since {which} {self.release}{fate}: {'; '.join(self.changes)}."


@dataclass(frozen=True, kw_only=True)
class GateResult:
    """What `gate --json` prints, but for the calls."""

    verdict: Verdict
    proven: bool = False
    """Whether it is a promote in which every cell that gets a proof is shown to be within its tolerance."""
    claim: str | None = None
    """What was shown, in plain words."""
    task_set: str
    release: str | None = None
    rule_version: str | None = None
    staged: bool = False
    repeats: int = 1
    candidate: SystemDescription
    baseline: SystemDescription
    judge: JudgeDescription | None
    items: int = 0
    reserve_items: int = 0
    """How many the candidate has answered, beside the core's `items`."""
    outputs: int = 0
    judgments: int = 0
    reasons: tuple[Reason, ...]
    """Why it is not `promote`, the most telling first."""
    cells: tuple[Cell, ...] = ()
    budgets: tuple[Budget, ...] = ()
    would_decide: dict[str, Verdict]
    """What each dimension with an unqualified judge would decide, were the judge qualified."""
    notes: tuple[str, ...] = ()
    falls: tuple[Falls, ...] = ()
    checks: tuple[CheckSummary, ...] = ()
    rules: RuleCounts
    predictions: ComparedPredictions | None = None
    floor: FloorComparison | None = None
    seal: SealSummary | None = None
    contaminated: tuple[ContaminatedItem, ...] = ()
    cases: CaseChanges | None = None
    older_adversarial_items: tuple[str, ...] = ()
    """The ids of those that were written against another prompt than the candidate's."""
    retired: dict[str, str]
    """By dimension, why it is not judged."""
    loosened_rules: tuple[Loosening, ...] = ()
    loosened_for_the_run: tuple[str, ...] = ()
    """What `--delta` and `--delta-group` let through that evalpipe.yaml does not."""

    @property
    def cases_beside(self) -> str | None:
        """The digest of the cases that lay over its task set."""
        return self.cases.digest if self.cases and not self.cases.alone else None

    @property
    def is_what_if(self) -> bool:
        """Whether it is a promote that nothing should act on by itself: on looser terms, and for no release."""
        return self.verdict == "promote" and bool(self.loosened_for_the_run) and not self.release
