"""From the logs to a task set."""

from dataclasses import asdict

import dagster as dg

from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import SUBSETS, by_subset, register, subset_key
from evalpipe.pipeline.specs import Events, contract_check, reported, table_spec
from evalpipe.store.contracts import counting_validated
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.run import adversarial, freeze, outcomes
from evalpipe.tasksets.run.task_sets import TaskSet, versions
from evalpipe.traffic.run import ingest

TICK_TAG = "evalpipe/tick"
FILE_TAG = "evalpipe/adversarial_file"
AGAINST_TAG = "evalpipe/against"


@dg.multi_asset(specs=[table_spec("traffic", "traffic")], check_specs=[contract_check("traffic")], can_subset=True)
def traffic(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step(), counting_validated() as validated:
        outcomes.validate(launch.workspace)
        result = launch.results["traffic"] = ingest.run(launch.workspace)
        outcomes.run(launch.workspace)
        mirrored.run(launch.workspace)
    counts = {name: value for name, value in asdict(result).items() if isinstance(value, int)}
    metadata = {"dagster/row_count": result.requests, **counts}
    yield from reported(context, [dg.MaterializeResult(asset_key="traffic", metadata=metadata)], validated)


@dg.multi_asset(
    specs=[
        table_spec("strata", "task_set", ["traffic"], by_subset),
        table_spec("items", "task_set", ["traffic", "strata"], by_subset),
    ],
    check_specs=[contract_check("strata"), contract_check("items")],
    can_subset=True,
)
def task_set(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    """One draw makes every subset of a version, whichever of them the run is for."""
    with launch.step(), counting_validated() as validated:
        drawn = launch.results["items"] = _draw(context, launch)
    counts = freeze.subset_sizes(drawn)
    results: list[dg.MaterializeResult[None]] = []
    for subset in SUBSETS:
        key = subset_key(drawn.version, subset)
        for table, rows in (("strata", len(drawn.strata)), ("items", counts[subset])):
            metadata: dict[str, int | str] = {"dagster/partition_row_count": rows, "set_digest": drawn.about.set_digest}
            if key == context.partition_key:
                results.append(dg.MaterializeResult(asset_key=table, metadata=metadata))
            else:
                context.log_event(dg.AssetMaterialization(table, partition=key, metadata=metadata))
    yield from reported(context, results, validated)


def _draw(context: dg.AssetExecutionContext, launch: Launch) -> TaskSet:
    version, tags = context.multi_partition_key.keys_by_dimension["version"], context.run.tags
    if FILE_TAG in tags:
        against = resolve_system(launch.workspace, tags[AGAINST_TAG])
        return adversarial.run(launch.workspace, version, tags[FILE_TAG], against.name, against.prompt_mark)
    if TICK_TAG in tags:
        version = freeze.version_for(launch.workspace, tags[TICK_TAG])
    return draw_task_set(launch.workspace, version, tags.get(TICK_TAG))


def rotation_schedule(workspace: Workspace) -> dg.ScheduleDefinition:
    @dg.schedule(
        cron_schedule=workspace.config.task_set.rotate_cron,
        job_name="rotate",
        execution_timezone="UTC",
        default_status=dg.DefaultScheduleStatus.RUNNING,
    )
    def rotation(context: dg.ScheduleEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        """Draws the next version of the task set, at task_set.rotate_cron."""
        if not versions(workspace):
            return dg.SkipReason("There is no task set to rotate. Run `evalpipe freeze`.")
        tick = context.scheduled_execution_time.isoformat()
        version = freeze.version_for(workspace, tick)
        if version in versions(workspace):
            return dg.SkipReason(f"This tick has drawn {version}.")
        register(context.instance, key := subset_key(version))
        return dg.RunRequest(run_key=tick, partition_key=key, tags={TICK_TAG: tick})

    return rotation
