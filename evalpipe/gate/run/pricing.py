"""Counts the calls that a gate's rounds would make, and prices them from a sample of the items."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np

from evalpipe.calls.usage import Estimate
from evalpipe.gate.decision import Role
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.reserve import Reserve
from evalpipe.judging.judge import Judge
from evalpipe.judging.run import scores
from evalpipe.judging.run.judgments import estimate_judging
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch
from evalpipe.stats.segments import Flags, Floats
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import FIRST_TRY, Trial
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run.task_sets import TaskSet, WithStandIns

_PRICED_ITEMS = 100
_ENOUGH_OUTPUTS = 30


@dataclass(frozen=True, slots=True)
class Demand:
    """The chance that a gate asks for each thing. The arrays are aligned with the queues' items."""

    outputs: Floats
    labels: dict[tuple[Role | None, str], Floats]
    """By the system's role and the dimension. The candidate's role is None, and every comparison needs its labels."""

    @classmethod
    def of(cls, gates: Sequence[Mapping[tuple[Role, str], Flags]]) -> Self:
        """Take the mean of some gates, each given as the pairs that it asks for."""

        def chance(columns: Sequence[tuple[Role, str]]) -> Floats:
            chances: Floats = np.mean([np.any([asked[key] for key in columns], axis=0) for asked in gates], axis=0)
            return chances

        columns = list(gates[0])
        labels: dict[tuple[Role | None, str], Floats] = {key: chance([key]) for key in columns}
        for _, name in columns:
            labels[None, name] = chance([key for key in columns if key[1] == name])
        return cls(chance(columns), labels)


@dataclass(frozen=True)
class _Sample(WithStandIns):
    """Copies of some items, for which nothing is stored."""

    originals: Sequence[Item] = field(default=(), kw_only=True)

    @cached_property
    def items(self) -> list[Item]:
        return [
            replace(item, item_id=f"sample-{number}", subset="reserve") for number, item in enumerate(self.originals)
        ]


