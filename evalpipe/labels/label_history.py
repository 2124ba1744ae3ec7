"""Tells an older or partial copy of a label file from an edit of it. A file takes back no label by leaving it out."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

from evalpipe.errors import EvalpipeError
from evalpipe.labels.label_table import TableLabel
from evalpipe.wording import counted

_Version = Mapping[tuple[str | None, ...], str]
"""A file's labels, by output, dimension and rater."""


def is_older_copy(
    file: str, written: Sequence[TableLabel], labels: Sequence[TableLabel], readings: Sequence[Sequence[TableLabel]]
) -> bool:
    """Return whether the file omits labels that count, or undoes corrections made after the reading it is most like.

    `written` is what the file says, an n/a included, and `labels` are those of them that are labels. `readings` are the
    file's earlier ones, oldest first. Raises if the file also has labels that were never read, since either copy would
    then lose the other's work.
    """
    if not readings:
        return False
    current, versions = _version(labels), [_version(reading) for reading in readings]
    # Of readings that are equally near, the newest is taken, so that an edit of it is never mistaken for a copy.
    origin = min(reversed(range(len(versions))), key=lambda at: _distance(current, versions[at]))
    seen = [version.items() for version in versions[: origin + 1]]
    undone = (versions[-1].items() - current.items()).difference(*seen)
    omitted = _label_counts(readings[-1]) - _label_counts(written)
    lost = max(len(undone), omitted.total())
    if lost and set(current.items()).difference(*(version.items() for version in versions)):
        raise EvalpipeError(
            f"{file} has new labels, but it lacks {counted(lost, 'label')} that the store has read from it. Merge it "
            f"with the copy that has them, or move its new rows to a file of their own. To withdraw what it lacks, "
            f"run `evalpipe labels revert {file}`."
        )
    return bool(lost)


def older_copy_note(file: str) -> str:
    return (
        f"{file} lacks labels that the store has read from it, and they still count. To withdraw them, run "
        f"`evalpipe labels revert {file}`."
    )


def _label_counts(labels: Iterable[TableLabel]) -> Counter[tuple[str, str]]:
    """Count labels by id and dimension alone, so that mending the name of a rater or a system omits nothing."""
    return Counter((label.id, label.dimension) for label in labels)


def _version(labels: Sequence[TableLabel]) -> _Version:
    return {(row.id, row.system, row.round, row.dimension, row.person): row.label for row in labels}


def _distance(first: _Version, second: _Version) -> int:
    return len({key for key, _ in first.items() ^ second.items()})
