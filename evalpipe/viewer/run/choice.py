"""Quality against cost or latency, from the figures that `choose` ranks by. Only `choose` itself names a winner."""

import shlex
from contextlib import suppress
from dataclasses import dataclass

from evalpipe.errors import EvalpipeError
from evalpipe.gate.choice import COST, LATENCY, Measured, if_known
from evalpipe.gate.decision import ScoreCell
from evalpipe.gate.run.choosing import measured_each
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import resolve_system, stored_system
from evalpipe.viewer.address import Address
from evalpipe.viewer.plots import frontier
from evalpipe.viewer.run import history
from evalpipe.viewer.run.reading import Attempt, Reading, distinct, require_known


@dataclass(frozen=True)
class Option:
    attempt: Attempt
    measured: Measured
    amount: float | None
    """Its cost or its latency, whichever the view is by."""
    cell: ScoreCell | None

    @property
    def is_whole(self) -> bool:
        """Whether enough of the items are scored for `choose` to rank it."""
        return bool(self.cell and if_known(self.cell.score, self.cell.items, self.cell.total) is not None)


@dataclass(frozen=True)
class Options:
    by: str
    dimension: str
    options: list[Option]
    """The cheapest or fastest comes first, and an unknown one last."""
    frontier: list[Option]
    command: str | None


def options(reading: Reading, address: Address) -> Options:
    require_known("dimension", address.dimension, reading.dimensions)
    of_one_name = address.system or len(reading.names) == 1
    listed = distinct(reading.attempts_of(address.system)) if of_one_name else reading.candidates
    dimension, scores = address.dimension or next(iter(reading.dimensions), ""), history.overall(reading, listed)
    figures = measured_each([_trial(reading, attempt) for attempt in listed])
    has_costs = any(own.cost_per_task_usd is not None for own in figures)
    by = address.by or (COST if has_costs else LATENCY)
    every = [
        Option(attempt, own, own.cost_per_task_usd if by == COST else own.p95_latency_ms, cells.get(dimension))
        for attempt, own, cells in zip(listed, figures, scores.values(), strict=True)
    ]
    every.sort(key=lambda option: (option.amount is None, option.amount or 0))
    ranked = [option for option in every if option.amount is not None and option.is_whole]
    best = frontier([(option.amount or 0, (option.cell and option.cell.score) or 0) for option in ranked])
    baseline, *others = (attempt.name for attempt in listed)
    names = [name for name in others if name in reading.workspace.config.systems]
    arguments = ["evalpipe", "choose", *names, "--baseline", baseline, "--by", by]
    command = shlex.join(arguments) if names and not of_one_name else None
    return Options(by, dimension, every, [ranked[place] for place in best], command)


def _trial(reading: Reading, attempt: Attempt) -> Trial:
    """Today's price and repeats apply to an attempt only if its name still stands for it."""
    config, is_current = reading.workspace.config.systems.get(attempt.name), False
    if config and (config.price or config.repeats > 1):
        with suppress(EvalpipeError):
            is_current = resolve_system(reading.workspace, attempt.name).system_id == attempt.system_id
    return Trial(reading.task_set, stored_system(attempt.row), callable=is_current)
