"""From the logs to a task set."""

from collections.abc import Iterator
from dataclasses import asdict

import dagster as dg
from pydantic import Field

from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.cells import ROWS
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.partitions import SUBSETS, by_subset, register, subset_key
from evalpipe.pipeline.reporting import DATA_VERSION
from evalpipe.pipeline.specs import Events, contract_check, filled, reported, table_spec
from evalpipe.store.validation import counting_validated
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.run import adversarial, freeze, outcomes, set_topics, task_sets
from evalpipe.tasksets.run.task_sets import TaskSet, versions
from evalpipe.traffic.run import ingest


class DrawOptions(dg.Config):
    version: str = Field(
        default="", description="The version to draw. If empty, the partition's; in the job `rotate`, the one after it."
    )
    tick: str | None = Field(default=None, description="The time of a scheduled rotation. One tick draws one version.")
    adversarial_file: str = Field(
        default="", description="A file of items to add as the partition's version, with no draw."
    )
    against: str = Field(default="", description="The system that the adversarial items were written against.")


@dg.multi_asset(specs=[table_spec("traffic", "traffic")], check_specs=[contract_check("traffic")], can_subset=True)
def traffic(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step(), counting_validated(with_suite=launch.is_served) as validated:
        outcomes.validate(launch.workspace)
        result = launch.results["traffic"] = ingest.run(launch.workspace)
        outcomes.run(launch.workspace)
        mirrored.run(launch.workspace)
        set_topics.catch_up(launch.workspace, task_sets.newest_topics(launch.workspace))
    counts = {name: value for name, value in asdict(result).items() if isinstance(value, int)}
    metadata = {"dagster/row_count": result.requests, **counts}
    yield from reported(context, [filled(launch.workspace, "traffic", metadata)], validated)


@dg.multi_asset(
    specs=[
        table_spec("strata", "task_set", ["traffic"], by_subset),
        table_spec("items", "task_set", ["traffic", "strata"], by_subset),
        table_spec("reserve_items", "task_set", ["traffic", "strata", "items"], by_subset),
    ],
    check_specs=[contract_check("strata"), contract_check("items"), contract_check("reserve_items")],
    can_subset=True,
)
def task_set(context: dg.AssetExecutionContext, config: DrawOptions, launch: dg.ResourceParam[Launch]) -> Events:
    """One draw makes every subset of a version, whichever of them the run is for."""
    with launch.step(), counting_validated(with_suite=launch.is_served) as validated:
        known = versions(launch.workspace)
        drawn = _draw(launch.workspace, _version_to_draw(context, launch.workspace, config), config)
    if drawn.version in known:
        context.log.info(f"{drawn.version} was drawn before, and never changes. The job `rotate` draws a new version.")
    else:
        context.log.info(f"The task set {drawn.version} is drawn.")
    register(context.instance, subset_key(drawn.version))
    results: list[dg.MaterializeResult[None]] = []
    for event in subset_events(drawn):
        if event.partition == context.partition_key:
            version = dg.DataVersion(drawn.about.set_digest)
            results.append(
                dg.MaterializeResult(asset_key=event.asset_key, metadata=event.metadata, data_version=version)
            )
        else:
            context.log_event(event)
    yield from reported(context, results, validated)


def subset_events(drawn: TaskSet) -> Iterator[dg.AssetMaterialization]:
    """An event for each table and subset of this version. The subsets share its strata and its reserve."""
    sizes, set_digest = freeze.subset_sizes(drawn), drawn.about.set_digest
    for subset in SUBSETS:
        counts = {"strata": len(drawn.strata), "items": sizes[subset], "reserve_items": drawn.reserve_size}
        for table, rows in counts.items():
            yield dg.AssetMaterialization(
                table,
                partition=subset_key(drawn.version, subset),
                metadata={ROWS: rows, "set_digest": set_digest},
                tags={DATA_VERSION: set_digest},
            )


def _version_to_draw(context: dg.AssetExecutionContext, workspace: Workspace, options: DrawOptions) -> str:
    """A person can choose only among the versions that exist, so `rotate` by hand draws the one after theirs."""
    if options.version or options.tick:
        return options.version or freeze.version_for(workspace, options.tick)
    chosen, known = context.multi_partition_key.keys_by_dimension["version"], versions(workspace)
    if context.job_name != "rotate":
        return str(chosen)
    if chosen in known[:-1]:
        raise EvalpipeError(
            f"Nothing was drawn, because {chosen} already has a successor. To rotate again, launch this job on one "
            f"partition of the newest version, {known[-1]}."
        )
    return freeze.version_for(workspace, tick=None)


def _draw(workspace: Workspace, version: str, options: DrawOptions) -> TaskSet:
    if options.adversarial_file:
        against = resolve_system(workspace, options.against)
        return adversarial.run(workspace, version, options.adversarial_file, against.name, against.prompt_mark)
    return draw_task_set(workspace, version, options.tick)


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
        return dg.RunRequest(
            run_key=tick, partition_key=key, run_config={"ops": {"task_set": {"config": {"tick": tick}}}}
        )

    return rotation
