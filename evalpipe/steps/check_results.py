"""The checks' results on a trial's outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import polars as pl

from evalpipe.checks.running import checks_version, run_checks
from evalpipe.checks.summary import CheckSummary, rules_of, summarise
from evalpipe.steps import outputs as stored_outputs
from evalpipe.steps import trials
from evalpipe.steps.trials import Trial
from evalpipe.store.store import Store, now
from evalpipe.systems.output import Output

_RESULT = ("check_name", "item_id", "passed", "detail")


def load(trial: Trial) -> pl.DataFrame:
    marks = [pl.col(name) == value for name, value in _marks(trial).items()]
    rows = trial.task_set.read("check_results", trial.system.system_id, pl.all_horizontal(marks))
    return rows.select(_RESULT).unique(["item_id", "check_name"], keep="first")


def unchecked(outputs: Mapping[str, Output], stored: pl.DataFrame) -> set[str]:
    return outputs.keys() - stored["item_id"].unique().to_list()


def run(trial: Trial, outputs: Mapping[str, Output]) -> list[CheckSummary]:
    results, task_set = load(trial), trial.task_set
    if lacking := unchecked(outputs, results):
        fresh = run_checks(trial.project, task_set.items, outputs, trial.system.prompt_text)
        fresh = fresh.filter(pl.col("item_id").is_in(list(lacking)))
        _save(trial, fresh)
        results = pl.concat([results, fresh])
    return summarise(trial.project, results, task_set.sealed_ids)


def summary(trial: Trial) -> dict[str, Any]:
    """What `check --json` prints. A failure outranks a gap, as it does in the gate."""
    outputs, items = stored_outputs.load(trial), len(trial.task_set.items)
    summaries = run(trial, outputs)
    failed = any(one.blocks for one in summaries)
    return {
        "result": "failed" if failed else "incomplete" if len(outputs) < items else "passed",
        "system": trials.described(trial, None),
        "task_set": trial.task_set.version,
        "items": items,
        "outputs": len(outputs),
        "judgments": 0,
        "checks": described(summaries),
        "rules": rules_of(trial.project),
        "notes": stored_outputs.on_failures(trial, outputs.values()),
    }


def described(summaries: Iterable[CheckSummary]) -> list[dict[str, Any]]:
    return [asdict(one) | {"passed": one.passed, "blocks": one.blocks} for one in summaries]


def _save(trial: Trial, results: pl.DataFrame) -> None:
    system_id = trial.system.system_id
    marks = _marks(trial) | {"system_id": system_id, "created_at": now()}
    rows = results.with_columns(**{name: pl.lit(value) for name, value in marks.items()})
    sealed = pl.col("item_id").is_in(list(trial.task_set.sealed_ids))
    Store.of(trial.project).append("check_results", rows.filter(~sealed), system_id)
    if trial.task_set.sealed_ids:
        Store.sealed(trial.project).append("check_results", rows.filter(sealed), system_id)


def _marks(trial: Trial) -> dict[str, str]:
    return {"set_version": trial.task_set.version, "checks_version": checks_version(trial.project)}
