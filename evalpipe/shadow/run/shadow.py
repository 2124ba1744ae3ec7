"""A candidate on the traffic since the freeze: a look at what is new, the calls for it, and the verdict that stands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.calls.spending_limit import KnownCostLimit
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.decision import Reason
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import scoring, steps
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.plan import Plan
from evalpipe.gate.run.stored_decisions import from_rows
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.shadow.result import ShadowResult
from evalpipe.shadow.run import samples, verdicts
from evalpipe.shadow.run.drawing import Recent, recent
from evalpipe.shadow.run.samples import Held, Sample
from evalpipe.shadow.run.verdicts import LookComparison
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored, outputs
from evalpipe.systems.run.trials import RELEASES, Trial, trial_of
from evalpipe.systems.system import System, resolve_system
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet, WithStandIns
from evalpipe.traffic.run import ingest


@dataclass(frozen=True)
class _Unsaved(Held, WithStandIns):
    """A look that is only being priced."""

    @cached_property
    def model(self) -> TaskSet:
        return task_sets.drawn(self.workspace)


@dataclass(frozen=True)
class ShadowRun:
    """One candidate, on the newest set."""

    frozen: TaskSet
    system: System
    baseline: str | None
    judge: Judge | None

    @property
    def workspace(self) -> Workspace:
        return self.frozen.workspace

    def samples(self) -> list[Sample]:
        return samples.samples(self.frozen, self.system.system_id)

    def stored_result(self) -> ShadowResult | None:
        """The verdict that stands, if there is nothing to do."""
        with recent(self.frozen, self.system, self.samples()) as traffic:
            if self._is_due(traffic):
                return None
            comparison = self._comparison(traffic.past, traffic)
            return comparison.stored_result() if comparison else self._too_early(traffic)

    def draw(self) -> None:
        """Record the next look, if the traffic has changed since the last."""
        scoring.validate(Trial(self.frozen, self.system))
        with recent(self.frozen, self.system, self.samples()) as traffic:
            if self._is_due(traffic):
                row, core = traffic.core()
                # A look that has nothing to compare with must not be stored.
                if comparison := self._comparison([_Unsaved.of(self.frozen, row, held=tuple(core.items))], traffic):
                    comparison.request()
                samples.save(self.workspace, row, core)

    def run(self, usage: CallUsage) -> ShadowResult:
        """Make the calls that the last look lacks, and decide."""
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if traffic.is_seen:
                past = [*past[:-1], replace(past[-1], further=traffic.reserve(past[-1].items))]
            if (comparison := self._comparison(past, traffic)) is None:
                return self._too_early(traffic)
        comparison.resume()
        request = comparison.request()
        outputs.run(request.candidate, usage)
        if not request.compares:
            # The failure rates are compared even where quality is not.
            outputs.run(request.baseline, usage)
        for step in (steps.run_baselines, steps.judge, steps.qualify):
            step(request, usage)
        return comparison.decide(assess(request, usage))

    def estimate(self) -> dict[str, Estimate]:
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if self._is_due(traffic):
                row, core = traffic.core()
                past = [_Unsaved.of(self.frozen, row, held=tuple(core.items))]
            comparison = self._comparison(past, traffic)
        if comparison is None:
            return {"system": Estimate(), "judge": Estimate()}
        request = comparison.request()
        known = [outputs.load(trial) | mirrored.outputs_of(trial) for trial in request.trials]
        systems = sum(map(outputs.estimate, request.trials, known), Estimate())
        return {
            "system": systems,
            "judge": Estimate() if comparison.stored_result() else Plan(request).calls()["judge"],
        }

    def has_later_logs(self) -> bool:
        """Told without reading any traffic."""
        return ingest.extent(self.workspace) != self.frozen.about.traffic_read or bool(
            ingest.unread_files(self.workspace)
        )

    def last_verdict(self, past: Sequence[Sample]) -> str | None:
        """None if there is no look, or if the last one was cut short."""
        last = past and samples.verdicts(self.workspace, self.system.system_id).get(past[-1].version)
        return last.verdict if last else None

    def _is_due(self, traffic: Recent) -> bool:
        """A block ends the looks."""
        has_blocked = self.last_verdict(traffic.past) == "block" and traffic.past[-1].items
        return not has_blocked and traffic.can_draw

    def _comparison(self, looks: Sequence[Sample], traffic: Recent) -> LookComparison | None:
        if not (looks and (sample := looks[-1]).items):
            return None
        name = self.baseline or (LOGGED if sample.row["has_served"] else self.workspace.config.gate.baseline)
        if name is None or (name == LOGGED and not sample.row["has_served"]):
            raise EvalpipeError(
                "The logs since the freeze hold no outputs, so what was served is not known. Set logs.fields.output, "
                "or name the system that served them with --baseline, which is then called too."
            )
        unseen = None
        if not traffic.is_seen:
            advice = (
                "Run this again for a new look." if traffic.can_draw else "The logs that a new look needs are gone."
            )
            if not traffic.has_room:
                advice = verdicts.no_room(self.workspace.config.shadow.max_requests, "another look")
            message = f"The traffic, or how it is sampled, has changed since look {sample.row['number']}. {advice}"
            unseen = Reason("missing", None, None, message)
        trials = Trial(sample, self.system), trial_of(sample, name)
        return LookComparison(looks, *trials, self.judge, self.frozen.version, unseen)

    def _too_early(self, traffic: Recent) -> ShadowResult:
        baseline = Trial(self.frozen, resolve_system(self.workspace, self.baseline or LOGGED), callable=False)
        request = GateRequest(candidate=Trial(self.frozen, self.system), baseline=baseline, judge=self.judge)
        return verdicts.too_early(request, traffic.requests, traffic.served_by_candidate(), has_room=traffic.has_room)


def watch(workspace: Workspace, candidate: str, baseline: str | None = None, judge: str | None = None) -> ShadowRun:
    if candidate == LOGGED:
        raise EvalpipeError(f"{LOGGED} is what was served. Name a candidate to compare with it.")
    return ShadowRun(
        task_sets.drawn(workspace), resolve_system(workspace, candidate), baseline, resolve_judge(workspace, judge)
    )


def limit_of(workspace: Workspace, max_cost: float | None) -> KnownCostLimit:
    return KnownCostLimit(workspace.config.shadow.max_cost_usd if max_cost is None else max_cost)


def _gate_results(workspace: Workspace, system: System) -> list[GateResult]:
    """The gate's verdicts on this candidate, oldest first."""
    store, on_system = workspace.store, pl.col("candidate_id") == system.system_id
    rows = pl.concat(store.read("decisions", folder, where=on_system) for folder in (system.system_id, RELEASES))
    return [stored.result for stored in from_rows(rows.sort("decided_at"))]


def promoted(workspace: Workspace) -> list[ShadowRun]:
    """The candidates, as they are configured now, that the newest set promoted and that shadow has not blocked.

    One whose look was cut short, as by the spending limit, waits for a person.
    """
    runs = []
    for name, config in workspace.config.systems.items():
        if config.kind == "recorded" or name == workspace.config.gate.baseline:
            continue
        # One that cannot be resolved here cannot be called here.
        with suppress(EvalpipeError):
            newest = task_sets.drawn(workspace).version
            results = [
                result
                for result in _gate_results(workspace, resolve_system(workspace, name))
                if result.task_set == newest and not result.is_what_if
            ]
            # A promote on the open items does not undo a release that the sealed ones blocked.
            latest = results[-1:] + [result for result in results if result.release][-1:]
            if {result.verdict for result in latest} == {"promote"}:
                judge = results[-1].judge
                run = watch(
                    workspace, name, judge=judge.name if judge and judge.name in workspace.config.judges else None
                )
                past = run.samples()
                if not (past and past[-1].items) or run.last_verdict(past) not in (None, "block"):
                    runs.append(run)
    return runs
