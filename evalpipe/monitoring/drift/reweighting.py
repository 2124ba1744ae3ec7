"""A system's overall scores, with each stratum weighed by its share of today's traffic."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.scoring import score_cells
from evalpipe.stats.scores import Scores
from evalpipe.tasksets.item import Item


@dataclass(frozen=True, slots=True)
class Reweighted:
    dimension: str
    frozen: float | None
    today: float | None
    """None if it applies to no stratum that has traffic today."""
    interval: tuple[float, float] | None


def reweighted(
    items: Sequence[Item], scores: Mapping[str, Scores], then: Mapping[str, float], now: Mapping[str, float]
) -> list[Reweighted]:
    """`then` and `now` are shares of traffic by stratum. Within one, the items keep their proportions."""
    weights = {
        place: item.weight * now[item.stratum] / then[item.stratum]
        for place, item in enumerate(items)
        if item.weight and now[item.stratum]
    }
    kept = {name: Scores(own.values[[*weights]], own.applicable[[*weights]]) for name, own in scores.items() if weights}
    today = _overall([replace(items[place], weight=weight) for place, weight in weights.items()], kept)
    return [
        Reweighted(name, cell.score, *((today[name].score, today[name].interval) if today else (None, None)))
        for name, cell in _overall(items, scores).items()
    ]


def _overall(items: Sequence[Item], scores: Mapping[str, Scores]) -> dict[str, ScoreCell]:
    return {cell.dimension: cell for cell in score_cells(items, {}, scores) if cell.scope == "overall"}
