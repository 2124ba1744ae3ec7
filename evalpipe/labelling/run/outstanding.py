"""Counts what people have still to give, for the command that serves the labelling page."""

from dataclasses import dataclass, field

from evalpipe.labelling.run import label_sheets
from evalpipe.labelling.run.label_sheets import SheetRequest
from evalpipe.labels.note import notes_needed
from evalpipe.labels.run import label_files, notes
from evalpipe.results import FLATTENED, OMITTED_IF_NONE
from evalpipe.store.workspace import Workspace


@dataclass(frozen=True)
class Outstanding:
    purpose: str
    labels_needed: dict[str, int] = field(default_factory=dict)
    notes_needed: int | None = field(default=None, metadata=OMITTED_IF_NONE)


@dataclass(frozen=True)
class Served:
    links: dict[str, str]
    """Each rater's link to the page."""
    outstanding: Outstanding = field(metadata=FLATTENED)


@label_files.settling()
def outstanding(workspace: Workspace, request: SheetRequest) -> Outstanding:
    if request.notes:
        return Outstanding(request.purpose, notes_needed=notes_needed(notes.load(workspace)))
    return Outstanding(request.purpose, label_sheets.still_needed(workspace))
