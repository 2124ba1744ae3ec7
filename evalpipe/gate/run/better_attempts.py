"""Says when a candidate is worse than an attempt that it was not compared with. It reads stored scores alone.

What it says is no part of the stored verdict, since an attempt that is made later would leave that out of date.
"""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import polars as pl

from evalpipe.config.rules import ABSTAINED
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.removed_cases import RemovedCases
from evalpipe.judging.judge import Judge
from evalpipe.stats.sign_test import chance_of_lead
from evalpipe.store.store import records
from evalpipe.systems.attempts import is_another_start
from evalpipe.systems.run import attempts
from evalpipe.systems.run.trials import FIRST_TRY
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.wording import counted

FALSE_ALARMS = 0.05
"""The share of verdicts that may name a better attempt when all are alike, however many attempts there are."""


def with_notes(request: GateRequest, result: GateResult) -> GateResult:
    first, rest = result.notes[: len(result.loosened_rules)], result.notes[len(result.loosened_rules) :]
    removed = RemovedCases.since(request.baseline).notes
    return replace(result, notes=(*first, *removed, *_on_better(request, result), *_on_same_service(request), *rest))


def stored_scores(task_set: TaskSet, judge: Judge, system_ids: Sequence[str]) -> pl.DataFrame:
    """Return each system's score on each open item and dimension, as this judge and this wording give it.

    The keys are enums, in the order of `system_ids`, the set's items and the rubric. An abstention is null.
    """
    store, wanted = task_set.workspace.store, list(dict.fromkeys(system_ids))
    item_ids, dimensions = [item.item_id for item in task_set.items], list(judge.dimension_versions)
    alike = [
        (pl.col("judge_version") == row["judge_version"]) & (pl.col("dimension") == name)
        for row in records("judges", store.read("judges").unique("judge_version"))
        for name, version in row["dimension_versions"].items()
        if judge.dimension_versions.get(name) == version and name not in judge.retired
    ]
    files = [file for file in store.names("scores") if file.parent.name in wanted]
    keys = {"system_id": pl.Enum(wanted), "dimension": pl.Enum(dimensions), "item_id": pl.Enum(item_ids)}
    # One number is far quicker to group by than three texts.
    system, dimension, item = (pl.col(name).to_physical().cast(pl.Int64) for name in keys)
    subject = (system * len(dimensions) + dimension) * len(item_ids) + item
    rows = (
        store.scan_files("scores", files)
        .filter(pl.col("repeat") < FIRST_TRY, pl.any_horizontal(False, *alike))
        .filter(pl.col("score").is_not_null() | (pl.col("label") == ABSTAINED))
        .select(*(pl.col(name).cast(kind, strict=False) for name, kind in keys.items()), "repeat", "score")
        .drop_nulls(list(keys))
        .collect()
        .filter(~pl.col("item_id").is_in(task_set.sealed_ids))
    )
    if np.bincount(rows.select(subject).to_series().to_numpy()).max(initial=0) <= 1:
        return rows.drop("repeat")
    last = rows.filter((subject * FIRST_TRY + pl.col("repeat")).is_last_distinct())
    means = last.group_by(subject.alias("subject")).agg(pl.col(*keys).first(), pl.col("score").mean())
    return means.drop("subject")


def clearly_better(changes: pl.DataFrame) -> pl.DataFrame:
    """Return the attempts and dimensions against which the candidate fell beyond noise, the largest drop first.

    `changes` has the candidate's `change` on each item, with its `weight`, by `system_id` and `dimension`. Each gets
    a sign test and an equal part of the false alarms.
    """
    change = pl.col("change")
    cells = changes.group_by("system_id", "dimension").agg(
        lower=(change < 0).sum(),
        higher=(change > 0).sum(),
        mean=change.mean(),
        weighted=(change * pl.col("weight")).sum(),
    )
    # The test passes no lead under 5, and SciPy is then not imported.
    worse = cells.filter(pl.col("mean") < 0, pl.col("weighted") <= 0, pl.col("lower") >= pl.col("higher") + 5)
    is_clear = [chance_of_lead(*counts) * len(cells) <= FALSE_ALARMS for counts in worse["lower", "higher"].rows()]
    return worse.filter(pl.Series(is_clear, dtype=pl.Boolean)).sort("mean", "system_id", "dimension")


def _on_better(request: GateRequest, result: GateResult) -> list[str]:
    task_set, candidate = request.candidate.task_set, request.candidate.system
    compared = {system.system_id for system in (result.baseline, result.floor) if system}
    earlier = [system_id for system_id in attempts.others(task_set, candidate) if system_id not in compared]
    if not (earlier and request.judge):
        return []
    scores = stored_scores(task_set, request.judge, [candidate.system_id, *earlier]).drop_nulls("score")
    scores = scores.cast({pl.selectors.enum(): pl.String})
    left_out = {item.item_id for item in result.contaminated}
    weights = [(item.item_id, item.weight or 0.0) for item in task_set.items if item.item_id not in left_out]
    is_own = pl.col("system_id") == candidate.system_id
    own = scores.filter(is_own).select("item_id", "dimension", own="score")
    own = own.join(pl.DataFrame(weights, {"item_id": pl.String, "weight": pl.Float64}, orient="row"), on="item_id")
    changes = scores.filter(~is_own).join(own, on=["item_id", "dimension"])
    better = clearly_better(changes.with_columns(change=pl.col("own") - pl.col("score")))
    if better.is_empty():
        return []
    best, more = better.row(0, named=True), better["system_id"].n_unique() - 1
    name = candidate.name if request.candidate.callable else candidate.system_id
    judged = ["--judge", request.judge.name] if len(request.workspace.config.judges) > 1 else []
    judged = judged if request.judge.name in request.workspace.config.judges else []
    command = shlex.join(["evalpipe", "gate", name, "--baseline", best["system_id"], *judged])
    return [
        f"{candidate.name} is worse than its earlier attempt {best['system_id']}"
        f"{f' and {more:,} more' if more else ''}, which it was not compared with: {best['dimension']} is lower on "
        f"{counted(best['lower'], 'item')} and higher on {best['higher']:,}. To compare with it, run `{command}`."
    ]


def _on_same_service(request: GateRequest) -> list[str]:
    baseline = request.baseline.system
    if not is_another_start(baseline, request.candidate.system):
        return []
    return [
        f"The baseline is {baseline.name} itself, as it answered earlier ({baseline.system_id}). "
        "If nothing behind it has changed since, it has been compared with itself."
    ]
