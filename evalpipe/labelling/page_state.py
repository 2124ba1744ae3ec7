"""What the labelling page is sent. Its script reads these fields by name."""

from dataclasses import dataclass, field

from evalpipe.results import FLATTENED


@dataclass(frozen=True)
class Question:
    question: str
    anchors: list[tuple[str, str]]


@dataclass(frozen=True)
class ShownOutput:
    id: str
    html: str
    """The case and the output, as `display.html` shows them."""
    asked: list[str]
    votes: dict[str, dict[str, int]]
    """How many raters gave each label, by dimension. Only an adjudicator is sent any."""
    in_file: dict[str, str]
    """The rater's own label in a file, by dimension, where the page has an answer too."""


@dataclass(frozen=True)
class GivenAnswer:
    answer: str
    """The answer's id, by which it is undone."""
    id: str
    dimension: str
    label: str | None
    final: bool
    contested: bool
    """Whether the rater's file has another label, and they have yet to choose between the two."""


@dataclass(frozen=True)
class GivenNote:
    id: str
    dimension: str | None
    mark: str | None
    note: str


@dataclass(frozen=True)
class JudgeVerdict:
    judge: str
    label: str
    reason: str | None


Verdicts = dict[str, dict[str, list[JudgeVerdict]]]
"""What each judge of the panel said, by the sheet's row and the dimension."""


@dataclass(frozen=True)
class Progress:
    answers: list[GivenAnswer]
    verdicts: Verdicts
    notes: list[GivenNote]


@dataclass(frozen=True)
class PageSheet:
    rater: str
    purpose: str
    sheet: str | None
    sheets: list[str]
    """The sheets that the rater can go back to, oldest first."""
    rubric: dict[str, Question]
    outputs: list[ShownOutput]
    progress: Progress = field(metadata=FLATTENED)
