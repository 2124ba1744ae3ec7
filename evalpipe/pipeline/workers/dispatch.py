"""Sends a command's runs to the workers, waits for them, and sends a run again if its worker dies.

Dagster's run queue, retries and backfills all live in its daemon, and a command must work with no daemon running.
"""

import json
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg

from evalpipe.calls.usage import CallUsage
from evalpipe.config.services import ALONE
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.pipeline.instance import LOCATION_MODULE, SHOWN_UNDER, open_instance, outages_explained
from evalpipe.pipeline.jobs import asset_jobs
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.liveness import DIED_TAG, MOST_ATTEMPTS, end_dead_runs
from evalpipe.pipeline.services import run_queue, run_results
from evalpipe.pipeline.services.same_project import PROJECT_TAG, project_fingerprint
from evalpipe.progress import track
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted

_REQUEST_TAG = ".dagster/evalpipe_request"
_POLL_S = 0.25
_LIVENESS_CHECK_S = 3
_LONGEST_WITHOUT_WORKERS_S = 120
_UNDER_WAY = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_ERRORS_FOR_USERS = ("Failure", "EvalpipeError")


@dataclass(frozen=True)
class RemoteRun:
    job: str
    config: Mapping[str, Any]
    result_of: str = "none"
    """The asset whose result the worker sends back."""
    tags: Mapping[str, str] = field(default_factory=dict)
    attempts: int = MOST_ATTEMPTS


@contextmanager
def workers_of(workspace: Workspace) -> Iterator["Workers"]:
    """Yield the team's workers. Any run that is unfinished when the block ends is cancelled."""
    with outages_explained(workspace), open_instance(workspace) as instance:
        count = run_queue.count_workers(instance)
        if not count:
            raise _no_worker()
        workers = Workers(workspace, instance, count)
        try:
            yield workers
        finally:
            workers.cancel()


@dataclass
class Workers:
    workspace: Workspace
    instance: dg.DagsterInstance
    count: int
    _unfinished: dict[str, tuple[RemoteRun, int]] = field(default_factory=dict)
    """Each request and the number of its attempt, by run id."""

    def run(self, label: str, requests: Sequence[RemoteRun], call_usage: CallUsage) -> list[Any]:
        """Wait for the runs, add their calls to `call_usage`, and return their results as JSON, as they ended."""
        for request in requests:
            self._launch(request, attempt=1)
        results = []
        checked_at = worker_seen_at = time.monotonic()
        with track(label, len(requests)) as advance:
            while self._unfinished:
                time.sleep(_POLL_S)
                runs = self.instance.get_runs(dg.RunsFilter(run_ids=list(self._unfinished)))
                for run in runs:
                    if run.is_success:
                        del self._unfinished[run.run_id]
                        results.append(run_results.receive(self.workspace, run.run_id, call_usage))
                        advance(1)
                    elif run.is_finished:
                        self._retry_or_raise(run)
                if self._unfinished and time.monotonic() - checked_at > _LIVENESS_CHECK_S:
                    end_dead_runs(self.instance, self.workspace)
                    checked_at = time.monotonic()
                    has_started = any(run.status != dg.DagsterRunStatus.STARTING for run in runs)
                    if has_started or run_queue.count_workers(self.instance):
                        worker_seen_at = checked_at
                    elif checked_at - worker_seen_at > _LONGEST_WITHOUT_WORKERS_S:
                        raise _no_worker()
        return results

    def under_way(self, job: str) -> Sequence[dg.DagsterRun]:
        return self.instance.get_runs(dg.RunsFilter(job_name=job, statuses=_UNDER_WAY))

    def cancel(self) -> None:
        for run_id in self._unfinished:
            # The error that has ended the wait says more than one from a service that is down.
            with suppress(Exception):
                self.instance.run_launcher.terminate(run_id)

    def _launch(self, request: RemoteRun, attempt: int) -> None:
        request_id = digest(request.job, request.config, request.tags, self._fingerprint)
        # A command that was killed has left its runs under way, and they are not to be paid for twice.
        if same := self.instance.get_runs(dg.RunsFilter(tags={_REQUEST_TAG: request_id}, statuses=_UNDER_WAY), limit=1):
            self._unfinished[same[0].run_id] = request, attempt
            return
        tags = {_REQUEST_TAG: request_id, PROJECT_TAG: self._fingerprint, run_results.RESULT_TAG: request.result_of}
        run = self.instance.create_run_for_job(
            self._jobs.resolve_job_def(request.job),
            run_config=request.config,
            tags={**SHOWN_UNDER, **request.tags, **tags},
            job_code_origin=_code_origin(request.job),
        )
        self._unfinished[run.run_id] = request, attempt
        # The Celery launcher reads no Dagster workspace, so a command need not load one.
        self.instance.launch_run(run.run_id, None)  # type: ignore[arg-type]

    def _retry_or_raise(self, run: dg.DagsterRun) -> None:
        request, attempt = self._unfinished.pop(run.run_id)
        if DIED_TAG not in run.tags or attempt == request.attempts:
            raise EvalpipeError(self._why_failed(run, attempt))
        self._launch(request, attempt + 1)

    def _why_failed(self, run: dg.DagsterRun, attempts: int) -> str:
        for entry in self.instance.all_logs(run.run_id):
            error = getattr(entry.dagster_event and entry.dagster_event.event_specific_data, "error", None)
            while error and error.cls_name not in _ERRORS_FOR_USERS:
                error = error.cause
            if error:
                return f"On a worker: {error.message.partition(': ')[2].strip()}"
        died = f"lost its worker {counted(attempts, 'time')}, as when memory runs out"
        fate = died if DIED_TAG in run.tags else "failed" if run.is_failure else "was cancelled"
        return f"The run {run.run_id[:8]} {fate}; `evalpipe ui` has its log. What was stored is kept: run this again."

    @cached_property
    def _fingerprint(self) -> str:
        return project_fingerprint(self.workspace)

    @cached_property
    def _jobs(self) -> dg.Definitions:
        return asset_jobs(Launch(self.workspace))


def _code_origin(job: str) -> Any:
    """Say where a worker finds the job. Dagster exports no class for this, so it is written as Dagster stores it."""
    pointer = {"__class__": "ModuleCodePointer", "module": LOCATION_MODULE, "fn_name": "defs"}
    repository = {"__class__": "RepositoryPythonOrigin", "executable_path": sys.executable, "code_pointer": pointer}
    origin = {"__class__": "PipelinePythonOrigin", "pipeline_name": job, "repository_origin": repository}
    return dg.deserialize_value(json.dumps(origin))


def _no_worker() -> EvalpipeError:
    return EvalpipeError(f"No worker is listening on services.redis. Start one with `evalpipe worker`. {ALONE}")
