"""Openings of the sealed subset. One is on record before anything sealed is read."""

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.steps.trials import Trial
from evalpipe.store.store import Store, now


def record_opening(trial: Trial, tag: str) -> None:
    """The same tag and system again is the same opening."""
    store, version, system = Store.of(trial.project), trial.task_set.version, trial.system
    _require_own_tag(trial, tag)
    row = {"tag": tag, "opened_at": now(), "set_version": version, "system_id": system.system_id, "system": system.name}
    if not store.create("sealed_openings", digest(tag, version), [row]):
        _require_own_tag(trial, tag)


def _require_own_tag(trial: Trial, tag: str) -> None:
    for row in Store.of(trial.project).read("sealed_openings").filter(tag=tag).to_dicts():
        if row["system_id"] != trial.system.system_id:
            raise EvalpipeError(
                f"The release {tag} has opened the seal for another system, {row['system']} ({row['system_id']}). "
                "Trying systems until one passes would spend the seal; give this one a tag of its own."
            )
