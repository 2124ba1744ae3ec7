"""The results of `lineage`. There is one for each kind of thing that it can trace."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from evalpipe.gate.decision import Reason
from evalpipe.judging.judge import JudgeDescription
from evalpipe.results import FLATTENED, OMITTED_IF_NONE
from evalpipe.systems.system import SystemDescription


@dataclass(frozen=True)
class DecisionRow:
    """The columns of the table `decisions` that say which decision it was."""

    decision_id: str
    decided_at: datetime
    verdict: str
    tag: str | None
    set_version: str
    candidate: str
    baseline: str
    judge: str | None
    proven: bool
    claim: str | None
    policy: dict[str, Any] | None = field(default=None, metadata=OMITTED_IF_NONE)


@dataclass(frozen=True)
class SourceLog:
    file: str
    items: int
    """The number of open items that were drawn from the file."""


@dataclass(frozen=True)
class TaskSetOrigin:
    set_version: str
    set_digest: str
    frozen_at: datetime
    requests: int
    open_items: int
    sealed_items: int
    logs: list[SourceLog]
    example_item: str | None


@dataclass(frozen=True, kw_only=True)
class DecisionLineage:
    kind: str = "decision"
    decision: DecisionRow
    reasons: tuple[Reason, ...]
    candidate: SystemDescription
    baseline: SystemDescription
    judge: JudgeDescription | None
    outputs: int
    judgments: int
    differs: list[str]
    task_sets: list[TaskSetOrigin]


@dataclass(frozen=True)
class OtherVersion:
    """Another system that has gone by the same name."""

    system_id: str
    differs: list[str]


@dataclass(frozen=True)
class ScoreCount:
    task_set: str
    judge: str | None
    judge_version: str
    scores: int


@dataclass(frozen=True, kw_only=True)
class SystemLineage:
    kind: str = "system"
    system: SystemDescription
    other_versions: list[OtherVersion]
    scores: list[ScoreCount]
    decisions: list[DecisionRow]
    task_sets: list[TaskSetOrigin]


@dataclass(frozen=True)
class OutputText:
    text: str | None
    error: str | None
    repeat: int | None = field(default=None, metadata=OMITTED_IF_NONE)
    tool_calls: list[dict[str, Any]] | None = field(default=None, metadata=OMITTED_IF_NONE)


@dataclass(frozen=True)
class ItemScore:
    set_version: str
    judge_version: str
    dimension: str
    repeat: int
    label: str | None
    score: float | None
    reason: str | None
    judge: str | None


@dataclass(frozen=True)
class SystemOnItem:
    system: SystemDescription = field(metadata=FLATTENED)
    output: OutputText | None
    later_repeats: list[OutputText]
    scores: list[ItemScore]


@dataclass(frozen=True)
class TracedItem:
    item_id: str
    request_id: str | None
    subset: str
    stratum: str
    weight: float | None
    input: str | list[dict[str, Any]]


@dataclass(frozen=True)
class LogLine:
    file: str
    line: int


@dataclass(frozen=True, kw_only=True)
class ScoreLineage:
    kind: str = "score"
    systems: list[SystemOnItem]
    item: TracedItem
    task_sets: list[str]
    log: LogLine | None


@dataclass(frozen=True, kw_only=True)
class SystemDifference:
    kind: str = "difference"
    systems: list[SystemDescription]
    differs: list[str]


Lineage = DecisionLineage | SystemLineage | ScoreLineage | SystemDifference
