"""A candidate on the traffic since the freeze: whether a look is due, the calls for it, and the verdict that stands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property

import polars as pl

from evalpipe.calls.spending_limit import KnownCostLimit
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import scoring, steps
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.plan import Plan
from evalpipe.gate.run.stored_decisions import from_rows
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.shadow.looks import next_full_look_at
from evalpipe.shadow.result import Progress, ShadowResult
from evalpipe.shadow.run import samples, verdicts
from evalpipe.shadow.run.drawing import Recent, recent
from evalpipe.shadow.run.samples import Sample
from evalpipe.shadow.run.verdicts import LookComparison
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run import mirrored, outputs
from evalpipe.systems.run.trials import RELEASES, Trial, trial_of
from evalpipe.systems.system import System, resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet, WithStandIns
from evalpipe.traffic.run import ingest


@dataclass(frozen=True)
class _Unsaved(Sample, WithStandIns):
    """A look that is only being priced."""

    held: tuple[Item, ...] = ()

    @cached_property
    def model(self) -> TaskSet:
        return task_sets.load(self.workspace)

    @cached_property
    def items(self) -> list[Item]:
        return list(self.held)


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
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if self._is_due(traffic):
                return None
            comparison = self._last_comparison(past, traffic)
            result = comparison.stored_result() if comparison else self._too_early(traffic)
            return self._with_progress(result, traffic) if result else None

    def draw(self) -> None:
        """Record the next look, if one is due."""
        scoring.validate(Trial(self.frozen, self.system))
        with recent(self.frozen, self.system, self.samples()) as traffic:
            if self._is_due(traffic) and traffic.plan:
                drawn = traffic.drawn(traffic.plan)
                # A look that has nothing to compare with must not be spent.
                self._comparison(Sample.of(self.frozen, drawn.row), traffic).request()
                samples.save(self.workspace, drawn)

    def run(self, usage: CallUsage) -> ShadowResult:
        """Make the calls that the last look lacks, and decide."""
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if (comparison := self._last_comparison(past, traffic)) is None:
                return self._with_progress(self._too_early(traffic), traffic)
        request = comparison.request()
        if from_mirror := mirrored.outputs_of(request.candidate):
            outputs.save(self.workspace, self.system, from_mirror, frozenset())
        outputs.run(request.candidate, usage)
        if not request.compares:
            # The failure rates are compared even where quality is not.
            outputs.run(request.baseline, usage)
        for step in (steps.run_baselines, steps.judge, steps.qualify):
            step(request, usage)
        return self._with_progress(comparison.decide(assess(request, usage)), traffic)

    def estimate(self) -> dict[str, Estimate]:
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if self._is_due(traffic) and traffic.plan:
                drawn = traffic.drawn(traffic.plan)
                past = [_Unsaved.of(self.frozen, drawn.row, held=tuple(drawn.items))]
            comparison = self._last_comparison(past, traffic)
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

    def may_look_again(self, past: Sequence[Sample]) -> bool:
        """A look is finished before the next is drawn, and a block ends them."""
        if not (past and past[-1].items):
            return True
        last = samples.verdicts(self.workspace, self.system.system_id).get(past[-1].version)
        return last is not None and last.verdict != "block"

    def _is_due(self, traffic: Recent) -> bool:
        return self.may_look_again(traffic.past) and traffic.plan is not None

    def _last_comparison(self, past: list[Sample], traffic: Recent) -> LookComparison | None:
        return self._comparison(past[-1], traffic) if past and past[-1].items else None

    def _comparison(self, sample: Sample, traffic: Recent) -> LookComparison:
        name = self.baseline or (LOGGED if sample.row["has_served"] else self.workspace.config.gate.baseline)
        if name is None or (name == LOGGED and not sample.row["has_served"]):
            raise EvalpipeError(
                "The logs since the freeze hold no outputs, so what was served is not known. Set logs.fields.output, "
                "or name the system that served them with --baseline, which is then called too."
            )
        return LookComparison(
            sample,
            Trial(sample, self.system),
            trial_of(sample, name),
            self.judge,
            frozen_version=self.frozen.version,
            traffic_now=traffic.snapshot,
            another_is_due=traffic.plan is not None,
        )

    def _too_early(self, traffic: Recent) -> ShadowResult:
        baseline = Trial(self.frozen, resolve_system(self.workspace, self.baseline or LOGGED), callable=False)
        request = GateRequest(candidate=Trial(self.frozen, self.system), baseline=baseline, judge=self.judge)
        return verdicts.too_early(request, traffic.snapshot.requests, traffic.served_by_candidate())

    def _with_progress(self, result: ShadowResult, traffic: Recent) -> ShadowResult:
        looks, now, settings = [sample.look for sample in traffic.past], traffic.snapshot, self.workspace.config.shadow
        wanted = next_full_look_at(looks, settings) if result.verdict != "block" else None
        progress = Progress(
            requests_after=now.since(looks[-1].snapshot) if looks else now.requests,
            full_look_in=wanted - now.comparable if wanted and wanted > now.comparable else None,
            sampled=sum(look.added for look in looks),
            max_requests=settings.max_requests,
        )
        return replace(result, shadow=replace(result.shadow, progress=progress))


def watch(workspace: Workspace, candidate: str, baseline: str | None = None, judge: str | None = None) -> ShadowRun:
    if candidate == LOGGED:
        raise EvalpipeError(f"{LOGGED} is what was served. Name a candidate to compare with it.")
    return ShadowRun(
        task_sets.load(workspace), resolve_system(workspace, candidate), baseline, resolve_judge(workspace, judge)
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
            newest = task_sets.load(workspace).version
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
                if run.may_look_again(run.samples()):
                    runs.append(run)
    return runs
