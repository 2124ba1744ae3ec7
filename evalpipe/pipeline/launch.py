"""The resource that every asset takes: the project, the calls that the run has made, and what its steps returned."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import dagster as dg

from evalpipe.calls.usage import CallUsage
from evalpipe.errors import DamagedFile, EvalpipeError
from evalpipe.maintenance.run import catalogue
from evalpipe.pipeline.liveness import adopt
from evalpipe.pipeline.services import run_results, same_project
from evalpipe.pipeline.specs import CONTRACT_CHECK
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.quoted_examples import without_quote
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.store.contracts import BrokenContract
from evalpipe.store.workspace import Workspace

_CHOICES = ("baseline", "release", "staged", "judge", "candidate", "max_cost", "adversarial_file", "against", "sheets")


@dataclass
class Launch:
    """A command that launches a run in its own process reads the outcome from this object."""

    workspace: Workspace
    call_usage: CallUsage = field(default_factory=CallUsage)
    results: dict[str, Any] = field(default_factory=dict)
    """What each asset returned, by the asset's name."""
    error: BaseException | None = None
    asked_on: str | None = None
    """For a command's gate, the version of the task set that was the newest when the command began."""
    is_served: bool = False
    """Whether Dagster's UI or daemon launches the runs, so that no command waits for them."""

    def as_resource(self) -> dg.ResourceDefinition:
        """The resource starts and ends every run, whether a command or the daemon launched it."""

        @dg.resource
        def launch(context: dg.InitResourceContext) -> Iterator[Launch]:
            if context.instance and context.run:
                adopt(context.instance, self.workspace, context.run)
                with self._errors_cleaned():
                    _refuse_choices_in_tags(context.run)
                    same_project.require_same_project(self.workspace, context.run)
            try:
                yield self
                if context.run and (wanted := context.run.tags.get(run_results.RESULT_TAG)):
                    run_results.send_back(self.workspace, context.run.run_id, self.results.get(wanted), self.call_usage)
            finally:
                catalogue.keep_current(self.workspace)

        return launch

    @contextmanager
    def step(self) -> Iterator[None]:
        """Wrap a step's work, so that the run's log gets its calls, and an error without any of the users' data."""
        before = self._call_counts()
        with self._errors_cleaned():
            yield
        system, judge, reused, missing = (now - then for now, then in zip(self._call_counts(), before, strict=True))
        if system or judge or reused or missing:
            message = f"Calls: {system} system, {judge} judge, {reused} reused, {missing} unanswered."
            dg.OpExecutionContext.get().log.info(message)

    def _call_counts(self) -> tuple[int, int, int, int]:
        usage = self.call_usage
        return usage.system, usage.judge, usage.reused, usage.missing.total()

    @contextmanager
    def _errors_cleaned(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self.error = error
            pseudonymiser = Pseudonymiser(None, rules=PrivacyRules(self.workspace.config.privacy.patterns))
            is_for_users = isinstance(error, EvalpipeError | DamagedFile)
            message = pseudonymiser.clean(without_quote(str(error))) if is_for_users else type(error).__name__
            if isinstance(error, BrokenContract):
                _fail_contract(error.table, message)
            raise dg.Failure(message, allow_retries=False) from None


def _refuse_choices_in_tags(run: dg.DagsterRun) -> None:
    """If such a tag were ignored, the run could promote a candidate against another baseline than the one meant."""
    for choice in _CHOICES:
        if f"evalpipe/{choice}" in run.tags:
            raise EvalpipeError(
                f"The run has the tag evalpipe/{choice}, and evalpipe reads a run's choices from its config alone. "
                "Remove the tag, and set the choice in the launchpad's config."
            )


def _fail_contract(table: str, faults: str) -> None:
    context, key = dg.OpExecutionContext.get(), dg.AssetKey(table)
    if dg.AssetCheckKey(key, CONTRACT_CHECK) in context.selected_asset_check_keys:
        failure = dg.AssetCheckEvaluation(key, CONTRACT_CHECK, passed=False, description=faults)
        context.log_event(failure)  # type: ignore[arg-type]
