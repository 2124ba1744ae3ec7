"""What a label was given for. A row is tied to the wording and the system that stood when it was first read.

Editing, renaming, copying or merging its file does not untie it. A row of an exported sheet is tied by the sheet.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evalpipe.config.rules import Dimension
from evalpipe.identity import digest
from evalpipe.labels.label_table import TableLabel, plain

_TELLING = 10
"""How many labels must recur, with none differing, for a file to be taken for a copy."""


@dataclass(frozen=True, slots=True)
class Bound:
    written: TableLabel
    item_id: str | None
    """None for a logged request that is not an open item."""
    system_id: str
    wording: str


def wording_of(name: str, dimension: Dimension) -> str:
    """The digest of all that a rater reads about a dimension."""
    return digest(name, dimension.question, list(dimension.anchors.items()))


class Precedents:
    """How the rows of one file were tied before, in that file or in one that it is a copy of."""

    def __init__(self, file: str, labels: Sequence[TableLabel], history: Mapping[str, Sequence[Bound]]) -> None:
        """`history` has all that each file ever held, oldest first."""
        own = history.get(file, [])
        seen = {_cell(one.written) for one in own}
        fresh = {_said(label): plain(label.label) for label in labels if _cell(label) not in seen}
        copied = [one for earlier in history.values() if _repeats(fresh, earlier) for one in earlier]
        # Neither key holds the rater, so that mending a rater's name changes nothing.
        self._outputs = {_output(one.written): one for one in [*copied, *own]}
        self._wordings = {_cell(one.written): one.wording for one in [*copied, *own]}

    def output(self, label: TableLabel) -> tuple[str | None, str] | None:
        """The item and the system."""
        found = self._outputs.get(_output(label))
        return None if found is None else (found.item_id, found.system_id)

    def wording(self, label: TableLabel) -> str | None:
        return self._wordings.get(_cell(label))


def replaces(labels: Collection[Bound], earlier: Collection[Bound]) -> bool:
    """Whether a file labels all that an earlier one did, as it does when it is that file under a new name."""

    def subjects(bound: Collection[Bound]) -> set[tuple[object, ...]]:
        return {(_said(one.written), one.system_id, one.wording) for one in bound}

    return bool(earlier) and subjects(earlier) <= subjects(labels)


def _repeats(fresh: Mapping[tuple[str | None, ...], str], earlier: Sequence[Bound]) -> bool:
    before = {_said(one.written): plain(one.written.label) for one in earlier}
    same = [fresh[key] == before[key] for key in fresh.keys() & before.keys()]
    return all(same) and len(same) >= max(min(_TELLING, len(fresh), len(before)), 1)


def _output(label: TableLabel) -> tuple[str, ...]:
    return label.id, label.system, label.round


def _cell(label: TableLabel) -> tuple[str, ...]:
    return *_output(label), label.dimension


def _said(label: TableLabel) -> tuple[str | None, ...]:
    return *_cell(label), label.rater
