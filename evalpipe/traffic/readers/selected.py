"""Every kind of file is turned into selects, each over one batch of its rows."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evalpipe.traffic.fields import KeyPath

Only = Mapping[str, Collection[int]] | None
"""The lines that are wanted of each file, or None for all."""


@dataclass(frozen=True)
class Columns:
    file: str
    names: Sequence[str]
    lacking: Collection[KeyPath]
    """The expected columns that it does not have."""


@dataclass(frozen=True)
class Selected:
    sql: str
    """The select gives `_file`, `_line`, `_fault`, and the columns that `boxed` and `content` read."""
    boxed: Mapping[str, str]
    """SQL for each field over the select, in a one-element list that is NULL where it cannot be computed."""
    content: str
    """SQL for the whole row as text."""
    columns: Columns
    other_files: int = 0
    """How many files it opens besides the one that `columns` names."""
