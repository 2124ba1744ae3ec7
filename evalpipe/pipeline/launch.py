"""What one run is about. Its partition names the trial and the judge, and its tags the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any

import dagster as dg

from evalpipe.calls.usage import CallUsage
from evalpipe.errors import DamagedFile, EvalpipeError
from evalpipe.gate.run import seal
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge
from evalpipe.maintenance import catalogue
from evalpipe.pairwise.run.requests import PairwiseComparison
from evalpipe.pipeline.liveness import BACKFILL_TAG as BACKFILL_TAG
from evalpipe.pipeline.liveness import adopt
from evalpipe.pipeline.partitions import contest_at, judge_at, trial_at
from evalpipe.pipeline.specs import CONTRACT_CHECK
from evalpipe.pipeline.workers import remote_runs
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.contracts import BrokenContract
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial, baseline_of

BASELINE_TAG = "evalpipe/baseline"
RELEASE_TAG = "evalpipe/release"
STAGED_TAG = "evalpipe/staged"
JUDGE_TAG = "evalpipe/judge"
ORDER_TAG = "evalpipe/sheets"


@dataclass
class Launch:
    """The assets' one resource. A command that launches a run in its own process reads the outcome from it."""

    workspace: Workspace
    call_usage: CallUsage = field(default_factory=CallUsage)
    results: dict[str, Any] = field(default_factory=dict)
    """By asset."""
    error: BaseException | None = None
    _questions: dict[str, GateRequest] = field(default_factory=dict)
    _trials: dict[str, Trial] = field(default_factory=dict)

    def as_resource(self) -> dg.ResourceDefinition:
        """It frames every run, whether a command or the daemon launched it."""

        @dg.resource
        def launch(context: dg.InitResourceContext) -> Iterator[Launch]:
            if context.instance and context.run:
                adopt(context.instance, self.workspace, context.run)
                with self.step():
                    remote_runs.require_same_project(self.workspace, context.run)
            try:
                yield self
                if context.run and (wanted := context.run.tags.get(remote_runs.RESULT_TAG)):
                    remote_runs.send_back(self.workspace, context.run.run_id, self.results.get(wanted), self.call_usage)
            finally:
                catalogue.keep_current(self.workspace)

        return launch

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keeps an error's own words out of the event log, as they may quote the users' data."""
        try:
            yield
        except Exception as error:
            self.error = error
            pseudonymiser = Pseudonymiser(None, rules=PrivacyRules(self.workspace.config.privacy.patterns))
            is_for_users = isinstance(error, EvalpipeError | DamagedFile)
            said = pseudonymiser.clean(without_quote(str(error))) if is_for_users else type(error).__name__
            if isinstance(error, BrokenContract):
                _fail_contract(error.table, said)
            raise dg.Failure(said, allow_retries=False) from None

    def trial(self, context: dg.AssetExecutionContext) -> Trial:
        """In a release its items include the sealed ones, so the opening is recorded here, before any is read."""
        if context.run.run_id not in self._trials:
            tag = _release_tag(context)
            trial = _within_bounds(context, trial_at(self.workspace, _part(context, "trial"), unsealed=tag is not None))
            if tag is not None:
                # A question that cannot be asked must not spend an opening.
                self._questions[context.run.run_id] = self._ask(context, trial)
                seal.record_opening(trial, tag)
            self._trials[context.run.run_id] = trial
        return self._trials[context.run.run_id]

    def judge(self, context: dg.AssetExecutionContext) -> Judge | None:
        return judge_at(self.workspace, _part(context, "judge"))

    def request(self, context: dg.AssetExecutionContext) -> GateRequest:
        if BACKFILL_TAG in context.run.tags:
            raise EvalpipeError("A backfill makes no decision. Select scores alone, or gate one partition at a time.")
        trial = self.trial(context)
        if context.run.run_id not in self._questions:
            self._questions[context.run.run_id] = self._ask(context, trial)
        return self._questions[context.run.run_id]

    def contest(self, context: dg.AssetExecutionContext) -> PairwiseComparison:
        return contest_at(self.trial(context), _baseline(context, self.trial(context)), _part(context, "judge"))

    def _ask(self, context: dg.AssetExecutionContext, trial: Trial) -> GateRequest:
        staged = context.run.tags.get(STAGED_TAG) == "true"
        return GateRequest(trial, _baseline(context, trial), self.judge(context), _release_tag(context), staged=staged)


def is_gate(context: dg.AssetExecutionContext) -> bool:
    """Whether this run is to end in a decision."""
    selected = context.run.asset_selection or context.job_def.asset_layer.executable_asset_keys
    return dg.AssetKey("decisions") in selected and BACKFILL_TAG not in context.run.tags


def _release_tag(context: dg.AssetExecutionContext) -> str | None:
    """Anyone can put any tag on a run, and tick any asset. Neither opens the seal."""
    tag = context.run.tags.get(RELEASE_TAG)
    if context.job_name != "release" and tag is None:
        return None
    if context.job_name != "release" or not tag or not is_gate(context):
        raise EvalpipeError(
            f"The seal opens only for the whole `release` job, on one partition, with the run tag {RELEASE_TAG}. "
            "Launch that, or `gate` without the tag."
        )
    return tag


def _baseline(context: dg.AssetExecutionContext, candidate: Trial) -> Trial:
    name, _, system_id = context.run.tags.get(BASELINE_TAG, "").partition("@")
    baseline = baseline_of(candidate.task_set, name or None, _release_tag(context), system_id or None)
    return _within_bounds(context, baseline)


def _within_bounds(context: dg.AssetExecutionContext, trial: Trial) -> Trial:
    """Whatever is ticked, a backfill calls no system."""
    return replace(trial, callable=False) if BACKFILL_TAG in context.run.tags else trial


def _fail_contract(table: str, faults: str) -> None:
    context, key = dg.OpExecutionContext.get(), dg.AssetKey(table)
    if dg.AssetCheckKey(key, CONTRACT_CHECK) in context.selected_asset_check_keys:
        failure = dg.AssetCheckEvaluation(key, CONTRACT_CHECK, passed=False, description=faults)
        context.log_event(failure)  # type: ignore[arg-type]


def _part(context: dg.AssetExecutionContext, dimension: str) -> str:
    return str(context.multi_partition_key.keys_by_dimension[dimension])
