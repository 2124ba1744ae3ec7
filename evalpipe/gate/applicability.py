"""A candidate cannot slip out from under a dimension by returning a context that its `when` leaves out."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from evalpipe.gate import reasons
from evalpipe.gate.comparison import MIN_GROUP_PAIRS
from evalpipe.gate.decision import Reason
from evalpipe.gate.groups import Groups

Applicable = Mapping[str, Sequence[bool]]
"""By dimension, aligned with the items."""


def escaped(groups: Groups, baseline: Applicable, candidate: Applicable) -> Iterator[Reason]:
    """Where a dimension has lost most of its items, and enough to gate. A retriever that just differs gains some."""
    for dimension in baseline:
        flags = groups.table(np.array(own[dimension], dtype=np.int64) for own in (baseline, candidate))
        before, after = groups.cells.sum(flags[groups.cells.items]).T
        lost = (before - after >= MIN_GROUP_PAIRS) & (after < before / 2)
        if lost.any():
            row = int(np.argmax(lost * (1 - after / np.maximum(before, 1))))
            yield reasons.no_longer_applies(dimension, groups.groups[row], int(before[row]), int(after[row]))
