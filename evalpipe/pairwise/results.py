"""The result of the command `compare`."""

from dataclasses import dataclass, field

from evalpipe.pairwise.bias import JudgeBehaviour
from evalpipe.pairwise.win_rates import WinCell
from evalpipe.results import OMITTED_IF_NONE
from evalpipe.systems.system import SystemDescription


@dataclass(frozen=True)
class NamedSystem:
    """A system in a table of verdicts, of which only the name is known."""

    name: str


@dataclass(frozen=True)
class ComparingJudge:
    name: str
    version: str | None
    """A table of verdicts outside a project has no version."""


@dataclass(frozen=True)
class DimensionWinner:
    winner: str | None
    why: str
    judge: JudgeBehaviour | None
    """It is None where each output was labelled alone."""


@dataclass(frozen=True, kw_only=True)
class CompareResult:
    a: SystemDescription | NamedSystem
    b: SystemDescription | NamedSystem
    task_set: str | None
    judge: ComparingJudge
    items: int
    outputs: int | None = field(default=None, metadata=OMITTED_IF_NONE)
    judgments: int | None = field(default=None, metadata=OMITTED_IF_NONE)
    dimensions: dict[str, DimensionWinner]
    cells: list[WinCell]
    notes: list[str]
