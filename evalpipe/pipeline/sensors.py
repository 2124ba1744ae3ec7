"""What the daemon watches. Each tick reads evalpipe.yaml anew, so an edit needs no restart."""

from collections.abc import Callable, Iterator
from pathlib import Path

import dagster as dg

from evalpipe.checks.options import open_valid_workspace
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError
from evalpipe.pipeline.launch import BACKFILL_TAG, RELEASE_TAG
from evalpipe.pipeline.liveness import end_dead_runs
from evalpipe.pipeline.recovery import Recovery
from evalpipe.pipeline.shadow_assets import new_logs
from evalpipe.releases.run import release_tags
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import task_sets

_ON = dg.DefaultSensorStatus.RUNNING
_EVERY_S = 15
_MOST_ATTEMPTS = 3
_RECENT = 200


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
        if context.instance.get_runs_count(dg.RunsFilter(statuses=[dg.DagsterRunStatus.STARTED])):
            return "Waiting for a run to end."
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
        cut_short = [run.status for run in recent if run.tags.get(RELEASE_TAG) == tag.name]
        if len(cut_short) < _MOST_ATTEMPTS and dg.DagsterRunStatus.CANCELED not in cut_short:
            return dg.RunRequest(run_key=f"{tag.name} {len(cut_short) + 1}", tags={RELEASE_TAG: tag.name})
        release_tags.record(workspace, tag, "failed")
    return "There is no new tag."


@dg.sensor(job_name="compare_verdicts", minimum_interval_seconds=_EVERY_S, default_status=_ON)
def finished_backfills(context: dg.SensorEvaluationContext) -> Iterator[dg.RunRequest]:
    """Ends a backfill from the UI with the verdicts that each of its judges would change."""
    for backfill in context.instance.get_backfills(limit=10):
        if backfill.status.value.startswith("COMPLETED") and backfill.backfill_id not in (context.cursor or ""):
            runs = context.instance.get_runs(dg.RunsFilter(tags={BACKFILL_TAG: backfill.backfill_id}))
            judged = (run for run in runs if run.is_success and run.job_name != "compare_verdicts")
            for judge in {run.tags.get("dagster/partition/judge", "") for run in judged}:
                if "@" in judge:
                    yield dg.RunRequest(run_key=f"{backfill.backfill_id} {judge}", partition_key=judge)
            context.update_cursor(f"{backfill.backfill_id} {context.cursor or ''}"[:500])
