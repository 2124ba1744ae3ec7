"""Reweights a system's overall scores by each stratum's share of today's traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.scoring import score_cells
from evalpipe.monitoring.results import ReweightedCell
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item


def reweighted(
    items: Sequence[Item], scores: Mapping[str, Scores], then: Mapping[str, float], now: Mapping[str, float]
) -> list[ReweightedCell]:
    """Reweight from the strata's shares `then` to those `now`. Within a stratum, the items keep their proportions."""
    weights = {
        place: item.weight * now[item.stratum] / then[item.stratum]
        for place, item in enumerate(items)
        if item.weight and now[item.stratum]
    }
    kept = {
        name: Scores(column.values[[*weights]], column.applicable[[*weights]])
        for name, column in scores.items()
        if weights
    }
    today = _overall([replace(items[place], weight=weight) for place, weight in weights.items()], kept)
    return [
        ReweightedCell(name, cell.score, *((today[name].score, today[name].interval) if today else (None, None)))
        for name, cell in _overall(items, scores).items()
    ]


def _overall(items: Sequence[Item], scores: Mapping[str, Scores]) -> dict[str, ScoreCell]:
    return {cell.dimension: cell for cell in score_cells(items, {}, scores) if cell.scope == "overall"}
