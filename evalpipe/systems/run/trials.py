"""A trial: one version of a system on one version of the task set."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import polars as pl

from evalpipe.calls.secrets import public
from evalpipe.config import callables
from evalpipe.config.callables import Price
from evalpipe.config.project import CONFIG_FILE, LOGGED, PREVIOUS
from evalpipe.errors import EvalpipeError, either
from evalpipe.store.store import Store, records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits import finding
from evalpipe.systems.run import attempts
from evalpipe.systems.system import System, resolve_system, stored_system
from evalpipe.tasksets.run.task_sets import TaskSet

if TYPE_CHECKING:
    from evalpipe.systems.commits.committed_system import CommittedSystem

RELEASES = "releases"
"""The folder of `decisions` that holds those on releases."""
SHADOW_DECISIONS = "shadow_decisions"
FIRST_TRY = 1001
"""The tries that confirm a fall are stored as the repeats from this number on, far above any that a score counts."""


@dataclass(frozen=True)
class Trial:
    task_set: TaskSet
    system: System
    callable: bool = True
    """It is false for `logged`, and for a past system that the configuration no longer describes."""
    repeat: int = 1
    """Which of the system's answers to each item is meant."""
    committed: "CommittedSystem | None" = None
    """The system as a past commit has it, if it is that and not today's which is called."""
    is_named_by_commit: bool = False
    """Whether it was asked for as git:REF."""

    @property
    def config(self) -> callables.System | None:
        """A past system has none unless its commit is at hand: the one under its name may be another model's."""
        if self.committed:
            return self.committed.config
        return self.workspace.config.systems.get(self.system.name) if self.callable else None

    @property
    def workspace(self) -> Workspace:
        return self.task_set.workspace

    @property
    def price(self) -> Price | None:
        return self.config.price if self.config else None

    @property
    def repeats(self) -> int:
        return self.config.repeats if self.config and self.can_repeat else 1

    @property
    def can_repeat(self) -> bool:
        return self.callable and self.system.kind not in ("recorded", LOGGED)

    @property
    def draws(self) -> list["Trial"]:
        """The same trial once for each of its repeats."""
        return self.numbered(range(1, self.repeats + 1))

    def numbered(self, repeats: Iterable[int]) -> list["Trial"]:
        return [replace(self, repeat=repeat) for repeat in repeats]


def trial_of(task_set: TaskSet, name: str, system_id: str | None = None) -> Trial:
    """Return the named system as it is configured now, or the very system whose id is given in either argument."""
    workspace = task_set.workspace
    if name == LOGGED and not task_set.about.has_logged_outputs:
        raise EvalpipeError(
            f"There is no system {LOGGED}, as the logs held no outputs when the set was frozen. "
            f"Name one of the systems in {CONFIG_FILE}: {either(workspace.config.systems)}."
        )
    if system_id is not None:
        if trial := _with_id(task_set, system_id, name):
            return trial
        raise EvalpipeError(f"{name} is no longer the system {system_id}, and that one has no stored outputs.")
    if name not in workspace.config.systems and (past := _with_id(task_set, name, name)):
        return past
    return Trial(task_set, resolve_system(workspace, name), callable=name != LOGGED)


def baseline_of(
    task_set: TaskSet,
    name: str | None,
    tag: str | None = None,
    system_id: str | None = None,
    candidate: System | None = None,
) -> Trial:
    """Return the named baseline, else the configured one, else the last system released before `tag`, else `logged`.

    Where there is no `logged` either, it is the candidate's last promoted attempt, or else its first.
    """
    name = name or task_set.workspace.config.gate.baseline
    if name and name.startswith(finding.GIT):
        return _at_commit(task_set, name.removeprefix(finding.GIT), candidate)
    if name is None:
        name = _last_released(task_set.workspace.store, tag, candidate.system_id if candidate and tag else None)
    is_previous = name == PREVIOUS and name not in task_set.workspace.config.systems and system_id is None
    if candidate and (is_previous or (name is None and not task_set.about.has_logged_outputs)):
        earlier = (attempts.previous if is_previous else attempts.last_promoted)(task_set, candidate)
        return _from_its_release(trial_of(task_set, candidate.name, earlier))
    if is_previous:
        raise EvalpipeError(
            f"The baseline {PREVIOUS} is the last attempt of the candidate of a gate, and this command has none. "
            "Pass --baseline with a name, or with an id from `evalpipe history SYSTEM`."
        )
    if name is None and not task_set.about.has_logged_outputs:
        raise EvalpipeError(
            "There is no baseline: the logs held no outputs, and nothing has been released. "
            f"Pass --baseline SYSTEM, or set gate.baseline in {CONFIG_FILE}."
        )
    return _from_its_release(trial_of(task_set, name or LOGGED, system_id))


