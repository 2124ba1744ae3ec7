"""Records what a label was given for.

A row is bound to the wording and the system that were current when it was first read. Editing, renaming, copying or
merging its file does not change that. A row of an exported sheet is bound by the sheet.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass

from evalpipe.config.rules import Dimension
from evalpipe.identity import digest
from evalpipe.labels.label_table import TableLabel, plain

_FEWEST_FOR_COPY = 10
"""How many labels must recur, with none differing, for a file to be taken for a copy."""


@dataclass(frozen=True, slots=True)
class BoundLabel(TableLabel):
    """A row of the table `labels`, but for the reading that it belongs to."""

    item_id: str | None
    """It is None for a logged request that is not an open item."""
    system_id: str
    wording: str


def wording_of(name: str, dimension: Dimension) -> str:
    """Return the digest of all that a rater reads about a dimension."""
    return digest(name, dimension.question, list(dimension.anchors.items()))


class EarlierBindings:
    """How the rows of one file were bound before, in that file or in one that it is a copy of."""

    def __init__(self, file: str, labels: Sequence[TableLabel], history: Mapping[str, Sequence[BoundLabel]]) -> None:
        """`history` has every label that each file has ever held, oldest first."""
        in_this_file = history.get(file, [])
        seen = {_cell(bound) for bound in in_this_file}
        fresh = {_rating(label): plain(label.label) for label in labels if _cell(label) not in seen}
        copied = [bound for earlier in history.values() if _repeats(fresh, earlier) for bound in earlier]
        # Neither key holds the rater, so that mending a rater's name changes nothing.
        self._outputs = {_output(bound): bound for bound in [*copied, *in_this_file]}
        self._wordings = {_cell(bound): bound.wording for bound in [*copied, *in_this_file]}

    def output(self, label: TableLabel) -> tuple[str | None, str] | None:
        """Return the ids of the item and the system, if the row was bound before."""
        bound = self._outputs.get(_output(label))
        return None if bound is None else (bound.item_id, bound.system_id)

    def wording(self, label: TableLabel) -> str | None:
        return self._wordings.get(_cell(label))


def replaces(labels: Collection[BoundLabel], earlier: Collection[BoundLabel]) -> bool:
    """Return whether a file labels all that an earlier one did, as it does when that file was renamed."""

    def subjects(bound: Collection[BoundLabel]) -> set[tuple[object, ...]]:
        return {(_rating(label), label.system_id, label.wording) for label in bound}

    return bool(earlier) and subjects(earlier) <= subjects(labels)


def _repeats(fresh: Mapping[tuple[str | None, ...], str], earlier: Sequence[BoundLabel]) -> bool:
    before = {_rating(bound): plain(bound.label) for bound in earlier}
    same = [fresh[key] == before[key] for key in fresh.keys() & before.keys()]
    return all(same) and len(same) >= max(min(_FEWEST_FOR_COPY, len(fresh), len(before)), 1)


def _output(label: TableLabel) -> tuple[str, ...]:
    return label.id, label.system, label.round


def _cell(label: TableLabel) -> tuple[str, ...]:
    return *_output(label), label.dimension


def _rating(label: TableLabel) -> tuple[str | None, ...]:
    return *_cell(label), label.rater
