"""Runs in this process, on the project's instance, so that a command's work shows in the UI under its job."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import dagster as dg

from evalpipe.calls.usage import CallUsage
from evalpipe.gate.result import GateResult
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge
from evalpipe.judging.tuning import TuneResult
from evalpipe.pairwise.run.requests import PairwiseComparison
from evalpipe.pipeline.grid_runs import GateOptions
from evalpipe.pipeline.instance import SHOWN_UNDER, open_instance, outages_explained
from evalpipe.pipeline.jobs import asset_jobs
from evalpipe.pipeline.label_assets import QualifyOptions, SheetOptions
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.liveness import alive
from evalpipe.pipeline.partitions import (
    NO_JUDGE,
    configured_judge_keys,
    grid_key,
    judge_key,
    register,
    subset_key,
    trial_key,
)
from evalpipe.pipeline.services.run_queue import has_workers
from evalpipe.pipeline.shadow_assets import ShadowOptions
from evalpipe.pipeline.task_set_assets import DrawOptions
from evalpipe.pipeline.workers import sharding
from evalpipe.releases.backfill_result import BackfillResult
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run.shadow import watch
from evalpipe.store.workspace import Workspace
from evalpipe.systems.commits.finding import GIT
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.run.freeze import FIRST
from evalpipe.traffic.ingested import Ingested

if TYPE_CHECKING:
    from evalpipe.labelling.run.label_sheets import ExportResult, SheetRequest
    from evalpipe.monitoring.results import MonitorResult

_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ingest(workspace: Workspace) -> Ingested:
    result: Ingested = run(Launch(workspace), "ingest")["traffic"]
    return result


def freeze(workspace: Workspace) -> Ingested:
    result: Ingested = run(Launch(workspace), "freeze", subset_key(FIRST))["traffic"]
    return result


def rotate(workspace: Workspace, version: str) -> Ingested:
    result: Ingested = run(
        Launch(workspace), "rotate", subset_key(version), _of_step("task_set", DrawOptions(version=version))
    )["traffic"]
    return result


def add_adversarial(workspace: Workspace, version: str, file: str, against: str) -> None:
    options = DrawOptions(adversarial_file=file, against=against)
    run(Launch(workspace), "add_adversarial", subset_key(version), _of_step("task_set", options))


def check(trial: Trial, call_usage: CallUsage) -> None:
    """Checks need no judge. The run takes the column of a configured one, so that the grid gains no column for none."""
    judge = next(configured_judge_keys(trial.workspace), NO_JUDGE)
    run(Launch(trial.workspace, call_usage), "check", dg.MultiPartitionKey({"judge": judge, "trial": trial_key(trial)}))


def score(trial: Trial, judge: Judge | None, call_usage: CallUsage) -> None:
    run(Launch(trial.workspace, call_usage), "score", grid_key(trial, judge))


def export_sheets(workspace: Workspace, request: "SheetRequest") -> "ExportResult":
    config = _of_step("label_sheets", SheetOptions(**asdict(request)))
    result: ExportResult = run(Launch(workspace), "export_sheets", config=config)["label_sheets"]
    return result


def agreement(workspace: Workspace) -> None:
    run(Launch(workspace), "measure_agreement")


def qualify(workspace: Workspace, judge: Judge, call_usage: CallUsage) -> None:
    run(Launch(workspace, call_usage), "qualify", config=_of_step("qualifications", QualifyOptions(judge=judge.name)))


def tune(workspace: Workspace, judge: Judge, call_usage: CallUsage) -> TuneResult:
    config = _of_step("qualifications", QualifyOptions(judge=judge.name, tune=True))
    result: TuneResult = run(Launch(workspace, call_usage), "qualify", config=config)["qualifications"]
    return result


def compare(comparison: PairwiseComparison, call_usage: CallUsage) -> None:
    a, b = comparison.trials
    run(Launch(comparison.workspace, call_usage), "compare", grid_key(a, comparison.judge), _against(b))


def backfill(trials: Sequence[Trial], judge: Judge, call_usage: CallUsage) -> BackfillResult:
    """A run for each trial, as the UI's backfill makes, so that one that is cut short keeps the trials before it."""
    workspace = trials[0].workspace
    # A spending limit is kept by one process, and a batch's answers are in this machine's journal.
    if has_workers(workspace) and not (call_usage.limit or call_usage.batch):
        sharding.backfill(trials, judge, call_usage)
        trials = []
    with outages_explained(workspace), open_instance(workspace) as instance:
        for trial in trials:
            _run_on(instance, Launch(workspace, call_usage), "backfill", grid_key(trial, judge))
        results = _run_on(instance, Launch(workspace), "compare_verdicts", judge_key(judge))
    result: BackfillResult = results["changed_verdicts"]
    return result


