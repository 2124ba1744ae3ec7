"""The order in which a name has stood for its systems. Going back to an earlier one counts as a new turn.

A file's name holds its time and its system's id, so the order is known from a listing, however long it has grown.
"""

import time
from datetime import UTC, datetime

import polars as pl

from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.store.store import Store, records
from evalpipe.systems.attempts import is_asked_again
from evalpipe.systems.system import System, stored_system
from evalpipe.tasksets.run.task_sets import TaskSet

TABLE = "attempts"
_Turn = tuple[int, str]
"""A time in nanoseconds since 1970, and a system's id."""


def record(task_set: TaskSet, system: System) -> None:
    """Make this the name's last attempt, if it has been run on every item and has answered any."""
    store, turns = task_set.workspace.store, _listed(task_set.workspace.store, system.name)
    if (turns and turns[-1][1] == system.system_id) or not _is_whole(task_set, system.system_id):
        return
    missing = [] if turns else [turn for turn in _unlisted(task_set, system.name) if turn[1] != system.system_id]
    # Another machine's clock may be ahead of this one's.
    latest = max([time.time_ns(), *(at + 1 for at, _ in [*turns[-1:], *missing[-1:]])])
    for at, system_id in [*missing, (latest, system.system_id)]:
        row = {"name": system.name, "system_id": system_id, "created_at": datetime.fromtimestamp(at / 1e9, UTC)}
        store.create(TABLE, f"{at:020}-{system_id}", [row], digest(system.name))


def others(task_set: TaskSet, system: System) -> list[str]:
    """Return the ids of the other attempts under the system's name, the one that was last in use first."""
    turns = _listed(task_set.workspace.store, system.name) or _unlisted(task_set, system.name)
    return list(dict.fromkeys(system_id for _, system_id in reversed(turns) if system_id != system.system_id))


def previous(task_set: TaskSet, candidate: System) -> str:
    """Return the id of the attempt that `--baseline previous` stands for.

    A service may or may not have been deployed between two runs. So the bar is its last run that was promoted, or else
    its first: any other could be the very deployment that is being gated.
    """
    store, last_resort = task_set.workspace.store, None
    for system_id in others(task_set, candidate):
        if not is_asked_again(_stored(store, system_id), candidate):
            return system_id
        if candidate.kind in ("http", "command"):
            if (verdict := _decisions(store, system_id)["verdict"].last()) == "promote":
                return system_id
            last_resort = system_id if verdict is None else last_resort
    if last_resort:
        return last_resort
    raise _no_baseline(candidate.name)


def last_promoted(task_set: TaskSet, candidate: System) -> str:
    """Return the id of the default baseline: the other attempt that was promoted last, or else the first.

    An attempt that was only scored, was inconclusive or has since been blocked would lower the bar unseen.
    """
    store, promoted_at, blocked = task_set.workspace.store, dict[str, datetime](), set[str]()
    turns = _listed(store, candidate.name) or _unlisted(task_set, candidate.name)
    earlier = [
        system_id
        for system_id in dict.fromkeys(system_id for _, system_id in turns if system_id != candidate.system_id)
        if candidate.kind in ("http", "command") or not is_asked_again(_stored(store, system_id), candidate)
    ]
    if not earlier:
        raise _no_baseline(candidate.name)
    for system_id in earlier:
        decisions = _decisions(store, system_id)
        if decisions["verdict"].last() == "block":
            blocked.add(system_id)
            continue
        for row in records("decisions", decisions.filter(verdict="promote")):
            # A promote under a wider --delta is only a what-if.
            if row["tag"] or not row["decision"].get("loosened_for_the_run"):
                promoted_at[system_id] = row["decided_at"]
    if promoted_at:
        return max(promoted_at, key=promoted_at.__getitem__)
    return next((system_id for system_id in earlier if system_id not in blocked), earlier[0])


def _stored(store: Store, system_id: str) -> System:
    return stored_system(store.read("systems", system_id).row(0, named=True))


def _no_baseline(name: str) -> EvalpipeError:
    return EvalpipeError(
        f"There is no baseline: {name} has not been run on every item in any state but its present one. Run `evalpipe "
        f"score {name}` unless you just have, change the system, and then run `evalpipe gate {name}`. To compare it "
        "with another system, pass --baseline SYSTEM."
    )


def _decisions(store: Store, system_id: str) -> pl.DataFrame:
    of_system = pl.col("candidate_id") == system_id
    rows = pl.concat(store.read("decisions", folder, where=of_system) for folder in (system_id, "releases"))
    return rows.sort("decided_at")


def _listed(store: Store, name: str) -> list[_Turn]:
    # One listing serves every name, which in a bucket saves a request.
    folder = digest(name)
    parts = (file.stem.partition("-") for file in store.names(TABLE) if file.parent.name == folder)
    return [(int(at), system_id) for at, _, system_id in parts]


def _unlisted(task_set: TaskSet, name: str) -> list[_Turn]:
    """Before a name has any turn, its attempts are the systems that were run under it, as from Dagster's UI."""
    store = task_set.workspace.store
    files = [file for file in store.names("systems") if file.stem == digest(name)]
    rows = store.read_files("systems", files).sort("first_run_at")
    return [
        turn
        for turn in rows.select(pl.col("first_run_at").dt.epoch("ns"), "system_id").rows()
        if _is_whole(task_set, turn[1])
    ]


def _is_whole(task_set: TaskSet, system_id: str) -> bool:
    rows = task_set.read("outputs", system_id, pl.col("repeat") == 1)
    return rows["item_id"].n_unique() == len(task_set.items) and rows["error"].has_nulls()
