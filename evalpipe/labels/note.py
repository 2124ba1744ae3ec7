"""A person's note on an output. It is never a label: no agreement, qualification or score reads it."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

Mark = Literal["good", "bad"]

LONGEST_NOTE = 2000
ENOUGH_NOTES = 20
"""With this many notes on faults, a failure that makes up a seventh of them is in one 95% of the time."""


@dataclass(frozen=True, slots=True)
class Note:
    item_id: str
    system: str
    system_id: str
    rater: str
    sheet: str | None
    dimension: str | None
    """The question that it was left on, or None for the output as a whole."""
    mark: Mark | None
    note: str

    @property
    def output(self) -> tuple[str, str]:
        return self.item_id, self.system_id

    @property
    def may_name_a_fault(self) -> bool:
        return bool(self.note) and self.mark != "good"


def notes_needed(notes: Iterable[Note]) -> int:
    """Count the further outputs that need a note on what is wrong, before a draft of a rubric has enough to go on."""
    return max(ENOUGH_NOTES - len({note.output for note in notes if note.may_name_a_fault}), 0)
