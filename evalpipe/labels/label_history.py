"""Tells an older copy of a label file from an edit of it. A file cannot take back a label that it has never seen."""

from collections.abc import Mapping, Sequence

from evalpipe.errors import EvalpipeError
from evalpipe.labels.bindings import BoundLabel
from evalpipe.wording import counted

_Version = Mapping[tuple[str | None, ...], str]
"""A file's labels, by output, dimension and rater."""


def is_older_copy(file: str, labels: Sequence[BoundLabel], readings: Sequence[Sequence[BoundLabel]]) -> bool:
    """Return whether the file lacks labels that were given after the reading that it is most like.

    `readings` are the file's earlier ones, oldest first. Raises if the file also has labels that were never read, since
    either copy would then lose the other's work.
    """
    if not readings:
        return False
    current, versions = _version(labels), [_version(reading) for reading in readings]
    # Of readings that are equally near, the newest is taken, so that an edit of it is never mistaken for a copy.
    origin = min(reversed(range(len(versions))), key=lambda at: _distance(current, versions[at]))
    seen = [version.items() for version in versions[: origin + 1]] if current else []
    lost = (versions[-1].items() - current.items()).difference(*seen)
    if lost and set(current.items()).difference(*(version.items() for version in versions)):
        raise EvalpipeError(
            f"{file} was edited from an older copy: it lacks {counted(len(lost), 'label')} that the store has read "
            f"since. Merge it with the newer copy, or move its new rows to a file of their own. To drop the newer "
            f"labels, run `evalpipe labels revert {file}`."
        )
    return bool(lost)


def _version(labels: Sequence[BoundLabel]) -> _Version:
    rows = (label.written for label in labels)
    return {(row.id, row.system, row.round, row.dimension, row.person): row.label for row in rows}


def _distance(first: _Version, second: _Version) -> int:
    return len({key for key, _ in first.items() ^ second.items()})
