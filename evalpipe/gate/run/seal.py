"""Openings of the sealed subset. One is on record before anything sealed is read."""

from collections.abc import Iterator

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Evidence
from evalpipe.gate.overfitting import gaps
from evalpipe.gate.result import SealSummary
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


def summarise(trial: Trial, evidence: Evidence) -> SealSummary:
    # Adding adversarial items makes a version with the same sealed items, and the same wear.
    sets = trial.workspace.store.read("task_sets")
    alike = sets.filter(sealed_digest=trial.task_set.about.sealed_digest)["set_version"].to_list()
    openings = trial.workspace.store.read("sealed_openings").filter(pl.col("set_version").is_in(alike)).height
    worn = openings >= trial.workspace.config.task_set.max_openings
    return SealSummary(openings, worn, tuple(gaps(evidence.items, evidence.pairs)))


def notes(summary: SealSummary, set_version: str) -> Iterator[str]:
    for gap in summary.gaps:
        ending = ": a gap beyond noise, the sign of tuning to the open items." if gap.overfitted else "."
        yield f"{gap.dimension} is {gap.open:.2f} on open items and {gap.sealed:.2f} on sealed ones{ending}"
    wear = " It is worn: run `evalpipe rotate` before the next release." if summary.worn else ""
    yield f"The seal of {set_version} has been opened {counted(summary.openings, 'time')}.{wear}"


def require_own_tag(trial: Trial, tag: str) -> None:
    for row in trial.workspace.store.read("sealed_openings").filter(tag=tag).to_dicts():
        if row["system_id"] != trial.system.system_id:
            raise EvalpipeError(
                f"The release {tag} has opened the seal for another system, {row['system']} ({row['system_id']}). "
                "Trying systems until one passes would spend the seal; give this one a tag of its own."
            )
