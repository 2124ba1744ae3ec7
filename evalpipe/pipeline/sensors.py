"""What the daemon watches. Each tick reads evalpipe.yaml anew, so an edit needs no restart."""

from collections.abc import Callable, Iterator
from pathlib import Path

import dagster as dg

from evalpipe.checks.options import open_valid_workspace
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.liveness import end_dead_runs
from evalpipe.pipeline.partitions import NO_JUDGE, judge_versions
from evalpipe.pipeline.recovery import Recovery
from evalpipe.pipeline.shadow_assets import new_logs
from evalpipe.pipeline.tag_job import config_for
from evalpipe.pipeline.trial_assets import OF_STORED_OUTPUTS
from evalpipe.releases.run import release_tags
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import task_sets

_ON = dg.DefaultSensorStatus.RUNNING
_EVERY_S = 15
_MOST_ATTEMPTS = 3
_RECENT = 200
_EVENTS_PER_TICK = 1000
_UNDER_WAY = [dg.DagsterRunStatus.NOT_STARTED, dg.DagsterRunStatus.STARTED]


def sensors(root: Path) -> list[dg.SensorDefinition]:
    return [
        _on_project(root, store),
        _on_project(root, new_tags, "release_at_tag"),
        _on_project(root, new_logs, "shadow"),
        finished_backfills,
    ]


def _on_project(
    root: Path, tick: Callable[[dg.SensorEvaluationContext, Workspace], dg.RunRequest | str], job: str | None = None
) -> dg.SensorDefinition:
    """A tick gives a run, or the reason for none. A slip in evalpipe.yaml is such a reason, and needs no traceback."""

    def evaluate(context: dg.SensorEvaluationContext) -> dg.RunRequest | dg.SkipReason:
        try:
            outcome = tick(context, open_valid_workspace(root))
        except (EvalpipeError, OSError) as error:
            outcome = str(error)
        return dg.SkipReason(outcome) if isinstance(outcome, str) else outcome

    return dg.sensor(
        job, name=tick.__name__, description=tick.__doc__, minimum_interval_seconds=_EVERY_S, default_status=_ON
    )(evaluate)


def store(context: dg.SensorEvaluationContext, workspace: Workspace) -> str:
    """Keeps the grid in step with the store and evalpipe.yaml, and ends the runs whose process has died."""
    end_dead_runs(context.instance, workspace)
    recovery = Recovery(context.instance, workspace)
    if recovery.state != context.cursor:
        recovery.add_partitions()
        # A run reports its own work, with more to say about it.
        if context.instance.get_runs_count(dg.RunsFilter(statuses=_UNDER_WAY)):
            return "Waiting for a run to end."
        recovery.remove_partitions()
        if not recovery.report_work():
            return "Catching up with the store."
        context.update_cursor(recovery.state)
    return "The grid is in step with the store."


def new_tags(context: dg.SensorEvaluationContext, workspace: Workspace) -> dg.RunRequest | str:
    """Gates each new git tag that matches release.tags. One at a time, as each may be the next one's baseline."""
    if workspace.config.release is None:
        return f"{CONFIG_FILE} has no release section."
    recent = context.instance.get_runs(dg.RunsFilter(job_name="release_at_tag"), limit=_RECENT)
    if not all(run.is_finished for run in recent):
        return "A tag is being gated."
    for tag in release_tags.waiting(workspace):
        if not task_sets.versions(workspace):
            return "A tag is waiting for a task set. Run `evalpipe freeze`."
        # A run that ends by itself records its tag, so these were killed or cancelled.
        cut_short = [run.status for run in recent if run.run_config == config_for(tag.name)]
        if len(cut_short) < _MOST_ATTEMPTS and dg.DagsterRunStatus.CANCELED not in cut_short:
            return dg.RunRequest(
                run_key=f"{tag.name} {len(cut_short) + 1}", run_config=config_for(tag.name), tags={"git_tag": tag.name}
            )
        release_tags.record(workspace, tag, "failed")
    note = release_tags.passed_over_note(workspace) or "Every tag has a verdict."
    # The sensor's page shows its cursor, and does not show why a tick was skipped.
    context.update_cursor(note)
    return note


@dg.sensor(job_name="compare_verdicts", minimum_interval_seconds=_EVERY_S, default_status=_ON)
def finished_backfills(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
    """Ends a backfill from the UI, of one trial or of many, with the verdicts that its judge would change."""
    instance = context.instance
    is_backfilling = any(backfill.status.value == "REQUESTED" for backfill in instance.get_backfills(limit=10))
    if is_backfilling or instance.get_runs_count(dg.RunsFilter(job_name="backfill", statuses=_UNDER_WAY)):
        return
    last_seen = int(context.cursor) if context.cursor and context.cursor.isdecimal() else None
    unseen = dg.AssetRecordsFilter(dg.AssetKey("scores"), after_storage_id=last_seen)
    records = instance.fetch_materializations(unseen, _EVENTS_PER_TICK, ascending=True).records
    last_backfilled = {
        str(record.partition_key).partition("|")[0]: record.storage_id
        for record in records
        if record.asset_materialization
        and record.asset_materialization.metadata.get(OF_STORED_OUTPUTS) == dg.MetadataValue.bool(True)
    }
    for judge, storage_id in last_backfilled.items():
        # `evalpipe backfill` compares the verdicts itself.
        compared = dg.AssetRecordsFilter(dg.AssetKey("changed_verdicts"), [judge], after_storage_id=storage_id)
        is_offered = judge != NO_JUDGE and instance.has_dynamic_partition(str(judge_versions.name), judge)
        if is_offered and not instance.fetch_materializations(compared, 1).records:
            yield dg.RunRequest(run_key=f"{judge} {storage_id}", partition_key=judge)
    if records:
        context.update_cursor(str(records[-1].storage_id))
