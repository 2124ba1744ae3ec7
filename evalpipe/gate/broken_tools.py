"""Finds a tool whose logged steps have fallen together. A rare one has too few for any cell to show that.

Such steps are tried again, as any guarded item is, which rules out a system's own noise. A change may also break a few
steps and mend as many, anywhere. So the tool blocks only if it stands out from the other steps too.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from evalpipe.conversations.steps import tools_called
from evalpipe.gate.groups import sessions_of
from evalpipe.stats.fisher import chance_of_more_failures
from evalpipe.stats.segments import Flags, Integers
from evalpipe.tasksets.item import Item

_STANDS_OUT = 0.01


@dataclass(frozen=True, slots=True)
class BrokenTool:
    name: str
    fallen: Integers
    """The places of its steps that fell."""
    stands_out: bool


def broken_tools(
    items: Sequence[Item], could_fall: Flags, fell: Flags, rose: Flags, tolerated: float
) -> Iterator[BrokenTool]:
    """Yield each tool of which no step rose and at least half fell, if it stands out or if all fell in two sessions.

    A tool's steps are those whose reference calls it. `could_fall` flags the pairs that the baseline did not fail.
    """
    steps = defaultdict[str, list[int]](list)
    for place in np.flatnonzero(could_fall | rose).tolist():
        for name in tools_called(items[place].reference):
            steps[name].append(place)
    sessions = sessions_of(items)
    sizes = {name: len(set(sessions[places])) for name, places in steps.items()}
    for name, places in steps.items():
        fallen = np.array(places)[fell[places]]
        if rose[places].any() or 2 * len(fallen) < len(places) or len(fallen) <= tolerated * len(places):
            continue
        hit, others = len(set(sessions[fallen])), int(could_fall.sum()) - len(places)
        chance = chance_of_more_failures(hit, int(fell.sum()) - len(fallen), sizes[name], others)
        # Any tool that is as rare, or rarer, could have fallen as easily.
        stands_out = chance * sum(size <= sizes[name] for size in sizes.values()) <= _STANDS_OUT
        if stands_out or (hit > 1 and len(fallen) == len(places)):
            yield BrokenTool(name, fallen, stands_out)
