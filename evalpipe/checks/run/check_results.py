"""Stores the checks' results on a trial's outputs. A result is used only for the very output that it was found on."""

from collections.abc import Mapping

import polars as pl

from evalpipe.checks.running import run_checks
from evalpipe.checks.summary import CheckResult, CheckSummary, rules_of, summarise
from evalpipe.checks.unmatched import unmatched_checks
from evalpipe.checks.version import checks_version
from evalpipe.config.project import LOGGED
from evalpipe.identity import digest
from evalpipe.store.retirements import retired
from evalpipe.store.store import now
from evalpipe.systems.run import fresh
from evalpipe.systems.run import outputs as stored_outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.output import Output

_RESULT = ("check_name", "item_id", "passed", "detail")


def load(trial: Trial, outputs: Mapping[str, Output]) -> pl.DataFrame:
    """Return the stored results of these outputs. Another machine may have stored and checked other ones."""
    is_current = [pl.col(name) == value for name, value in _versions(trial).items()]
    rows = trial.task_set.read("check_results", trial.system.system_id, pl.all_horizontal(is_current))
    if len(rows):
        rows = rows.join(output_digests(outputs), on=["item_id", "output_digest"], how="semi", maintain_order="left")
    return rows.select(_RESULT).unique(["item_id", "check_name"], keep="first")


def output_digests(outputs: Mapping[str, Output]) -> pl.DataFrame:
    """Return for each item a digest of all that a check can see of its output."""
    rows = [
        (item_id, digest(out.text, out.context, out.actions, out.error, out.finish_reason, out.leaks, out.secrets))
        for item_id, out in outputs.items()
    ]
    return pl.DataFrame(rows, schema={"item_id": pl.String, "output_digest": pl.String}, orient="row")


def unchecked(outputs: Mapping[str, Output], stored: pl.DataFrame) -> set[str]:
    return outputs.keys() - stored["item_id"].unique().to_list()


def run(trial: Trial, *repeats: Mapping[str, Output]) -> list[CheckSummary]:
    """Check whatever is unchecked, and summarise.

    `repeats` are the outputs of the first repeat, the second, and so on.
    """
    draws = trial.numbered(range(1, len(repeats) + 1))
    results = pl.concat(_results(draw, outputs) for draw, outputs in zip(draws, repeats, strict=True))
    return summarise(trial.workspace, results, trial.task_set.sealed_ids)


def summary(trial: Trial) -> CheckResult:
    """Check the trial's stored outputs. A failure outranks missing evidence, as it does in the gate."""
    repeats, items = [stored_outputs.load(draw) for draw in trial.draws], trial.task_set.items
    summaries, outputs = run(trial, *repeats), [output for repeat in repeats for output in repeat.values()]
    unmatched = list(unmatched_checks(trial.workspace, summaries, items, repeats[0]))
    is_incomplete = unmatched or len(outputs) < len(items) * len(repeats)
    return CheckResult(
        result="failed" if any(check.blocks for check in summaries) else "incomplete" if is_incomplete else "passed",
        system=trial.system.described(None),
        task_set=trial.task_set.version,
        items=len(items),
        repeats=len(repeats),
        outputs=len(outputs),
        checks=summaries,
        rules=rules_of(trial.workspace, retired(trial.workspace)),
        notes=[*unmatched, *stored_outputs.on_failures(trial, outputs), *fresh.on_age([trial])],
    )


def _results(trial: Trial, outputs: Mapping[str, Output]) -> pl.DataFrame:
    results = load(trial, outputs)
    if lacking := unchecked(outputs, results):
        logged = _logged(trial) if any(output.only_calls_tools for output in outputs.values()) else None
        added = run_checks(trial.workspace, trial.task_set.items, outputs, trial.system.prompt_text, logged)
        added = added.filter(pl.col("item_id").is_in(list(lacking)))
        if trial.repeat > 1:
            added = added.with_columns(detail=f"in repeat {trial.repeat}, " + pl.col("detail"))
        _save(trial, added.join(output_digests(outputs), on="item_id", maintain_order="left"))
        results = pl.concat([results, added])
    return results


def _logged(trial: Trial) -> dict[str, Output]:
    return stored_outputs.load(Trial(trial.task_set, resolve_system(trial.workspace, LOGGED), callable=False))


def _save(trial: Trial, results: pl.DataFrame) -> None:
    system_id = trial.system.system_id
    shared = _versions(trial) | {"system_id": system_id, "created_at": now()}
    rows = results.with_columns(**{name: pl.lit(value) for name, value in shared.items()})
    sealed = pl.col("item_id").is_in(list(trial.task_set.sealed_ids))
    trial.workspace.store.append("check_results", rows.filter(~sealed), system_id)
    if trial.task_set.sealed_ids:
        trial.workspace.sealed_store.append("check_results", rows.filter(sealed), system_id)


def _versions(trial: Trial) -> dict[str, str | int]:
    checks = checks_version(trial.workspace)
    return {"set_version": trial.task_set.version, "checks_version": checks, "repeat": trial.repeat}
