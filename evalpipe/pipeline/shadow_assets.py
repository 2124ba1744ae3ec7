"""The candidate in the tag evalpipe/candidate on live traffic, and the sensor that launches it as logs arrive."""

import json
import time
from contextlib import suppress

import dagster as dg

from evalpipe.checks.version import checks_version
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.judge import resolve_judge
from evalpipe.labels.run import label_files
from evalpipe.pipeline.cells import decision_metadata
from evalpipe.pipeline.launch import BASELINE_TAG, JUDGE_TAG, Launch
from evalpipe.pipeline.specs import Events, table_spec
from evalpipe.pipeline.workers import remote_runs
from evalpipe.shadow.run import shadow
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.systems.system import resolve_system
from evalpipe.traffic.files import file_state, matching_files

CANDIDATE_TAG = "evalpipe/candidate"
MAX_COST_TAG = "evalpipe/max_cost"
MEANT_TAG = ".dagster/evalpipe_meant"
ASSETS = ["traffic", "shadow_items", "shadow_looks", "shadow_decisions"]


@dg.multi_asset(
    specs=[
        table_spec("shadow_items", "shadow", ["traffic"]),
        table_spec("shadow_looks", "shadow", ["traffic", "shadow_items"]),
    ]
)
def shadow_looks(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        watch = _watch(context, launch)
        watch.draw()
        past = watch.samples()
    yield dg.MaterializeResult(asset_key="shadow_items", metadata={"items": past[-1].look.size if past else 0})
    yield dg.MaterializeResult(asset_key="shadow_looks", metadata={"candidate": watch.system.name, "looks": len(past)})


@dg.multi_asset(specs=[table_spec("shadow_decisions", "shadow", ["shadow_looks", "decisions"])])
def shadow_decisions(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch]) -> Events:
    with launch.step():
        max_cost = float(context.run.tags[MAX_COST_TAG]) if MAX_COST_TAG in context.run.tags else None
        launch.call_usage.limit = launch.call_usage.limit or shadow.limit_of(launch.workspace, max_cost)
        answer = launch.results["shadow_decisions"] = _watch(context, launch).run(launch.call_usage)
    yield dg.MaterializeResult(metadata=decision_metadata(answer) | {"look": answer["shadow"]["look"]})


def new_logs(context: dg.SensorEvaluationContext, workspace: Workspace) -> dg.RunRequest | str:
    """Runs `shadow` for each promoted candidate when the logs have changed, one candidate at a time."""
    settings, logs = workspace.config.shadow, workspace.config.logs
    if not (settings.sensor and logs):
        return "Set shadow.sensor to true, beside logs, to have promoted candidates called on new requests."
    if not all(run.is_finished for run in context.instance.get_runs(dg.RunsFilter(job_name="shadow"), limit=10)):
        return "A candidate is being shadowed."
    watched = [watch for watch in shadow.promoted(workspace) if watch.has_later_logs()]
    paths = [*logs.path, *(logs.join.path if logs.join and workspace.config.predictions else ())]
    state = digest([file_state(workspace, path) for path in matching_files(workspace, paths)]) if watched else None
    launched = json.loads(context.cursor or "{}")
    for watch in watched:
        seen, at = launched.get(watch.system.system_id, (None, 0))
        if seen != state and time.time() - at >= settings.every_minutes * 60:
            context.update_cursor(json.dumps(launched | {watch.system.system_id: (state, time.time())}))
            judge = watch.judge and watch.judge.name in workspace.config.judges and {JUDGE_TAG: watch.judge.name}
            return dg.RunRequest(tags={CANDIDATE_TAG: watch.system.name, **(judge or {})})
    return "No promoted candidate has new logs to be tried on yet."


def _watch(context: dg.AssetExecutionContext, launch: Launch) -> shadow.ShadowRun:
    tags = context.run.tags
    if CANDIDATE_TAG not in tags:
        raise EvalpipeError(f"Name the candidate in the run's tag {CANDIDATE_TAG}.")
    watch = shadow.watch(launch.workspace, tags[CANDIDATE_TAG], tags.get(BASELINE_TAG), tags.get(JUDGE_TAG))
    if MEANT_TAG in tags and tags[MEANT_TAG] != meaning(watch):
        raise remote_runs.differs(
            "the candidate, the baseline, the judges, the checks, the labels or the mirror's logs"
        )
    return watch


def meaning(watch: shadow.ShadowRun) -> str:
    """What the names stand for here. In a worker's checkout they could stand for other code."""
    workspace, policy = watch.workspace, watch.workspace.config.gate
    baseline = watch.baseline or policy.baseline
    judges = [watch.judge, policy.second_judge and resolve_judge(workspace, policy.second_judge)]
    return digest(
        [watch.system.system_id, baseline and _id_of(workspace, baseline)],
        [judge and judge.version for judge in judges],
        checks_version(workspace),
        label_files.unread(workspace),
        mirrored.file_names(workspace),
    )


def _id_of(workspace: Workspace, name: str) -> str | None:
    """None for a system that cannot be told here, which a look then never calls."""
    with suppress(EvalpipeError):
        return resolve_system(workspace, name).system_id
    return None
