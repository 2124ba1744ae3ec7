"""The task set that `power` recommends: its settings, and what one gate on it would call and cost."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from statistics import fmean
from typing import Any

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


def described(
    task_set: TaskSet, noise: Noise, wanted: Wanted, judge: Judge | None, sheets: Sequence[Sequence[ScoringBatch]]
) -> dict[str, Any]:
    """The calls are a new candidate's, against a baseline that is scored. The last system gives prices and repeats."""
    strata = [_stratum(row) for row in task_set.strata if row.requests]
    design = cheapest(noise, strata, task_set.workspace.config.task_set, wanted)
    adversarial = sum(item.subset == "adversarial" for item in task_set.items)
    priced = sheets[-1][0] if sheets else None
    run = priced.trial.repeats if priced else 1
    judged = run if not sheets[1:] or sheets[0][0].trial.can_repeat else len(sheets[0])
    pairs = {name: (count + adversarial) * judged for name, count in zip(noise.assumptions, design.pairs, strict=True)}
    costs = [output.cost_usd for output in priced.outputs.values()] if priced else []
    system = _at((sum(design.open_items.values()) + adversarial) * run, costs)
    judging = sum(_judging(pairs, Panel(task_set.workspace, judge).judges if judge else [], priced), Estimate())
    return {
        "delta": wanted.drop(overall=True),
        "delta_group": wanted.drop(overall=False) if len(strata) > 1 else None,
        "groups": "strata and slices" if design.covers_strata else "slices",
        "task_set": design.settings.model_dump(include={"size", "min_per_group", "oversample"}),
        "open_items": design.open_items,
        "calls": {"system": system.calls, "judge": judging.calls if judge else sum(pairs.values())},
        "cost_usd": (system + judging).cost_usd,
        "notes": list(_notes(design, strata)),
    }


def _stratum(row: StratumRecord) -> Stratum:
    """A set does not record its strata's distinct inputs. They are no more than the requests."""
    parts = [name.partition("=") for name in row.slices]
    values = tuple(part[2] for part in parts)
    return Stratum(tuple(part[0] for part in parts), values, row.requests, row.requests, (values,))


def _judging(pairs: Mapping[str, int], judges: Sequence[Judge], priced: ScoringBatch | None) -> Iterator[Estimate]:
    for judge in (judge for judge in judges if judge.kind != "recorded"):
        sheet = priced and batch_of(priced.trial, judge, priced.outputs)
        labels, cases = (sheet.labels, sheet.cases) if sheet else ({}, [])
        for name in (name for name in pairs if name not in judge.computed):
            yield _at(
                pairs[name], (labels[key].cost_usd for key, case in cases if case.dimension == name and key in labels)
            )


def _at(calls: int, costs: Iterable[float | None]) -> Estimate:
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
