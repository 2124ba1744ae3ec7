"""The results of the commands `agreement` and `qualify`."""

from dataclasses import dataclass, field

from evalpipe.judging.judge import JudgeDescription
from evalpipe.judging.lint import Advice
from evalpipe.judging.next_step import NextStep
from evalpipe.judging.qualification import Qualification
from evalpipe.labels.agreement import Agreement
from evalpipe.results import FLATTENED, OMITTED_IF_NONE


@dataclass(frozen=True)
class WordingAgreement:
    """How far the raters agreed under one wording of a dimension."""

    wording: str
    question: str
    current: bool
    items: int
    kappa: float | None
    interval: tuple[float, float] | None
    agreed: bool


@dataclass(frozen=True)
class DimensionAgreement:
    people: Agreement = field(metadata=FLATTENED)
    wordings: list[WordingAgreement] | None = field(default=None, metadata=OMITTED_IF_NONE)
    """The oldest comes first. Files outside a project have no wordings."""
    labels_needed: int = 0
    """The fewest further labels with which a judge could be qualified."""


@dataclass(frozen=True)
class AgreementResult:
    dimensions: dict[str, DimensionAgreement]
    min_kappa: float
    lint: list[Advice]
    notes: list[str]
    in_project: bool


@dataclass(frozen=True)
class DimensionQualification:
    agreement: DimensionAgreement = field(metadata=FLATTENED)
    judge: Qualification = field(metadata=FLATTENED)
    notes: list[str]


@dataclass(frozen=True, kw_only=True)
class QualifyResult:
    judge: JudgeDescription
    qualified: bool
    same_family: list[str]
    """The systems that are of the judge's own model family."""
    dimensions: dict[str, DimensionQualification]
    min_kappa: float
    lint: list[Advice]
    notes: list[str]
    in_project: bool = True
    outputs: int = 0
    """No system is run to qualify a judge."""
    judgments: int
    next: NextStep
