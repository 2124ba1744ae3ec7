"""Openings of the sealed subset. One is on record before anything sealed is read."""

from dataclasses import asdict
from typing import Any

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.overfitting import gaps
from evalpipe.identity import digest
from evalpipe.store import sealed_access
from evalpipe.store.store import now
from evalpipe.systems.run.trials import Trial
from evalpipe.wording import counted


def record_opening(trial: Trial, tag: str) -> None:
    """The same tag and system again is the same opening."""
    store, version, system = trial.workspace.store, trial.task_set.version, trial.system
    require_own_tag(trial, tag)
    if trial.task_set.sealed_count:
        sealed_access.require(trial.workspace, "A release", "No opening was counted.")
    row = {"tag": tag, "opened_at": now(), "set_version": version, "system_id": system.system_id, "system": system.name}
    if not store.create("sealed_openings", digest(tag, version), [row]):
        require_own_tag(trial, tag)


def report(trial: Trial, evidence: Evidence) -> tuple[dict[str, Any], list[str]]:
    """What a release says of the seal, as JSON and in words. It is aggregates only."""
    version = trial.task_set.version
    # Adding adversarial items makes a version with the same sealed items, and the same wear.
    sets = trial.workspace.store.read("task_sets")
    alike = sets.filter(sealed_digest=trial.task_set.about.sealed_digest)["set_version"].to_list()
    openings = trial.workspace.store.read("sealed_openings").filter(pl.col("set_version").is_in(alike)).height
    worn = openings >= trial.workspace.config.task_set.max_openings
    found = list(gaps(evidence.items, evidence.pairs))
    notes = [
        f"{gap.dimension} is {gap.open:.2f} on open items and {gap.sealed:.2f} on sealed ones"
        + (": a gap beyond noise, the sign of tuning to the open items." if gap.overfitted else ".")
        for gap in found
    ]
    wear = " It is worn: run `evalpipe rotate` before the next release." if worn else ""
    notes.append(f"The seal of {version} has been opened {counted(openings, 'time')}.{wear}")
    described = [asdict(gap) | {"overfitted": gap.overfitted} for gap in found]
    return {"openings": openings, "worn": worn, "gaps": described}, notes


def require_own_tag(trial: Trial, tag: str) -> None:
    for row in trial.workspace.store.read("sealed_openings").filter(tag=tag).to_dicts():
        if row["system_id"] != trial.system.system_id:
            raise EvalpipeError(
                f"The release {tag} has opened the seal for another system, {row['system']} ({row['system_id']}). "
                "Trying systems until one passes would spend the seal; give this one a tag of its own."
            )
