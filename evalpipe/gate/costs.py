"""Converts cells of right and wrong predictions into the units of the user's costs."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TypeVar

from evalpipe.gate.comparison import tidy
from evalpipe.gate.decision import Cell, PowerCell
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.wording import PER_REQUESTS

Staked = TypeVar("Staked", Cell, PowerCell)


def with_stakes(cells: Sequence[Staked], groups: Groups, pairs: Mapping[str, Pairs]) -> list[Staked]:
    """Give each cell its stake. The cells must be ordered by dimension and then by group."""
    stakes = groups.mean_stakes(groups.table(column.applicable for column in pairs.values())).T.ravel() * PER_REQUESTS
    return [replace(cell, stake=tidy(stake)) for cell, stake in zip(cells, stakes, strict=True)]


def power_in_costs(cell: PowerCell) -> PowerCell:
    stake = cell.stake or 0
    return replace(cell, detectable=cell.detectable and tidy(stake * cell.detectable), delta=tidy(stake * cell.delta))


def in_costs(cell: Cell) -> Cell:
    """Express a cell that has a stake as its cost per 1,000 requests, in which a rise is the regression."""
    stake = cell.stake
    if stake is None:
        return cell

    def scaled(share: float | None, start: float = 0, sign: int = 1) -> float | None:
        return None if share is None else tidy(stake * (start + sign * share))

    return replace(
        cell,
        baseline=scaled(cell.baseline, 1, -1),
        candidate=scaled(cell.candidate, 1, -1),
        change=scaled(cell.change, 0, -1),
        interval=cell.interval and (tidy(-stake * cell.interval[1]), tidy(-stake * cell.interval[0])),
        detectable=scaled(cell.detectable),
        delta=scaled(cell.delta),
    )
