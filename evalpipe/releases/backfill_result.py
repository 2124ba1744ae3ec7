"""What a backfill reports: how much the new judge has scored, and which past verdicts it would change."""

from dataclasses import dataclass

from evalpipe.gate.decision import Verdict
from evalpipe.judging.judge import JudgeDescription
from evalpipe.results import json_property


@dataclass(frozen=True, kw_only=True)
class ReplayedVerdict:
    decision_id: str
    candidate: str
    candidate_id: str
    baseline: str
    baseline_id: str
    judge: str | None
    """The judge that gave the past verdict."""
    decided_at: str
    task_set: str
    release: str | None
    was: Verdict
    would_be: Verdict | None
    """None if it cannot be decided again."""
    why: str | None


@dataclass(frozen=True, kw_only=True)
class BackfillResult:
    judge: JudgeDescription
    trials: int
    outputs: int
    judgments: int
    unscored: int
    unqualified: list[str]
    """The dimensions for which the judge is not qualified, though the replay takes it to be."""
    verdicts: list[ReplayedVerdict]

    @json_property
    def changed(self) -> int:
        return sum(verdict.would_be not in (None, verdict.was) for verdict in self.verdicts)
