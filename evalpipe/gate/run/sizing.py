"""Recommends a task set for `power`, with its settings and what one gate on it would call and cost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Literal

from evalpipe.calls.usage import Estimate
from evalpipe.errors import either
from evalpipe.gate.power import Noise, Wanted
from evalpipe.gate.sizing import MOST_ITEMS, Design, cheapest
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, batch_of
from evalpipe.tasksets.records import StratumRecord
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.strata import OTHER, Stratum

_MOST_NAMED = 4


@dataclass(frozen=True, slots=True)
class SetSettings:
    """The keys to paste under `task_set`."""

    size: int
    min_per_group: int
    oversample: dict[str, float]


@dataclass(frozen=True, slots=True)
class Recommendation:
    delta: float
    delta_group: float | None
    groups: Literal["strata and slices", "slices"]
    task_set: SetSettings
    open_items: dict[str, int]
    """The number of open items in each stratum."""
    calls: dict[str, int]
    """The calls for a new candidate against a baseline that is scored, by role: `system` or `judge`."""
    cost_usd: float | None
    notes: list[str]


def recommend(
    task_set: TaskSet, noise: Noise, wanted: Wanted, judge: Judge | None, batches: Sequence[Sequence[ScoringBatch]]
) -> Recommendation:
    """Find the cheapest set that detects the wanted drops. The last system's batches give prices and repeats."""
    strata = [_stratum(row) for row in task_set.strata if row.requests]
    design = cheapest(noise, strata, task_set.workspace.config.task_set, wanted)
    adversarial = sum(item.subset == "adversarial" for item in task_set.items)
    priced = batches[-1][0] if batches else None
    run = priced.trial.repeats if priced else 1
    judged = run if not batches[1:] or batches[0][0].trial.can_repeat else len(batches[0])
    pairs = {name: (count + adversarial) * judged for name, count in zip(noise.assumptions, design.pairs, strict=True)}
    costs = [output.cost_usd for output in priced.outputs.values()] if priced else []
    system = _priced_like((sum(design.open_items.values()) + adversarial) * run, costs)
    judging = sum(_judging(pairs, Panel(task_set.workspace, judge).judges if judge else [], priced), Estimate())
    return Recommendation(
        delta=wanted.drop(overall=True),
        delta_group=wanted.drop(overall=False) if len(strata) > 1 else None,
        groups="strata and slices" if design.covers_strata else "slices",
        task_set=SetSettings(design.settings.size, design.settings.min_per_group, dict(design.settings.oversample)),
        open_items=design.open_items,
        calls={"system": system.calls, "judge": judging.calls if judge else sum(pairs.values())},
        cost_usd=(system + judging).cost_usd,
        notes=list(_notes(design, strata)),
    )


def _stratum(row: StratumRecord) -> Stratum:
    """A set does not record its strata's distinct inputs. They are no more than the requests."""
    parts = [name.partition("=") for name in row.slices]
    values = tuple(part[2] for part in parts)
    return Stratum(tuple(part[0] for part in parts), values, row.requests, row.requests, (values,))


def _judging(pairs: Mapping[str, int], judges: Sequence[Judge], priced: ScoringBatch | None) -> Iterator[Estimate]:
    for judge in (judge for judge in judges if judge.kind != "recorded"):
        batch = priced and batch_of(priced.trial, judge, priced.outputs)
        labels, cases = (batch.labels, batch.cases) if batch else ({}, [])
        for name in (name for name in pairs if name not in judge.computed):
            yield _priced_like(
                pairs[name], (labels[key].cost_usd for key, case in cases if case.dimension == name and key in labels)
            )


def _priced_like(calls: int, costs: Iterable[float | None]) -> Estimate:
    known = [cost for cost in costs if cost is not None]
    return Estimate(calls, calls * fmean(known) if known else None)


def _notes(design: Design, strata: Sequence[Stratum]) -> Iterator[str]:
    if short := list(dict.fromkeys(group or "the overall cell" for group, _ in design.out_of_reach)):
        named = short[:_MOST_NAMED] + [f"{len(short) - _MOST_NAMED:,} more"] * (len(short) > _MOST_NAMED)
        yield (
            f"It falls short in {either(named, 'and')}: the logs hold too few requests, one input carries too much "
            f"of the traffic, or it would take a set of over {MOST_ITEMS:,} items."
        )
    if any(OTHER in stratum.values for stratum in strata):
        yield f"A set of another size may pool other values as {OTHER}, so run `evalpipe power` again on it."