def _at_commit(task_set: TaskSet, written: str, candidate: System | None) -> Trial:
    """`written` is REF or REF:SYSTEM. No branch or tag has a colon in its name."""
    ref, _, name = written.partition(":")
    if not (name := name or (candidate.name if candidate else "")):
        raise EvalpipeError(f"There is no candidate to look for at that commit. Name a system: git:{ref}:SYSTEM.")
    committed = finding.at_ref(task_set.workspace, name, ref)
    can_be_called = not finding.serves_todays_code(task_set.workspace, committed)
    return Trial(task_set, committed.system, can_be_called, committed=committed, is_named_by_commit=True)


def _from_its_release(trial: Trial) -> Trial:
    """Make a past system callable again, if it was released and that release's commit gives the very same system."""
    if trial.callable or trial.system.kind == LOGGED:
        return trial
    workspace = trial.workspace
    rows = workspace.store.read("decisions", RELEASES, where=pl.col("candidate_id") == trial.system.system_id)
    for row in reversed(list(records("decisions", rows))):
        system = replace(trial.system, name=row["candidate"])
        committed = finding.as_released(workspace, system, row["tag"], (row["grounds"] or {}).get("commit"))
        if committed and not finding.serves_todays_code(workspace, committed):
            return replace(trial, system=committed.system, callable=True, committed=committed)
    return trial


def differing(first: Mapping[str, object], second: Mapping[str, object]) -> list[str]:
    """Return the elements in which two system tuples differ."""
    return [name for name in first if first[name] != second[name]]


def promoted_before(store: Store, tag: str | None) -> pl.DataFrame:
    """The rows in `decisions` of the releases that were promoted before `tag` was first gated, oldest first."""
    releases = store.read("decisions", RELEASES)
    return releases.filter((pl.col("tag") == (tag or "")).cum_sum() == 0, pl.col("verdict") == "promote")


def shadow_block(store: Store, system_id: str) -> str | None:
    """Return the decision_id of shadow evaluation's block on the system, unless it has promoted it since."""
    decided = store.read(SHADOW_DECISIONS, system_id, where=pl.col("verdict") != "inconclusive").sort("decided_at")
    return decided["decision_id"][-1] if decided["verdict"].last() == "block" else None


def _last_released(store: Store, tag: str | None, other_than: str | None) -> str | None:
    """Return the last released system's id. One that shadow has since blocked would lower the bar, so it is skipped."""
    before = promoted_before(store, tag)
    for system_id in before.filter(pl.col("candidate_id").ne_missing(other_than))["candidate_id"].reverse():
        if not shadow_block(store, system_id):
            return str(system_id)
    return None


def _with_id(task_set: TaskSet, system_id: str, likely_name: str) -> Trial | None:
    workspace = task_set.workspace
    if not re.fullmatch("[0-9a-f]{16}", system_id):
        return None
    rows = workspace.store.read("systems", system_id).sort("first_run_at").to_dicts()
    for name in dict.fromkeys([likely_name, *(row["name"] for row in rows), *workspace.config.systems]):
        # What cannot be resolved here is not the system that is looked for.
        with suppress(EvalpipeError):
            if rows and not _could_be(workspace, name, rows[0]):
                continue
            if (system := resolve_system(workspace, name)).system_id == system_id:
                return Trial(task_set, system, callable=name != LOGGED)
    return Trial(task_set, stored_system(rows[0]), callable=False) if rows else None


def _could_be(workspace: Workspace, name: str, row: Mapping[str, Any]) -> bool:
    """Tell from evalpipe.yaml alone whether the name could be this system, without reading any system's files."""
    config = workspace.config.systems.get(name)
    if config is None:
        return name == LOGGED
    version = f"version {public(config.version, name)} " if config.version else ""
    return config.kind == row["kind"] and version in f"{row['model']} "
