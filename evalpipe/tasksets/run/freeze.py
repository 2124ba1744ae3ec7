"""The task set as `freeze` and `rotate` make and describe it."""

from collections import Counter
from typing import Any, get_args

from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Subset
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet

FIRST = "v1"


def version_for(workspace: Workspace, tick: str | None) -> str:
    """The version that a rotation is to make. A tick that has made one makes no other."""
    task_sets.load(workspace)
    made = workspace.store.read("task_sets").filter(tick=tick or "")["set_version"]
    return str(made[0]) if len(made) else task_sets.next_version(workspace)


def subset_sizes(task_set: TaskSet) -> Counter[str]:
    sizes = Counter[str](item.subset for item in task_set.items)
    sizes["sealed"] = task_set.sealed_count
    return sizes


def summary(task_set: TaskSet) -> dict[str, Any]:
    """What the commands that add a version print. Sealed items count by their ids, which the open store lists."""
    sizes = subset_sizes(task_set)
    versions = task_sets.versions(task_set.workspace)
    earlier = versions[: versions.index(task_set.version)]
    before = task_sets.load(task_set.workspace, earlier[-1]) if earlier else None
    old_ids = before.listed_ids if before else frozenset()
    old_strata = before.slices if before else task_set.slices
    shown = ("stratum", "weight", "requests", "open_items", "sealed_items")
    return {
        "task_set": task_set.version,
        "set_digest": task_set.about.set_digest,
        "requests": task_set.about.requests,
        "items": sizes.total(),
        "subsets": {subset: sizes[subset] for subset in get_args(Subset)},
        "kept": len(task_set.listed_ids & old_ids),
        "added": len(task_set.listed_ids - old_ids),
        "retired": len(old_ids - task_set.listed_ids),
        "new_strata": [name for name in task_set.slices if name not in old_strata],
        "pseudonymised": sum(bool(item.replaced) for item in task_set.items),
        "strata": [{name: getattr(row, name) for name in shown} for row in task_set.strata],
        "notes": task_set.about.notes,
    }
