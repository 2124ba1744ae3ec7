"""A call that the log does not hold gets a made-up answer, so what follows it is not what users would have seen."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from evalpipe.errors import either
from evalpipe.gate.decision import Reason
from evalpipe.gate.evidence import Pairs
from evalpipe.stats.sign_test import chance_of_lead
from evalpipe.tasksets.output import Output
from evalpipe.wording import counted

_LEVEL = 0.01
_MOST_SHARE = 0.5
_WAY_OUT = "Test each step with logs.turns: all, which needs no results, or use logs that hold these calls."


def without_net_gain(pairs: Pairs, unlogged: NDArray[np.bool_]) -> Pairs:
    """Shrink the gains of the pairs with such a call until they no longer outweigh the losses among those pairs.

    Taking every gain away would make a system that only differs by chance look worse.

    >>> pairs = Pairs.of([0, 0, 1, 0], [1, 1, 0, 1])
    >>> without_net_gain(pairs, np.array([True, True, True, False])).changes.tolist()
    [0.5, 0.5, -1.0, 1.0]
    """
    changes = np.where(unlogged, pairs.changes, 0)
    if changes.sum() <= 0:
        return pairs
    gains = changes.clip(min=0)
    return replace(pairs, candidate=pairs.candidate - gains * (changes.sum() / gains.sum()))


def doubts(candidate: Mapping[str, Output], baseline: Mapping[str, Output]) -> Iterator[Reason]:
    """Yield a doubt if the candidate makes such calls on most items, or on clearly more than the baseline does."""
    new, old = ({key for key, output in side.items() if output.unlogged_calls} for side in (candidate, baseline))
    new_only, old_only = (new - old) & baseline.keys(), (old - new) & candidate.keys()
    if len(new) > _MOST_SHARE * len(candidate) or chance_of_lead(len(new_only), len(old_only)) < _LEVEL:
        message = (
            f"The candidate made calls that the log does not hold on {len(new):,} of "
            f"{counted(len(candidate), 'item')}, and the baseline on {len(old):,}, so how those turns would "
            f"have ended is unknown. {_WAY_OUT}"
        )
        yield Reason("missing", None, None, message)


def notes(name: str, outputs: Collection[Output | None]) -> Iterator[str]:
    by_output = [output.unlogged_calls for output in outputs if output and output.unlogged_calls]
    if tools := Counter(tool for called in by_output for tool in called):
        most = either([f"{tool[:60]} ({count:,})" for tool, count in tools.most_common(3)], last="and")
        yield (
            f"{name} made {counted(tools.total(), 'tool call')} that the log does not hold, in "
            f"{counted(len(by_output), 'output')}{', most often' if len(tools) > 3 else ''}: {most}."
        )
