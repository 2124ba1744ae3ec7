"""The result of `ingest`."""

from dataclasses import dataclass, field

from evalpipe.results import OMITTED_IF_EMPTY, OMITTED_IF_NONE


@dataclass(frozen=True)
class MirroredTotals:
    """What the logs of mirrored traffic hold. None of it was served, so none of it counts as traffic."""

    answers: int
    shed: int
    damaged: int


@dataclass(frozen=True)
class Ingested:
    requests: int
    """The number of requests in the store, the new ones included."""
    new: int = 0
    duplicates: int = 0
    rejected: int = 0
    revised: int = field(default=0, metadata=OMITTED_IF_EMPTY)
    """The number of stored requests that were changed by spans or joined columns that arrived later."""
    rejections: tuple[str, ...] = field(default=(), metadata=OMITTED_IF_EMPTY)
    """The first few rejected lines, each with its place and the reason."""
    notes: tuple[str, ...] = field(default=(), metadata=OMITTED_IF_EMPTY)
    mirrored: MirroredTotals | None = field(default=None, metadata=OMITTED_IF_NONE)
