"""Foresees a gate by running its own rule, round by round, on generated scores of a candidate that is no worse.

The pairs that are already judged keep their scores. The same evidence always gives the same forecast.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalpipe.config.rules import Policy
from evalpipe.gate.bets import Bets, Column
from evalpipe.gate.cells import Cells
from evalpipe.gate.evidence import Ahead, Evidence, Pairs
from evalpipe.gate.noise import Noise
from evalpipe.gate.queues import Queues
from evalpipe.stats.segments import Flags, Floats, Integers

_FEWEST_RUNS, _MOST_RUNS = 8, 40
# The runs end sooner once their rounds have read this many pairs in all, so that a large gate is foreseen quickly too.
_MOST_READ = 400_000
_READ_PER_CELL = 40


@dataclass(frozen=True, slots=True)
class Run:
    """One rehearsed gate. Its flags are by column, and aligned with the queues' items."""

    sure: dict[str, Flags]
    """The pairs that it asked for before it read a generated score."""
    asked: dict[str, Flags]
    cells: Cells


@dataclass(frozen=True)
class Rehearsal:
    """A column is one dimension in one comparison."""

    queues: Queues
    slices: Mapping[str, Sequence[str]]
    columns: Mapping[str, Column]
    noises: Mapping[str, Noise]
    policy: Policy
    unqualified: Collection[str] = ()
    proof_share: float = 1.0

    def runs(self) -> list[Run]:
        generator, runs, read = np.random.default_rng(0), list[Run](), 0
        while len(runs) < _FEWEST_RUNS or (len(runs) < _MOST_RUNS and read < _MOST_READ):
            changes = {
                name: np.where(column.judged, column.changes, self.noises[name].draw(self.queues.items, generator))
                for name, column in self.columns.items()
            }
            run, effort = self._run(changes)
            runs.append(run)
            read += effort
        return runs

    def most(self) -> dict[str, Flags]:
        """Flag every pair that some gate may ask for, whatever the scores."""
        most = {}
        for name, column in self.columns.items():
            flags = self.queues.is_core | column.asked
            for (scope, _), queue in self.queues.by_cell.items():
                bets = Bets.on(column, queue, self.policy.tolerance(overall=scope == "overall"), self.proof_share)
                flags[bets.queue.order[: bets.length]] = True
            for places in self.queues.of_small_groups.values():
                flags[places] = True
            most[name] = flags & column.applies & column.available
        return most

    def _run(self, changes: Mapping[str, Floats]) -> tuple[Run, int]:
        """Return the run, and how many pairs its rounds have read."""
        asked = sure = {name: column.asked for name, column in self.columns.items()}
        read = 0
        while True:
            cells = self._cells(changes, asked)
            read += len(asked) * (len(cells.evidence.items) + _READ_PER_CELL * len(self.queues.by_cell))
            if not (due := cells.next_round()):
                return Run(sure, asked, cells), read
            is_sure = not any((flags & ~self.columns[name].judged).any() for name, flags in asked.items())
            asked = {name: flags.copy() for name, flags in asked.items()}
            for name, item_ids in due.items():
                asked[name][self.queues.places_of_ids(item_ids)] = True
            sure = asked if is_sure else sure

    def _cells(self, changes: Mapping[str, Floats], asked: Mapping[str, Flags]) -> Cells:
        reached = np.flatnonzero(self.queues.is_core | np.any(list(asked.values()), axis=0))
        items = [self.queues.items[place] for place in reached.tolist()]
        pairs = {name: self._pairs(name, changes[name], asked[name], reached) for name in asked}
        evidence = Evidence(
            items, self.slices, pairs, [], [None] * len(items), self.queues, proof_share=self.proof_share, release=True
        )
        return Cells(evidence, pairs, self.policy, self.unqualified)

    def _pairs(self, name: str, changes: Floats, asked: Flags, reached: Integers) -> Pairs:
        column = self.columns[name]
        baseline, candidate = (np.ma.MaskedArray(np.maximum(sign * changes[reached], 0)) for sign in (-1, 1))
        ahead = Ahead(column.applies, column.available)
        pairs = Pairs(baseline, candidate, column.applies[reached], ~asked[reached], ahead, step=self.noises[name].step)
        return replace(pairs, drop_shown=column.drop_shown, identical=column.identical[reached])
