"""A command's runs on the workers. Dagster launches them; this waits, and launches again one whose worker has died."""

import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import dagster as dg
from dagster._core.code_pointer import ModuleCodePointer
from dagster._core.origin import JobPythonOrigin, RepositoryPythonOrigin

from evalpipe.config.services import ALONE
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.pipeline.instance import LOCATION_MODULE, SHOWN_UNDER, open_instance, outages_explained
from evalpipe.pipeline.jobs import asset_jobs
from evalpipe.pipeline.launch import Launch
from evalpipe.pipeline.liveness import DIED_TAG, MOST_ATTEMPTS, end_dead_runs
from evalpipe.pipeline.workers import remote_runs
from evalpipe.pipeline.workers.remote_runs import launcher_of
from evalpipe.progress import track
from evalpipe.store.workspace import Workspace
from evalpipe.wording import counted

_ERRAND_TAG = ".dagster/evalpipe_errand"
_LOOK_UP_S = 0.25
_ROLL_CALL_S = 3
_LONGEST_WITHOUT_WORKERS_S = 120
_AT_WORK = [dg.DagsterRunStatus.STARTING, dg.DagsterRunStatus.STARTED]
_OWN_WORDS = ("Failure", "EvalpipeError")


@dataclass(frozen=True)
class RemoteRun:
    job: str
    result: str = "none"
    """The key in `Launch.results` of what is to be sent back."""
    config: Mapping[str, Any] = field(default_factory=dict)
    tags: Mapping[str, str] = field(default_factory=dict)
    attempts: int = MOST_ATTEMPTS


@contextmanager
def workers_of(workspace: Workspace) -> Iterator["Workers"]:
    with outages_explained(workspace), open_instance(workspace) as instance:
        count = launcher_of(instance).count_workers()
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
    _waited_for: dict[str, tuple[RemoteRun, int]] = field(default_factory=dict)
    """By run id, with the number of the attempt."""

    def do(self, label: str, wanted: Sequence[RemoteRun]) -> Iterator[remote_runs.Receipt]:
        """The receipts, as the runs end."""
        for errand in wanted:
            self._launch(errand, 1)
        called_at = attended_at = time.monotonic()
        with track(label, len(wanted)) as advance:
            while self._waited_for:
                time.sleep(_LOOK_UP_S)
                runs = self.instance.get_runs(dg.RunsFilter(run_ids=list(self._waited_for)))
                for run in runs:
                    errand, _ = self._waited_for[run.run_id]
                    if run.is_finished and self._has_succeeded(run):
                        yield remote_runs.receipt_of(self.workspace, wanted.index(errand), run.run_id)
                        advance(1)
                if self._waited_for and time.monotonic() - called_at > _ROLL_CALL_S:
                    end_dead_runs(self.instance, self.workspace)
                    called_at = time.monotonic()
                    if self._attended(runs):
                        attended_at = called_at
                    elif called_at - attended_at > _LONGEST_WITHOUT_WORKERS_S:
                        raise _no_worker()

    def at_work(self, job: str) -> Sequence[dg.DagsterRun]:
        return self.instance.get_runs(dg.RunsFilter(job_name=job, statuses=_AT_WORK))

    def cancel(self) -> None:
        for run_id in self._waited_for:
            # The error that has ended the wait says more than one from a service that is down.
            with suppress(Exception):
                launcher_of(self.instance).terminate(run_id)

    def _launch(self, errand: RemoteRun, attempt: int) -> None:
        mark = digest(errand.job, errand.config, errand.tags, self._project_mark)
        # A command that was killed has left its runs at work, and they are not to be paid for twice.
        if same := self.instance.get_runs(dg.RunsFilter(tags={_ERRAND_TAG: mark}, statuses=_AT_WORK), limit=1):
            self._waited_for[same[0].run_id] = errand, attempt
            return
        own = {_ERRAND_TAG: mark, remote_runs.PROJECT_TAG: self._project_mark, remote_runs.RESULT_TAG: errand.result}
        code = RepositoryPythonOrigin(sys.executable, ModuleCodePointer(LOCATION_MODULE, "defs", None))
        run = self.instance.create_run_for_job(
            self._definitions.resolve_job_def(errand.job),
            run_config=errand.config,
            tags={**SHOWN_UNDER, **errand.tags, **own},
            job_code_origin=JobPythonOrigin(errand.job, code),
        )
        self._waited_for[run.run_id] = errand, attempt
        # Straight to the launcher, which reads no workspace, so that a command needs no daemon.
        self.instance.launch_run(run.run_id, None)  # type: ignore[arg-type]

    def _has_succeeded(self, run: dg.DagsterRun) -> bool:
        errand, attempt = self._waited_for.pop(run.run_id)
        if not run.is_success:
            if DIED_TAG not in run.tags or attempt == errand.attempts:
                raise EvalpipeError(self._why_failed(run, attempt))
            self._launch(errand, attempt + 1)
        return bool(run.is_success)

    def _why_failed(self, run: dg.DagsterRun, attempts: int) -> str:
        for entry in self.instance.all_logs(run.run_id):
            error = getattr(entry.dagster_event and entry.dagster_event.event_specific_data, "error", None)
            while error and error.cls_name not in _OWN_WORDS:
                error = error.cause
            if error:
                return f"On a worker: {error.message.partition(': ')[2].strip()}"
        died = f"lost its worker {counted(attempts, 'time')}, as when memory runs out"
        fate = died if DIED_TAG in run.tags else "failed" if run.is_failure else "was cancelled"
        return f"The run {run.run_id[:8]} {fate}; `evalpipe ui` has its log. What was stored is kept: run this again."

    def _attended(self, runs: Sequence[dg.DagsterRun]) -> bool:
        started = any(run.status != dg.DagsterRunStatus.STARTING for run in runs)
        return started or launcher_of(self.instance).count_workers() > 0

    @cached_property
    def _project_mark(self) -> str:
        return remote_runs.project_mark(self.workspace)

    @cached_property
    def _definitions(self) -> dg.Definitions:
        return asset_jobs(Launch(self.workspace))


def _no_worker() -> EvalpipeError:
    return EvalpipeError(f"No worker is listening on services.redis. Start one with `evalpipe worker`. {ALONE}")
