"""Runs and sensor ticks as the UI and the daemon would start them, in this process."""

import dagster as dg
from dagster._core.definitions.data_version import CachingStaleStatusResolver
from dagster._core.loader import LoadingContextForTest

from evalpipe.judging.run.judges import resolve_judge
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.instance import open_instance
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import grid_key, register
from evalpipe.systems.run.trials import trial_of
from evalpipe.tasksets.run import task_sets

QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def cell(folder, system, judge=None):
    project = folder.project
    return grid_key(trial_of(task_sets.load(project), system), resolve_judge(project, judge))


def gate_config(**options):
    return {"resources": {"gate": {"config": options}}}


def launch(folder, job, key=None, tags=None, assets=None, config=None):
    """The run's result, and its Launch."""
    state = Launch(folder.project)
    with open_instance(folder.project) as instance:
        if key:
            register(instance, key)
        selection = assets and [dg.AssetKey(name) for name in assets]
        job_def = definitions(state).resolve_job_def(job)
        result = job_def.execute_in_process(
            QUIET | (config or {}), instance, key, False, asset_selection=selection, tags=tags
        )
    return result, state


def tick(folder, sensor):
    loaded = definitions(Launch(folder.project))
    with (
        open_instance(folder.project) as instance,
        dg.build_sensor_context(instance_ref=instance.get_ref(), definitions=loaded) as context,
    ):
        return loaded.resolve_sensor_def(sensor).evaluate_tick(context)


def statuses(folder, asset, *keys):
    """FRESH, STALE or MISSING, as the UI works it out."""
    graph = definitions(Launch(folder.project)).resolve_asset_graph()
    with open_instance(folder.project) as instance:
        resolver = CachingStaleStatusResolver(instance, graph, LoadingContextForTest(instance))
        return [resolver.get_status(dg.AssetKey(asset), key).value for key in keys]