def monitor(workspace: Workspace) -> "MonitorResult":
    result: MonitorResult = run(Launch(workspace), "monitor")["monitor_runs"]
    return result


def shadow(
    workspace: Workspace, candidate: str, baseline: str | None, judge: str | None, call_usage: CallUsage
) -> ShadowResult:
    max_cost = call_usage.limit.usd if call_usage.limit else None
    options = ShadowOptions(candidate=candidate, baseline=baseline, judge=judge, max_cost=max_cost)
    if has_workers(workspace):
        return sharding.shadow(watch(workspace, candidate, baseline, judge), options, call_usage)
    answer: ShadowResult = run(Launch(workspace, call_usage), "shadow", config=options.as_run_config())[
        "shadow_decisions"
    ]
    return answer


def gate(request: GateRequest, call_usage: CallUsage) -> GateResult:
    job, key = "release" if request.tag else "gate", grid_key(request.candidate, request.judge)
    policy, written = request.workspace.config.gate, request.workspace.written_policy
    deltas = {name: getattr(policy, name) for name in ("delta", "delta_group")}
    config = _against(
        request.baseline,
        release=request.tag or "",
        staged=request.staged,
        candidates=round(1 / request.proof_share),
        **{name: delta for name, delta in deltas.items() if written and delta != getattr(written, name)},
    )
    answer: GateResult = run(
        Launch(request.workspace, call_usage, asked_on=request.candidate.task_set.version), job, key, config
    )["decisions"]
    return answer


def _against(baseline: Trial, **choices: Any) -> dict[str, Any]:
    named = f"{baseline.system.name}@{baseline.system.system_id}"
    if baseline.committed and baseline.is_named_by_commit:
        named = f"{GIT}{baseline.committed.commit}:{baseline.system.name}"
    options = GateOptions(baseline=named, **choices)
    return {"resources": {"gate": {"config": options.model_dump(exclude_none=True)}}}


def _of_step(step: str, options: dg.Config) -> dict[str, Any]:
    return {"ops": {step: {"config": options.model_dump(exclude_none=True)}}}


def run(launch: Launch, job: str, key: str | None = None, config: Mapping[str, Any] | None = None) -> dict[str, Any]:
    """The results of a job's assets. A step's error is raised as it was; a failed check is a result."""
    with outages_explained(launch.workspace), open_instance(launch.workspace) as instance:
        return _run_on(instance, launch, job, key, config)


def _run_on(
    instance: dg.DagsterInstance, launch: Launch, job: str, key: str | None, config: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    # Inside a caller's running loop, as in a notebook, Dagster skips the clean-up of a loop that no asset here uses.
    warnings.filterwarnings("ignore", "coroutine 'BaseEventLoop.shutdown_asyncgens'", RuntimeWarning, "dagster")
    with alive(launch.workspace) as lock:
        job_definition = asset_jobs(launch).resolve_job_def(job)
        if isinstance(key, dg.MultiPartitionKey):
            register(instance, key)
        outcome = job_definition.execute_in_process(
            {**_QUIET, **(config or {})}, instance, key, raise_on_error=False, tags={**SHOWN_UNDER, **lock}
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
