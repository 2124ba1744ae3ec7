"""A candidate on the traffic since the freeze: whether a look is due, the calls for it, and the verdict that stands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.calls.spending_limit import KnownCostLimit
from evalpipe.calls.usage import CallUsage, Estimate
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.run import decisions, scoring
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.judge import Judge, resolve_judge
from evalpipe.shadow.looks import next_full_look_at
from evalpipe.shadow.run import samples, verdicts
from evalpipe.shadow.run.drawing import Recent, recent
from evalpipe.shadow.run.samples import Sample
from evalpipe.shadow.run.verdicts import ShadowRequest
from evalpipe.store.store import records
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

    def answered(self) -> dict[str, Any] | None:
        """The verdict that stands, if there is nothing to do."""
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if self._is_due(traffic):
                return None
            request = self._question(past, traffic)
            answer = request.settled() if request else self._too_early(traffic)
            return answer and self._as_of_now(answer, traffic)

    def draw(self) -> None:
        """Record the next look, if one is due."""
        scoring.validate(Trial(self.frozen, self.system))
        with recent(self.frozen, self.system, self.samples()) as traffic:
            if self._is_due(traffic) and traffic.plan:
                drawn = traffic.drawn(traffic.plan)
                # A look that has nothing to compare with must not be spent.
                self._ask(Sample.of(self.frozen, drawn.row), traffic)
                samples.save(self.workspace, drawn)

    def run(self, call_usage: CallUsage) -> dict[str, Any]:
        """Make the calls that the last look lacks, and decide."""
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if (request := self._question(past, traffic)) is None:
                return self._as_of_now(self._too_early(traffic), traffic)
        if found := mirrored.outputs_of(request.candidate):
            outputs.save(self.workspace, self.system, found, frozenset())
        outputs.run(request.candidate, call_usage)
        if not request.compares:
            outputs.run(request.baseline, call_usage)
        decisions.judge_both(request, call_usage)
        decisions.qualify(request, call_usage)
        # Asked afresh, since qualifying a judge changes the question's digest.
        return self._as_of_now(verdicts.run(replace(request)), traffic)

    def estimate(self) -> dict[str, Estimate]:
        past = self.samples()
        with recent(self.frozen, self.system, past) as traffic:
            if self._is_due(traffic) and traffic.plan:
                drawn = traffic.drawn(traffic.plan)
                past = [_Unsaved.of(self.frozen, drawn.row, held=tuple(drawn.items))]
            request = self._question(past, traffic)
        if request is None:
            return {"system": Estimate(), "judge": Estimate()}
        known = [outputs.load(trial) | mirrored.outputs_of(trial) for trial in request.trials]
        systems = sum(map(outputs.estimate, request.trials, known), Estimate())
        return decisions.estimate(request) | {"system": systems}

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
        return last is not None and last["verdict"] != "block"

    def _is_due(self, traffic: Recent) -> bool:
        return self.may_look_again(traffic.past) and traffic.plan is not None

    def _question(self, past: list[Sample], traffic: Recent) -> ShadowRequest | None:
        return self._ask(past[-1], traffic) if past and past[-1].items else None

    def _ask(self, sample: Sample, traffic: Recent) -> ShadowRequest:
        name = self.baseline or (LOGGED if sample.row["has_served"] else self.workspace.config.gate.baseline)
        if name is None or (name == LOGGED and not sample.row["has_served"]):
            raise EvalpipeError(
                "The logs since the freeze hold no outputs, so what was served is not known. Set logs.fields.output, "
                "or name the system that served them with --baseline, which is then called too."
            )
        return ShadowRequest(
            Trial(sample, self.system),
            trial_of(sample, name),
            self.judge,
            frozen_version=self.frozen.version,
            now=traffic.reach,
            another_is_due=traffic.plan is not None,
        )

    def _too_early(self, traffic: Recent) -> dict[str, Any]:
        baseline = Trial(self.frozen, resolve_system(self.workspace, self.baseline or LOGGED), callable=False)
        request = GateRequest(Trial(self.frozen, self.system), baseline, self.judge)
        return verdicts.too_early(request, traffic.reach.requests, traffic.served_by_candidate())

    def _as_of_now(self, answer: dict[str, Any], traffic: Recent) -> dict[str, Any]:
        looks, now = [sample.look for sample in traffic.past], traffic.reach
        wanted = next_full_look_at(looks, self.workspace.config.shadow) if answer["verdict"] != "block" else None
        present = {
            "requests_after": now.since(looks[-1].reach) if looks else now.requests,
            "full_look_in": wanted - now.comparable if wanted and wanted > now.comparable else None,
            "sampled": sum(look.added for look in looks),
            "max_requests": self.workspace.config.shadow.max_requests,
        }
        return answer | {"shadow": answer["shadow"] | present}


def watch(workspace: Workspace, candidate: str, baseline: str | None = None, judge: str | None = None) -> ShadowRun:
    if candidate == LOGGED:
        raise EvalpipeError(f"{LOGGED} is what was served. Name a candidate to compare with it.")
    return ShadowRun(
        task_sets.load(workspace), resolve_system(workspace, candidate), baseline, resolve_judge(workspace, judge)
    )


def limit_of(workspace: Workspace, max_cost: float | None) -> KnownCostLimit:
    return KnownCostLimit(workspace.config.shadow.max_cost_usd if max_cost is None else max_cost)


def _gate_decisions(workspace: Workspace, system: System) -> list[dict[str, Any]]:
    """Oldest first."""
    store, mine = workspace.store, pl.col("candidate_id") == system.system_id
    rows = pl.concat(store.read("decisions", folder, where=mine) for folder in (system.system_id, RELEASES))
    return records("decisions", rows.sort("decided_at"))


def promoted(workspace: Workspace) -> list[ShadowRun]:
    """The candidates, as they are configured now, that the newest set promoted and that shadow has not blocked.

    One whose look was cut short, as by the spending limit, waits for a person.
    """
    found = []
    for name, config in workspace.config.systems.items():
        if config.kind == "recorded" or name == workspace.config.gate.baseline:
            continue
        # One that cannot be resolved here cannot be called here.
        with suppress(EvalpipeError):
            rows, newest = (
                _gate_decisions(workspace, resolve_system(workspace, name)),
                task_sets.load(workspace).version,
            )
            rows = [row for row in rows if row["set_version"] == newest]
            # A promote on the open items does not undo a release that the sealed ones blocked.
            lasts = rows[-1:] + [row for row in rows if row["tag"]][-1:]
            if {row["verdict"] for row in lasts} == {"promote"}:
                one = watch(workspace, name, judge=_configured(workspace, rows[-1]["judge"]))
                if one.may_look_again(one.samples()):
                    found.append(one)
    return found


def _configured(workspace: Workspace, judge: str | None) -> str | None:
    return judge if judge in workspace.config.judges else None
