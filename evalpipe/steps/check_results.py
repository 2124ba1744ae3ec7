"""The checks' results on a trial's outputs."""

from collections.abc import Iterable, Mapping
from dataclasses import asdict
from typing import Any

import polars as pl

from evalpipe.checks.result import CheckResult
from evalpipe.checks.running import checks_version, run_checks
from evalpipe.checks.summary import CheckSummary, summarise
from evalpipe.steps.trials import Trial
from evalpipe.systems.output import Output


def load(trial: Trial) -> list[CheckResult]:
    marks = [pl.col(name) == value for name, value in _marks(trial).items()]
    rows = trial.task_set.read("check_results", trial.system.system_id, pl.all_horizontal(marks))
    rows = rows.unique(["item_id", "check_name"], keep="first").select("check_name", "item_id", "passed", "detail")
    return [CheckResult(*row) for row in rows.iter_rows()]


def unchecked(outputs: Mapping[str, Output], stored: list[CheckResult]) -> set[str]:
    return outputs.keys() - {result.item_id for result in stored}


def run(trial: Trial, outputs: Mapping[str, Output]) -> list[CheckSummary]:
    results = load(trial)
    if lacking := unchecked(outputs, results):
        fresh = [one for one in run_checks(trial.project, trial.task_set.items, outputs) if one.item_id in lacking]
        marks = _marks(trial)
        rows = [
            {"item_id": one.item_id, "check_name": one.check, "passed": one.passed, "detail": one.detail} | marks
            for one in fresh
        ]
        trial.task_set.append("check_results", trial.system.system_id, rows)
        results += fresh
    return summarise(trial.project, results, trial.task_set.sealed_ids)


def described(summaries: Iterable[CheckSummary]) -> list[dict[str, Any]]:
    return [asdict(one) | {"passed": one.passed, "blocks": one.blocks} for one in summaries]


def _marks(trial: Trial) -> dict[str, str]:
    return {"set_version": trial.task_set.version, "checks_version": checks_version(trial.project)}