@dataclass(frozen=True)
class RoundPrices:
    """Leaves out what is called before the rounds: the core's outputs, and its labels unless the gate is staged."""

    request: GateRequest
    panel: Panel
    reserve: Reserve
    likely: Demand

    def of(self, demand: Demand) -> dict[str, Estimate]:
        systems = (_times(price, demand.outputs[lacking].sum()) for price, lacking in self._system_calls)
        judges = (_times(price, self._labels_due(judge, demand)) for judge, price in self._judge_prices)
        return {"system": sum(systems, Estimate()), "judge": sum(judges, Estimate())}

    @cached_property
    def _system_calls(self) -> list[tuple[Estimate, Flags]]:
        """For each repeat of each system that can be called: the price of one call, and where it lacks an output."""
        calls = []
        for trial in [*self.request.checked_repeats, *(trial for role, trial in self._judged if role)]:
            if trial.can_repeat:
                stored = self._outputs(trial)
                lacking = ~self._flags(stored.keys() - outputs.reruns(trial, stored).keys())
                price = _per_call(outputs.estimate(replace(trial, task_set=self._sample), stored))
                calls.append((price, lacking & ~self.reserve.queues.is_core))
        return calls

    @cached_property
    def _judge_prices(self) -> list[tuple[Judge, Estimate]]:
        return [(judge, self._price_of(judge)) for judge in self.panel.judges if judge.kind != "recorded"]

    def _price_of(self, judge: Judge) -> Estimate:
        """The sample is asked about as many dimensions as the rounds would ask, since they share a cached prompt."""
        generator, places, cases, paid = np.random.default_rng(0), self._sampled_places, [], []
        draws = generator.random(len(places)) * self.likely.outputs[places]
        for number, ((role, trial), batch) in enumerate(zip(self._judged, self._batches[judge.name], strict=True)):
            copy = replace(trial, task_set=self._sample, repeat=FIRST_TRY - 1 - number)
            asked = {
                (name, self._sample.items[index].item_id)
                for name in judge.asked
                for index in np.flatnonzero(draws <= self.likely.labels[role, name][places]).tolist()
            }
            sampled = scores.batch_of(copy, judge, outputs.stand_ins(copy, batch.outputs))
            cases += [case for _, case in sampled.only(asked).cases or sampled.cases]
            costs = {key: label.cost_usd for key, label in batch.labels.items() if label.cost_usd}
            paid += [(case, costs[key]) for key, case in batch.cases if key in costs][:_PRICED_ITEMS]
        return _per_call(estimate_judging(self.request.workspace, judge, cases, paid))

    def _labels_due(self, judge: Judge, demand: Demand) -> float:
        """Outputs that are known to be identical are judged once. The likely figure expects as many among the rest."""
        batches, queues = self._batches[judge.name], self.reserve.queues
        known = {key for batch in batches for key in batch.labels}
        in_rounds = self.request.staged | ~queues.is_core
        by_key, unseen = dict[str, float](), 0.0
        for (role, trial), batch in zip(self._judged, batches, strict=True):
            places = queues.places_of(case.item for _, case in batch.cases).tolist()
            for (key, case), place in zip(batch.cases, places, strict=True):
                if key not in known and case.dimension not in judge.computed and in_rounds[place]:
                    by_key[key] = max(by_key.get(key, 0), demand.labels[role, case.dimension][place])
            to_come = in_rounds & ~self._flags(batch.outputs.keys() - outputs.reruns(trial, batch.outputs).keys())
            unseen += sum(float(demand.labels[role, name] @ to_come) for name in judge.asked)
        return sum(by_key.values()) + unseen * (_share_distinct(batches) if demand is self.likely else 1)

    @cached_property
    def _judged(self) -> list[tuple[Role | None, Trial]]:
        others = ((role, trial) for role, trials in self.request.other_repeats.items() for trial in trials)
        return [*((None, trial) for trial in self.request.candidate_repeats), *others]

    @cached_property
    def _batches(self) -> dict[str, list[ScoringBatch]]:
        stored = [(replace(trial, task_set=self._touched), self._outputs(trial)) for _, trial in self._judged]
        return {
            judge.name: [scores.batch_of(trial, judge, by_item) for trial, by_item in stored]
            for judge in self.panel.judges
        }

    def _outputs(self, trial: Trial) -> dict[str, Output]:
        return outputs.load(replace(trial, task_set=self._touched))

    @cached_property
    def _touched(self) -> TaskSet:
        """The core, and the reserve items that some call was paid for. The rest of the reserve need not be read."""
        task_set, item_ids = self.request.candidate.task_set, set[str]()
        for trial in self.request.trials:
            for table in ("scores", "outputs") if trial.can_repeat else ("scores",):
                item_ids.update(task_set.workspace.store.read(table, trial.system.system_id)["item_id"])
        further = (item for item in self.reserve.queues.items if item.subset == "reserve")
        return task_set.with_reserve(item for item in further if item.item_id in item_ids)

    @cached_property
    def _sampled_places(self) -> list[int]:
        """Items are picked by their chance of being judged in a round."""
        in_rounds = self.request.staged | ~self.reserve.queues.is_core
        running = np.cumsum(self.likely.outputs * in_rounds + 1e-9)
        picks = np.searchsorted(running, (np.arange(_PRICED_ITEMS) + 0.5) * running[-1] / _PRICED_ITEMS)
        return sorted(set(picks.tolist()))

    @cached_property
    def _sample(self) -> _Sample:
        originals = [self.reserve.queues.items[place] for place in self._sampled_places]
        return _Sample(self.request.workspace, self.request.candidate.task_set.about, originals=originals)

    def _flags(self, item_ids: set[str]) -> Flags:
        flags = np.zeros(len(self.reserve.queues.items), dtype=np.bool_)
        flags[self.reserve.queues.places_of_ids(item_ids)] = True
        return flags


def _share_distinct(batches: Sequence[ScoringBatch]) -> float:
    """Return the share of the labels that takes a call, on the items that every system has answered."""
    answered = set.intersection(*(set(batch.outputs) for batch in batches))
    keys = [(case.item.item_id, key) for batch in batches for key, case in batch.cases if case.item.item_id in answered]
    return len(set(keys)) / len(keys) if len(answered) >= _ENOUGH_OUTPUTS and keys else 1.0


def _per_call(estimate: Estimate) -> Estimate:
    """The price is unknown if the sample took no call."""
    cost_usd = estimate.cost_usd / estimate.calls if estimate.calls and estimate.cost_usd is not None else None
    return Estimate(1, cost_usd, guessed=min(estimate.guessed, 1))


def _times(price: Estimate, count: float) -> Estimate:
    if not (calls := round(count)):
        return Estimate()
    return Estimate(calls, price.cost_usd and price.cost_usd * calls, guessed=price.guessed * calls)
