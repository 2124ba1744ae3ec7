"""Turns a model's failures into a draft. Every figure is counted here, from the notes, and none is the model's."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from evalpipe.config.rules import Dimension
from evalpipe.judging.lint import lint
from evalpipe.labelling.drafting.failure import Failure
from evalpipe.labels.note import Note

_MOST_EXAMPLES = 3
_LEAST_CAUGHT = 0.8
_MOST_FALSE_ALARMS = 0.1

Output = tuple[str, str]
"""An item's id and a system's id."""
FailedBy = Callable[[dict[str, Any]], Collection[Output]]
"""It gives the noted outputs that fail a dimension which is a check."""


@dataclass(frozen=True)
class Example:
    item_id: str
    system: str
    note: str


@dataclass(frozen=True)
class DraftedDimension:
    seen: int
    """The outputs with a note that the model assigned to this failure."""
    examples: list[Example]
    remarks: list[str]


@dataclass(frozen=True, kw_only=True)
class RubricDraft:
    drafted_by: str
    """The model. Nothing here is a person's label."""
    rubric: dict[str, dict[str, Any]]
    """As evalpipe.yaml would have it, the commonest failure first."""
    dimensions: dict[str, DraftedDimension]
    outputs_read: int
    """The outputs that somebody has marked or written a note on."""
    notes: int
    unassigned: list[Example]
    """The notes that fit no failure."""
    unread: int
    """The notes for which the model gave no usable answer. They are in no count."""
    notes_needed: int
    has_rubric: bool


def dimensions_of(
    failures: Sequence[Failure],
    assigned: Mapping[str, Collection[str]],
    notes: Sequence[Note],
    failed_by: FailedBy,
    taken: Collection[str],
) -> tuple[dict[str, dict[str, Any]], dict[str, DraftedDimension]]:
    """Return the rubric and what each dimension rests on. A failure that no note was assigned to is left out.

    `assigned` has the failures' names by a note's text, and `taken` the names that the project's rubric has already.
    """
    faults = [note for note in notes if note.may_name_a_fault]
    good = {note.output for note in notes if note.mark == "good"} - {note.output for note in faults}
    by_failure = {
        failure: {note.output: note for note in faults if failure.name in assigned.get(note.note, ())}
        for failure in failures
    }
    rubric: dict[str, dict[str, Any]] = {}
    drafted = {}
    for failure, seen in sorted(by_failure.items(), key=lambda pair: -len(pair[1])):
        if not seen:
            continue
        name = failure.name
        while name in taken or name in rubric:
            name += "_2"
        rubric[name], remarks = _dimension(name, failure, seen, good, failed_by)
        distinct = list({note.note: note for note in seen.values()}.values())
        drafted[name] = DraftedDimension(len(seen), list(map(example, distinct[:_MOST_EXAMPLES])), remarks)
    return rubric, drafted


def example(note: Note) -> Example:
    return Example(note.item_id, note.system, note.note)


def _dimension(
    name: str, failure: Failure, seen: Collection[Output], good: set[Output], failed_by: FailedBy
) -> tuple[dict[str, Any], list[str]]:
    """The model's check is taken only if it tells the outputs with this failure from those that were marked good."""
    if check := failure.checked:
        failed = set(failed_by(check))
        caught, false_alarms = len(failed.intersection(seen)), len(failed & good)
        if caught >= _LEAST_CAUGHT * len(seen) and false_alarms <= _MOST_FALSE_ALARMS * len(good):
            return check, [
                f"This check fails {caught:,} of them, and {false_alarms:,} of the {len(good):,} marked good."
            ]
    return failure.anchored, [advice.message for advice in lint({name: Dimension(**failure.anchored)})]
