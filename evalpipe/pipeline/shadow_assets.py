"""A candidate on live traffic, and the sensor that launches it as logs arrive."""

import json
import time
from contextlib import suppress
from typing import Any

import dagster as dg
from pydantic import Field

from evalpipe.checks.version import checks_version
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.labels.run import label_files
from evalpipe.pipeline import verdicts
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.services import same_project
from evalpipe.pipeline.specs import Events, filled, table_spec
from evalpipe.shadow.run import shadow as shadowing
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored
from evalpipe.systems.system import resolve_system
from evalpipe.traffic.files import file_state, matching_files

MEANT_TAG = ".dagster/evalpipe_meant"
ASSETS = ["traffic", "shadow_items", "shadow_looks", "shadow_decisions"]


class ShadowOptions(dg.ConfigurableResource[None]):
    candidate: str = Field(description="The system to try on new requests.")
    baseline: str | None = Field(default=None, description="The system to compare with, in place of the usual one.")
    judge: str | None = Field(default=None, description="The judge, in place of the gate's.")
    max_cost: float | None = Field(default=None, description="The most that the run may spend, in US dollars.")

    def as_run_config(self) -> dict[str, Any]:
        return {"resources": {"shadow": {"config": self.model_dump(exclude_none=True)}}}


@dg.multi_asset(
    specs=[
        table_spec("shadow_items", "shadow", ["traffic"]),
        table_spec("shadow_looks", "shadow", ["traffic", "shadow_items"]),
    ]
)
def shadow_looks(context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch], shadow: ShadowOptions) -> Events:
    with launch.step():
        watch = _shadow_run(context, launch, shadow)
        watch.draw()
        past = watch.samples()
    yield filled(launch.workspace, "shadow_items", {"items": past[-1].row["size"] if past else 0})
    yield filled(launch.workspace, "shadow_looks", {"candidate": watch.system.name, "looks": len(past)})


@dg.multi_asset(specs=[table_spec("shadow_decisions", "shadow", ["shadow_looks", "decisions"])])
def shadow_decisions(
    context: dg.AssetExecutionContext, launch: dg.ResourceParam[Launch], shadow: ShadowOptions
) -> Events:
    with launch.step():
        launch.call_usage.limit = launch.call_usage.limit or shadowing.limit_of(launch.workspace, shadow.max_cost)
        answer = launch.results["shadow_decisions"] = _shadow_run(context, launch, shadow).run(launch.call_usage)
    context.log.info(verdicts.headline(answer))
    metadata = verdicts.decision_metadata(answer) | {"look": answer.shadow.look}
    yield filled(launch.workspace, "shadow_decisions", metadata)


def new_logs(context: dg.SensorEvaluationContext, workspace: Workspace) -> dg.RunRequest | str:
    """Runs `shadow` for each promoted candidate when the logs have changed, one candidate at a time."""
    settings, logs = workspace.config.shadow, workspace.config.logs
    if not (settings.sensor and logs):
        return "Set shadow.sensor to true, beside logs, to have promoted candidates called on new requests."
    if not all(run.is_finished for run in context.instance.get_runs(dg.RunsFilter(job_name="shadow"), limit=10)):
        return "A candidate is being shadowed."
    watched = [watch for watch in shadowing.promoted(workspace) if watch.has_later_logs()]
    paths = [*logs.path, *(logs.join.path if logs.join and workspace.config.predictions else ())]
    state = digest([file_state(workspace, path) for path in matching_files(workspace, paths)]) if watched else None
    launched = json.loads(context.cursor or "{}")
    for watch in watched:
        seen, at = launched.get(watch.system.system_id, (None, 0))
        if seen != state and time.time() - at >= settings.every_minutes * 60:
            context.update_cursor(json.dumps(launched | {watch.system.system_id: (state, time.time())}))
            judge = watch.judge.name if watch.judge and watch.judge.name in workspace.config.judges else None
            return dg.RunRequest(run_config=ShadowOptions(candidate=watch.system.name, judge=judge).as_run_config())
    return "No promoted candidate has new logs to be tried on yet."


def _shadow_run(context: dg.AssetExecutionContext, launch: Launch, options: ShadowOptions) -> shadowing.ShadowRun:
    tags = context.run.tags
    watch = shadowing.watch(launch.workspace, options.candidate, options.baseline, options.judge)
    if MEANT_TAG in tags and tags[MEANT_TAG] != meaning(watch):
        raise same_project.out_of_date(
            "the candidate, the baseline, the judges, the checks, the labels or the mirror's logs"
        )
    return watch


def meaning(watch: shadowing.ShadowRun) -> str:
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
