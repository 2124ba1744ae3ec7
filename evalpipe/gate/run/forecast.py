"""Foresees a gate's rounds from what the store holds. `--dry-run` and `power` both come from here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.calls.spending import CostEstimate, ForeseenCalls, GateEstimate
from evalpipe.calls.usage import Estimate
from evalpipe.gate.bets import Column
from evalpipe.gate.decision import Role
from evalpipe.gate.queues import Queues
from evalpipe.gate.rehearsal import Rehearsal, Run
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.noise import StoredNoise
from evalpipe.gate.run.pricing import Demand, RoundPrices
from evalpipe.gate.run.reserve import Reserve
from evalpipe.gate.run.rounds import Rounds
from evalpipe.judging.run.panel import Panel
from evalpipe.stats.segments import Flags
from evalpipe.tasksets.item import Item


@dataclass(frozen=True)
class _ForeseenReserve(Reserve):
    """The reserve as it will be by the time of the rounds."""

    stand_ins: Sequence[Item] = ()

    @cached_property
    def queues(self) -> Queues:
        sealed, further = ([item for item in self.stand_ins if item.subset == name] for name in ("sealed", "reserve"))
        return self.queues_with(sealed, further)

    @cached_property
    def unqualified(self) -> dict[str, str]:
        """The gate will qualify its judge where the labels suffice, and the judge may pass."""
        undecided = {name for _, names in self.panel.undecided() for name in names}
        return {name: why for name, why in self.panel.unqualified().items() if name not in undecided}


@dataclass(frozen=True)
class Forecast:
    request: GateRequest
    panel: Panel
    noise: StoredNoise
    further_reserve: Sequence[Item] = ()
    """Stand-ins for the requests that a rotation would add to the reserve."""

    @classmethod
    def of(cls, request: GateRequest, panel: Panel) -> "Forecast":
        trials = [request.baseline, request.candidate]
        return cls(request, panel, StoredNoise.of(trials, panel.first, len(request.other_repeats["baseline"])))

    @cached_property
    def rehearsal(self) -> Rehearsal:
        request, queues, policy = self.request, self._reserve.queues, self.request.workspace.config.gate
        places = queues.places_of(self._rounds.request.candidate.task_set.items)
        is_sealed, columns = np.array([item.subset == "sealed" for item in queues.items]), {}
        for role, by_dimension in self._rounds.judged().pairs.items():
            for dimension, pairs in by_dimension.items():
                column = columns[_name(role, dimension)] = Column(pairs, places, queues)
                column.asked |= is_sealed & column.applies
        noises = {name: self.noise.by_dimension[dimension] for name, (_, dimension) in self._columns.items()}
        unqualified = [name for name, (_, dimension) in self._columns.items() if dimension in self.unqualified]
        slices = request.candidate.task_set.slices
        return Rehearsal(queues, slices, columns, noises, policy, unqualified, request.proof_share)

    @cached_property
    def runs(self) -> list[Run]:
        return self.rehearsal.runs()

    @property
    def unqualified(self) -> Mapping[str, str]:
        """The dimensions that will decide nothing, and so get no pairs from the reserve."""
        return self._reserve.unqualified if self.request.workspace.config.gate.require_qualified_judge else {}

    @property
    def for_more_pairs(self) -> str:
        return self._reserve.for_more_pairs

    @property
    def reserve_can_be_used(self) -> bool:
        """Whether every system and judge can be asked about all of it."""
        columns = self.rehearsal.columns
        return all(column.available.all() for name, column in columns.items() if name not in self.rehearsal.unqualified)

    def cost(self, beforehand: Mapping[str, Estimate]) -> GateEstimate:
        """`beforehand` has the calls that are made before the rounds, by role."""
        gates = [[self.runs[0].sure], [run.asked for run in self.runs], [self.rehearsal.most()]]
        demands = [self._demand(asked) for asked in gates]
        prices = RoundPrices(self._rounds.request, self.panel, self._reserve, demands[1])
        sure, likely, largest = (
            {role: estimate + beforehand[role] for role, estimate in prices.of(demand).items()} for demand in demands
        )
        pairs = [round(np.mean([sum(map(np.sum, asked.values())) for asked in each])) for each in gates[1:]]
        return GateEstimate.with_rounds(
            replace(CostEstimate.of(sure), guessed=CostEstimate.of(largest).guessed),
            ForeseenCalls.of(likely, pairs[0]),
            ForeseenCalls.of(largest, pairs[1]),
            staged=self.request.staged,
        )

    def _demand(self, gates: Sequence[Mapping[str, Flags]]) -> Demand:
        return Demand.of([{self._columns[name]: flags for name, flags in asked.items()} for asked in gates])

    @cached_property
    def _columns(self) -> dict[str, tuple[Role, str]]:
        roles, dimensions = self.request.others, self.noise.by_dimension
        return {_name(role, dimension): (role, dimension) for role in roles for dimension in dimensions}

    @cached_property
    def _reserve(self) -> Reserve:
        # The search for contamination takes long, and leaves out too few items to change a forecast.
        request = replace(self.request, known_contamination=[])
        return _ForeseenReserve(request, self.panel, [*self._sealed_stand_ins(), *self.further_reserve])

    @cached_property
    def _rounds(self) -> Rounds:
        return Rounds(self._reserve.request, self.panel, self._reserve)

    def _sealed_stand_ins(self) -> list[Item]:
        """A release's sealed items count towards its proof. Open ones stand in, so that the seal stays shut."""
        task_set = self.request.candidate.task_set
        lightest = {item.stratum: item for item in sorted(task_set.items, key=lambda item: -(item.release_weight or 0))}
        return [
            replace(lightest[row.stratum], item_id=f"sealed {row.stratum} {number}", subset="sealed")
            for row in task_set.strata
            if self.request.tag and not task_set.unsealed and row.stratum in lightest
            for number in range(row.sealed_items)
        ]


def _name(role: Role, dimension: str) -> str:
    return dimension if role == "baseline" else f"{dimension}, against the {role}"
