"""A baseline's name may have come to mean another system since its release, as when shared code is edited.

The baseline could then have fallen along with the candidate, and hide its drop. So the system that was released is
the floor, unless one is configured.
"""

from collections.abc import Iterator

import polars as pl

from evalpipe.gate.result import GateResult
from evalpipe.gate.run.stored_decisions import from_rows
from evalpipe.systems.run.trials import Trial, promoted_before, trial_of


def as_released(baseline: Trial, tag: str | None) -> Trial | None:
    """The other system that the name stood for, if it was released on this task set and so has its outputs."""
    release = _release_of_another(baseline, tag)
    if release is None or release.task_set != baseline.task_set.version:
        return None
    return trial_of(baseline.task_set, release.candidate.name, release.candidate.system_id)


def on_its_commit(baseline: Trial) -> Iterator[str]:
    if baseline.committed:
        source = f"The baseline is {baseline.system.name} as it is at the commit {baseline.committed.commit[:10]}."
        stored_only = " Its URL serves today's code, so only the outputs that were stored for that commit count."
        yield source if baseline.callable else source + stored_only


def notes(baseline: Trial, floor: Trial | None, tag: str | None) -> Iterator[str]:
    yield from on_its_commit(baseline)
    if release := _release_of_another(baseline, tag):
        released_id = release.candidate.system_id
        is_floor = floor is not None and floor.system.system_id == released_id
        ending = "That one is the floor." if is_floor else f"`--baseline {released_id}` compares with that one."
        name = baseline.system.name
        yield f"The baseline {name} is no longer the system that was released as {release.release}. {ending}"


def _release_of_another(baseline: Trial, tag: str | None) -> GateResult | None:
    """The last promoted release before `tag` under the baseline's name, if that was of another system."""
    if not baseline.callable or baseline.committed:
        return None
    last = promoted_before(baseline.workspace.store, tag).filter(candidate=baseline.system.name).tail(1)
    of_another = from_rows(last.filter(pl.col("candidate_id") != baseline.system.system_id))
    return of_another[0].result if of_another else None
