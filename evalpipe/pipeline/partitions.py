"""How the assets are cut: the task set by version and subset, and what follows on a grid of judge by trial."""

from collections.abc import Iterator
from contextlib import suppress
from typing import get_args

import dagster as dg

from evalpipe.errors import EvalpipeError
from evalpipe.judging.judge import COMPUTED, Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.pairwise.run.requests import PairwiseComparison, comparison_of
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial, trial_of
from evalpipe.tasksets.item import Subset
from evalpipe.tasksets.run import task_sets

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
    return dg.MultiPartitionKey({"judge": judge_key(judge), "trial": trial_key(trial)})


def judge_key(judge: Judge | None) -> str:
    return f"{judge.name}@{judge.version}" if judge else NO_JUDGE


def configured_judge_keys(workspace: Workspace) -> Iterator[str]:
    """The keys of the judges that can be run here, the gate's first. Without a rubric, that is NO_JUDGE alone."""
    for name in [None, *workspace.config.judges]:
        with suppress(EvalpipeError):
            yield judge_key(resolve_judge(workspace, name))


def trial_key(trial: Trial) -> str:
    return f"{trial.system.name}@{trial.system.system_id}@{trial.task_set.version}"


def register(instance: dg.DagsterInstance, key: dg.MultiPartitionKey) -> None:
    for dimension, partitions in (("version", set_versions), ("judge", judge_versions), ("trial", trials)):
        if dimension in key.keys_by_dimension:
            instance.add_dynamic_partitions(str(partitions.name), [key.keys_by_dimension[dimension]])


def trial_at(workspace: Workspace, key: str, *, unsealed: bool) -> Trial:
    """Dagster lets anyone type a key, so nothing in it is taken on trust."""
    name, system_id, version = [*key.split("@"), "", ""][:3]
    return trial_of(task_sets.load(workspace, version, unsealed=unsealed), name, system_id)


def judge_at(workspace: Workspace, key: str) -> Judge | None:
    judge = resolve_judge(workspace, _judge_name(key))
    _require_current(judge, key)
    return judge


def comparison_at(a: Trial, b: Trial, key: str) -> PairwiseComparison:
    comparison = comparison_of(a, b, _judge_name(key))
    _require_current(comparison.judge, key)
    return comparison


def _judge_name(key: str) -> str | None:
    name = key.partition("@")[0]
    return None if key == NO_JUDGE or name == COMPUTED else name


def _require_current(judge: Judge | None, key: str) -> None:
    if (judge.version if judge else "") != key.partition("@")[2]:
        raise EvalpipeError(f"The judge {key} is not as evalpipe.yaml has it now. Choose its current version.")
