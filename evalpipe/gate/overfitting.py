"""Measures the gap between a system's open and sealed scores. A team can tune to the first and not the second."""

import math
from collections.abc import Iterator, Mapping, Sequence

from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.result import Gap
from evalpipe.gate.scoring import score_cells
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item


def gaps(items: Sequence[Item], pairs: Mapping[str, Pairs]) -> Iterator[Gap]:
    for name, both in pairs.items():
        cells = [
            _overall(items, Scores(values, both.judged), subset)
            for values in (both.candidate, both.baseline)
            for subset in ("rotating", "sealed")
        ]
        scores = [cell.score for cell in cells if cell and cell.score is not None]
        spans = [cell.interval for cell in cells if cell and cell.interval]
        if len(scores) == len(spans) == len(cells):
            (opened, sealed, *before), ((open_low, open_high), (sealed_low, sealed_high), *_) = scores, spans
            gap = opened - sealed
            # Newcombe's square-and-add, which keeps each interval's asymmetry.
            low = gap - math.hypot(opened - open_low, sealed_high - sealed)
            high = gap + math.hypot(open_high - opened, sealed - sealed_low)
            yield Gap(name, opened, sealed, gap, (low, high), before[0] - before[1])


def _overall(items: Sequence[Item], scores: Scores, subset: str) -> ScoreCell | None:
    places = [place for place, item in enumerate(items) if item.subset == subset]
    if not places:
        return None
    in_subset = Scores(scores.values[places], scores.applicable[places])
    return score_cells([items[place] for place in places], {}, {"": in_subset})[0]
