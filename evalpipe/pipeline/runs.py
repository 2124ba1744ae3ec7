"""Runs in this process, on the project's instance, so that a command's work shows in the UI under its job."""

import json
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import Any

import dagster as dg

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge
from evalpipe.labelling.run.label_sheets import ExportResult, Order
from evalpipe.monitoring.results import MonitorResult
from evalpipe.pairwise.run.requests import PairwiseComparison
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.instance import SHOWN_UNDER, open_instance, outages_explained
from evalpipe.pipeline.launch import BASELINE_TAG, JUDGE_TAG, ORDER_TAG, RELEASE_TAG, STAGED_TAG, Launch
from evalpipe.pipeline.liveness import alive
from evalpipe.pipeline.partitions import grid_key, judge_key, register, subset_key
from evalpipe.pipeline.shadow_assets import CANDIDATE_TAG
from evalpipe.pipeline.task_set_assets import AGAINST_TAG, FILE_TAG
from evalpipe.pipeline.workers import sharding
from evalpipe.pipeline.workers.remote_runs import with_workers
from evalpipe.shadow.run.shadow import watch
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run.freeze import FIRST
from evalpipe.traffic.run.ingest import Ingested

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ingest(workspace: Workspace) -> Ingested:
    result: Ingested = run(Launch(workspace), "ingest")["traffic"]
    return result


def freeze(workspace: Workspace) -> Ingested:
    result: Ingested = run(Launch(workspace), "freeze", subset_key(FIRST))["traffic"]
    return result


def rotate(workspace: Workspace, version: str) -> Ingested:
    result: Ingested = run(Launch(workspace), "rotate", subset_key(version))["traffic"]
    return result


def add_adversarial(workspace: Workspace, version: str, file: str, against: str) -> None:
    run(Launch(workspace), "add_adversarial", subset_key(version), {FILE_TAG: file, AGAINST_TAG: against})


def check(trial: Trial, call_usage: CallUsage) -> None:
    run(Launch(trial.workspace, call_usage), "check", grid_key(trial, None))


def score(trial: Trial, judge: Judge | None, call_usage: CallUsage) -> None:
    run(Launch(trial.workspace, call_usage), "score", grid_key(trial, judge))


def export_sheets(workspace: Workspace, order: Order) -> ExportResult:
    tags = {ORDER_TAG: json.dumps(asdict(order))}
    result: ExportResult = run(Launch(workspace), "export_sheets", tags=tags)["label_sheets"]
    return result


def agreement(workspace: Workspace) -> None:
    run(Launch(workspace), "measure_agreement")


def qualify(workspace: Workspace, judge: Judge, call_usage: CallUsage) -> None:
    run(Launch(workspace, call_usage), "qualify", tags={JUDGE_TAG: judge.name})


def compare(contest: PairwiseComparison, call_usage: CallUsage) -> None:
    a, b = contest.trials
    tags = {BASELINE_TAG: f"{b.system.name}@{b.system.system_id}"}
    run(Launch(contest.workspace, call_usage), "compare", grid_key(a, contest.judge), tags)


def backfill(trials: Sequence[Trial], judge: Judge, call_usage: CallUsage) -> dict[str, Any]:
    """A run for each trial, as the UI's backfill makes, so that one that is cut short keeps the trials before it."""
    workspace = trials[0].workspace
    # A spending limit is kept by one process, and a batch's answers are in this machine's journal.
    if with_workers(workspace) and not (call_usage.limit or call_usage.batch):
        sharding.backfill(trials, judge, call_usage)
    else:
        for trial in trials:
            run(Launch(workspace, call_usage), "backfill", grid_key(trial, judge))
    result: dict[str, Any] = run(Launch(workspace), "compare_verdicts", judge_key(judge))["changed_verdicts"]
    return result


def monitor(workspace: Workspace) -> MonitorResult:
    result: MonitorResult = run(Launch(workspace), "monitor")["monitor_runs"]
    return result


def shadow(
    workspace: Workspace, candidate: str, baseline: str | None, judge: str | None, call_usage: CallUsage
) -> dict[str, Any]:
    given = {CANDIDATE_TAG: candidate, BASELINE_TAG: baseline, JUDGE_TAG: judge}
    tags = {tag: name for tag, name in given.items() if name}
    if with_workers(workspace):
        return sharding.shadow(watch(workspace, candidate, baseline, judge), tags, call_usage)
    answer: dict[str, Any] = run(Launch(workspace, call_usage), "shadow", tags=tags)["shadow_decisions"]
    return answer


def gate(request: GateRequest, call_usage: CallUsage) -> dict[str, Any]:
    baseline = request.baseline.system
    tags = {BASELINE_TAG: f"{baseline.name}@{baseline.system_id}"} | ({RELEASE_TAG: request.tag} if request.tag else {})
    tags |= {STAGED_TAG: "true"} if request.in_rounds else {}
    key = grid_key(request.candidate, request.judge)
    answer: dict[str, Any] = run(
        Launch(request.workspace, call_usage), "release" if request.tag else "gate", key, tags
    )["decisions"]
    return answer


def run(launch: Launch, job: str, key: str | None = None, tags: Mapping[str, str] | None = None) -> dict[str, Any]:
    """The results of a job's assets. A step's error is raised as it was; a failed check is a result."""
    # Inside a caller's running loop, as in a notebook, Dagster skips the clean-up of a loop that no asset here uses.
    warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'", RuntimeWarning, "dagster")
    with (
        outages_explained(launch.workspace),
        open_instance(launch.workspace) as instance,
        alive(launch.workspace) as lock,
    ):
        if isinstance(key, dg.MultiPartitionKey):
            register(instance, key)
        outcome = (
            definitions(launch)
            .resolve_job_def(job)
            .execute_in_process(
                _QUIET, instance, key, raise_on_error=False, tags={**SHOWN_UNDER, **lock, **(tags or {})}
            )
        )
    if launch.error is not None:
        raise launch.error
    for event in outcome.get_step_failure_events():
        failure = event.step_failure_data.error
        if failure and failure.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure and failure.cls_name != "DagsterAssetCheckFailedError":
            raise RuntimeError(failure.to_string())
    return launch.results
