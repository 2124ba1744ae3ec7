"""Finds the compared systems whose outputs came from a model that no longer answers under its name."""

from collections.abc import Iterator, Sequence

import polars as pl

from evalpipe.gate.decision import Reason
from evalpipe.gate.replaced_model import replacement
from evalpipe.systems.attempts import without_start
from evalpipe.systems.run.trials import Trial


def doubts(candidate: Trial, others: Sequence[Trial]) -> Iterator[Reason]:
    """A past system is not doubted: its outputs stand for what it did then, and it cannot be asked afresh."""
    trials = [trial for trial in (candidate, *others) if trial.system.kind == "model"]
    named = [_named_models(trial) for trial in trials]
    routes = [without_start(trial.system.elements)["model"] for trial in trials]
    for trial, own, route in zip(trials, named, routes, strict=True):
        if trial is not candidate and (trial.committed or not trial.callable):
            continue
        replies = pl.concat(rows for rows, other in zip(named, routes, strict=True) if other == route)
        in_order = (rows.sort("created_at", maintain_order=True)["served_model"].to_list() for rows in (own, replies))
        if change := replacement(*in_order):
            name = trial.system.name
            as_baseline = "" if trial is candidate else f", and compare with {name} by that name"
            message = (
                f"Outputs of {name} came from {change[0]}, and {change[1]} now answers behind its model's name. "
                f"Ask it again with `evalpipe check {name} --fresh`{as_baseline}."
            )
            yield Reason("missing", None, None, message)


def _named_models(trial: Trial) -> pl.DataFrame:
    """Read every output that the system has, since those of the reserve or of a release may be the newest."""
    workspace = trial.workspace
    stores = [workspace.store, *([workspace.sealed_store] if trial.task_set.unsealed else [])]
    scans = (store.scan_files("outputs", store.names("outputs", trial.system.system_id)) for store in stores)
    return pl.concat(scans).select("created_at", "served_model").drop_nulls().collect()
