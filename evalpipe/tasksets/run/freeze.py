"""Names the version that `freeze` or `rotate` is to make, and sums up a version that has been made."""

from collections import Counter
from typing import get_args

from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Subset
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.tasksets.summary import StratumSummary, TaskSetSummary
from evalpipe.traffic.ingested import Ingested

FIRST = "v1"


def version_for(workspace: Workspace, tick: str | None) -> str:
    """Return the version that a rotation is to make. A tick of the schedule that has made one gets the same again."""
    task_sets.as_stored(workspace)  # This raises if there is no set to rotate.
    made = workspace.store.read("task_sets").filter(tick=tick or "")["set_version"]
    return str(made[0]) if len(made) else task_sets.next_version(workspace)


def subset_sizes(task_set: TaskSet) -> Counter[str]:
    sizes = Counter[str](item.subset for item in task_set.items)
    sizes["sealed"] = task_set.sealed_count
    return sizes


def summary(task_set: TaskSet, *, new: bool, ingest: Ingested | None = None) -> TaskSetSummary:
    """Compare a version with the one before it. The open store lists the sealed items' ids, so the seal stays shut."""
    sizes = subset_sizes(task_set)
    versions = task_sets.versions(task_set.workspace)
    earlier = versions[: versions.index(task_set.version)]
    previous = task_sets.as_stored(task_set.workspace, earlier[-1]) if earlier else None
    old_ids = previous.listed_ids if previous else frozenset()
    return TaskSetSummary(
        task_set=task_set.version,
        set_digest=task_set.about.set_digest,
        requests=task_set.about.requests,
        items=sizes.total(),
        subsets={subset: sizes[subset] for subset in get_args(Subset)},
        reserve=task_set.reserve_size,
        kept=len(task_set.listed_ids & old_ids),
        added=len(task_set.listed_ids - old_ids),
        retired=len(old_ids - task_set.listed_ids),
        new_strata=[name for name in task_set.slices if previous and name not in previous.slices],
        pseudonymised=sum(bool(item.replaced) for item in task_set.items),
        strata=[
            StratumSummary(row.stratum, row.weight, row.requests, row.open_items, row.sealed_items, row.reserve_size)
            for row in task_set.strata
        ],
        notes=task_set.about.notes,
        new=new,
        ingest=ingest,
    )
