"""What one run is about. Its partition names the trial and the judge, and its tags the rest."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from evalpipe.calls.tally import Tally
from evalpipe.config.project import Project
from evalpipe.errors import EvalpipeError
from evalpipe.judging.judge import Judge
from evalpipe.pipeline.partitions import contest_at, judge_at, trial_at
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.steps import seal
from evalpipe.steps.contests import Contest
from evalpipe.steps.questions import Question
from evalpipe.steps.trials import Trial, baseline_of

BASELINE_TAG = "evalpipe/baseline"
RELEASE_TAG = "evalpipe/release"
JUDGE_TAG = "evalpipe/judge"
ORDER_TAG = "evalpipe/sheets"


@dataclass
class Launch:
    """The assets' one resource. A command that launches a run in its own process reads the outcome from it."""

    project: Project
    tally: Tally = field(default_factory=Tally)
    results: dict[str, Any] = field(default_factory=dict)
    """By asset."""
    error: BaseException | None = None
    _questions: dict[str, Question] = field(default_factory=dict)
    _trials: dict[str, Trial] = field(default_factory=dict)

    @contextmanager
    def step(self) -> Iterator[None]:
        """Keeps an error's own words out of the event log, as they may quote the users' data."""
        try:
            yield
        except Exception as error:
            self.error = error
            pseudonymiser = Pseudonymiser(None, rules=PrivacyRules(self.project.config.privacy.patterns))
            said = pseudonymiser.clean(str(error)) if isinstance(error, EvalpipeError) else type(error).__name__
            raise dg.Failure(said, allow_retries=False) from None

    def trial(self, context: dg.AssetExecutionContext) -> Trial:
        """In a release its items include the sealed ones, so the opening is recorded here, before any is read."""
        if context.run.run_id not in self._trials:
            tag = context.run.tags.get(RELEASE_TAG)
            trial = trial_at(self.project, _part(context, "trial"), unsealed=tag is not None)
            if tag is not None:
                seal.record_opening(trial, tag)
            self._trials[context.run.run_id] = trial
        return self._trials[context.run.run_id]

    def judge(self, context: dg.AssetExecutionContext) -> Judge | None:
        return judge_at(self.project, _part(context, "judge"))

    def question(self, context: dg.AssetExecutionContext) -> Question:
        if context.run.run_id not in self._questions:
            self._questions[context.run.run_id] = Question(
                self.trial(context), self._baseline(context), self.judge(context), context.run.tags.get(RELEASE_TAG)
            )
        return self._questions[context.run.run_id]

    def contest(self, context: dg.AssetExecutionContext) -> Contest:
        return contest_at(self.trial(context), self._baseline(context), _part(context, "judge"))

    def _baseline(self, context: dg.AssetExecutionContext) -> Trial:
        tags = context.run.tags
        name, _, system_id = tags.get(BASELINE_TAG, "").partition("@")
        return baseline_of(self.trial(context).task_set, name or None, tags.get(RELEASE_TAG), system_id or None)


def is_gate(context: dg.AssetExecutionContext) -> bool:
    """Whether this run is to end in a decision."""
    selected = context.run.asset_selection or context.job_def.asset_layer.executable_asset_keys
    return dg.AssetKey("decisions") in selected


def _part(context: dg.AssetExecutionContext, dimension: str) -> str:
    return str(context.multi_partition_key.keys_by_dimension[dimension])
