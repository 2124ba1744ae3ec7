"""How the assets are cut: the task set by version and subset, and what follows on a grid of judge by trial."""

from typing import get_args

import dagster as dg

from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.judging.judge import COMPUTED, Judge, resolve_judge
from evalpipe.steps import task_sets
from evalpipe.steps.trials import Trial, trial_of
from evalpipe.tasksets.item import Subset

SUBSETS: tuple[str, ...] = get_args(Subset)
NO_JUDGE = "none"

set_versions = dg.DynamicPartitionsDefinition(name="set_versions")
judge_versions = dg.DynamicPartitionsDefinition(name="judge_versions")
trials = dg.DynamicPartitionsDefinition(name="trials")

by_subset = dg.MultiPartitionsDefinition({"version": set_versions, "subset": dg.StaticPartitionsDefinition(SUBSETS)})
grid = dg.MultiPartitionsDefinition({"judge": judge_versions, "trial": trials})


def subset_key(version: str, subset: str = "rotating") -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey({"version": version, "subset": subset})


def grid_key(trial: Trial, judge: Judge | None) -> dg.MultiPartitionKey:
    return dg.MultiPartitionKey(
        {
            "judge": f"{judge.name}@{judge.version}" if judge else NO_JUDGE,
            "trial": f"{trial.system.name}@{trial.system.system_id}@{trial.task_set.version}",
        }
    )


def register(instance: dg.DagsterInstance, key: dg.MultiPartitionKey) -> None:
    for dimension, partitions in (("version", set_versions), ("judge", judge_versions), ("trial", trials)):
        if dimension in key.keys_by_dimension:
            instance.add_dynamic_partitions(str(partitions.name), [key.keys_by_dimension[dimension]])


def trial_at(project: Project, key: str, *, unsealed: bool) -> Trial:
    """Dagster lets anyone type a key, so nothing in it is taken on trust."""
    name, system_id, version = [*key.split("@"), "", ""][:3]
    return trial_of(task_sets.load(project, version, unsealed=unsealed), name, system_id)


def judge_at(project: Project, key: str) -> Judge | None:
    name, _, version = key.partition("@")
    judge = resolve_judge(project, None if key == NO_JUDGE or name == COMPUTED else name)
    if (judge.version if judge else "") != version:
        raise EvalpipeError(f"The judge {key} is not as evalpipe.yaml has it now. Choose its current version.")
    return judge
