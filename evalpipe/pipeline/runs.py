"""Runs in this process, on the project's instance, so that a command's work shows in the UI under its job."""

from collections.abc import Mapping
from typing import Any

import dagster as dg

from evalpipe.calls.tally import Tally
from evalpipe.config.project import Project
from evalpipe.judging.judge import Judge
from evalpipe.pipeline.definitions import definitions
from evalpipe.pipeline.instance import LOCATION, open_instance
from evalpipe.pipeline.launch import BASELINE_TAG, RELEASE_TAG, Launch
from evalpipe.pipeline.partitions import grid_key, register, subset_key
from evalpipe.steps import catalogue
from evalpipe.steps.freeze import FIRST
from evalpipe.steps.ingest import Ingested
from evalpipe.steps.questions import Question
from evalpipe.steps.trials import Trial

_SHOWN_UNDER = {".dagster/repository": f"__repository__@{LOCATION}", "dagster/code_location": LOCATION}
_QUIET = {"loggers": {"console": {"config": {"log_level": "CRITICAL"}}}}


def ingest(project: Project) -> Ingested:
    result: Ingested = run(Launch(project), "ingest")["traffic"]
    return result


def freeze(project: Project) -> Ingested:
    result: Ingested = run(Launch(project), "freeze", subset_key(FIRST))["traffic"]
    return result


def score(trial: Trial, judge: Judge | None, tally: Tally) -> None:
    run(Launch(trial.project, tally), "score", grid_key(trial, judge))


def gate(question: Question, tally: Tally) -> dict[str, Any]:
    baseline = question.baseline.system
    tags = {BASELINE_TAG: f"{baseline.name}@{baseline.system_id}"} | (
        {RELEASE_TAG: question.tag} if question.tag else {}
    )
    key = grid_key(question.candidate, question.judge)
    answer: dict[str, Any] = run(Launch(question.project, tally), "release" if question.tag else "gate", key, tags)[
        "decisions"
    ]
    return answer


def run(
    launch: Launch, job: str, key: dg.MultiPartitionKey | None = None, tags: Mapping[str, str] | None = None
) -> dict[str, Any]:
    """The results of a job's assets. A step's error is raised as it was; a failed check is a result."""
    with open_instance(launch.project) as instance:
        if key is not None:
            register(instance, key)
        outcome = (
            definitions(launch)
            .resolve_job_def(job)
            .execute_in_process(_QUIET, instance, key, raise_on_error=False, tags={**_SHOWN_UNDER, **(tags or {})})
        )
    catalogue.refresh(launch.project)
    if launch.error is not None:
        raise launch.error
    for event in outcome.get_step_failure_events():
        failure = event.step_failure_data.error
        if failure and failure.cls_name == "DagsterExecutionInterruptedError":
            raise KeyboardInterrupt
        if failure and failure.cls_name != "DagsterAssetCheckFailedError":
            raise RuntimeError(failure.to_string())
    return launch.results
