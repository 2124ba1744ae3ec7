"""The requests that a choice makes to the gate, and what the store holds on each candidate."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from typing import Self

import numpy as np
import polars as pl

from evalpipe.calls.spending import CostEstimate, ForeseenCalls, GateEstimate
from evalpipe.calls.usage import Estimate, total_cost
from evalpipe.config.project import CONFIG_FILE
from evalpipe.errors import EvalpipeError, either
from evalpipe.gate import choice
from evalpipe.gate.budgets import latency_and_cost
from evalpipe.gate.choice import COST, LATENCY, Candidate, Measured
from evalpipe.gate.groups import traffic_weights
from evalpipe.gate.result import GateResult
from evalpipe.gate.run import changed_baseline, own_reference, release_rules, scoring
from evalpipe.gate.run.gate_requests import GateRequest, asked_baseline
from evalpipe.gate.run.plan import Plan
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.store.workspace import Workspace
from evalpipe.systems.attempts import is_another_start
from evalpipe.systems.commits.finding import GIT
from evalpipe.systems.run import outputs
from evalpipe.systems.run.fresh import as_asked
from evalpipe.systems.run.trials import Trial, baseline_of, trial_of
from evalpipe.tasksets.run import task_sets

_ROLES = ("system", "judge")


@dataclass(frozen=True)
class ChoiceRequest:
    candidates: dict[str, Trial]
    """By name. No two are the same system, and none is the baseline."""
    baseline: Trial
    judge: Judge | None
    by: str
    notes: Sequence[str]

    @classmethod
    def of(cls, workspace: Workspace, names: Sequence[str], by: str, baseline: str | None, judge: str | None) -> Self:
        """A name that lists models or prompts stands for all its combinations."""
        if not names:
            raise EvalpipeError(f"There is nothing to choose among. Name some of the systems in {CONFIG_FILE}.")
        task_set, resolved_judge = task_sets.load(workspace), resolve_judge(workspace, judge)
        _require_measure(workspace, by, resolved_judge)
        members = [member for given in names for member in workspace.config.members(given) or [given]]
        first = trial_of(task_set, members[0]).system if (baseline or "").startswith(GIT) else None
        baseline_trial = asked_baseline(baseline_of(task_set, baseline, candidate=first), baseline, [])
        if baseline_trial.committed and baseline_trial.committed.is_opaque:
            raise EvalpipeError(f"{baseline} has no version, so its outputs are not known. Name another baseline.")
        notes = list(changed_baseline.on_its_commit(baseline_trial))
        by_id = {baseline_trial.system.system_id: baseline_trial}
        for name in dict.fromkeys(members):
            trial = as_asked(task_set, name)
            if (same := by_id.setdefault(trial.system.system_id, trial)) is not trial:
                other = "the baseline" if same is baseline_trial else same.system.name
                notes.append(f"{name} is left out, as it is the same system as {other}.")
        trials = list(by_id.values())[1:]
        if not trials:
            raise EvalpipeError(
                f"Every candidate is the same system as the baseline {baseline_trial.system.name}. "
                "Name other systems, or another baseline with --baseline."
            )
        if any(is_another_start(trial.system, baseline_trial.system) for trial in trials):
            notes.append(
                f"The baseline is {baseline_trial.system.name} as it answered earlier, and it is a candidate too."
            )
        # A past system, given by its id, may have the name of a present one.
        named = {trial.system.name if trial.callable else trial.system.system_id: trial for trial in trials}
        if looser := release_rules.loosened_for_the_run(workspace):
            notes.append(f"This run is on looser terms than {CONFIG_FILE}: {'; '.join(looser)}.")
        notes += own_reference.notes(baseline_trial, resolved_judge, "choose", list(named))
        return cls(named, baseline_trial, resolved_judge, by, notes)

    @property
    def ranking_judge(self) -> Judge | None:
        """The judge that must score every candidate before they can be put in order, if one must."""
        return None if self.by in (COST, LATENCY) else self.judge

    def gate_request(self, name: str) -> GateRequest:
        """It is staged, unless the core has been judged anyway."""
        request = GateRequest.of(self.candidates[name], self.baseline, self.judge, staged=not self.ranking_judge)
        return replace(request, proof_share=choice.proof_share(len(self.candidates)))

    def candidate(self, name: str) -> Candidate:
        """Read what it is ranked by from the store."""
        trial, score = self.candidates[name], None
        for cell in scoring.summary(trial, self.judge).cells if self.ranking_judge else ():
            if isinstance(cell, scoring.JudgedCell) and (cell.dimension, cell.scope) == (self.by, "overall"):
                score = choice.if_known(cell.score, cell.items, cell.total)
        return Candidate(**vars(replace(measured(trial), name=name)), score=score)

    def estimate(self) -> GateEstimate:
        """Ranking the candidates is sure. Likely adds the longest of their gates, and largest every gate in full."""
        ranking = {name: scoring.estimate(trial.draws, self.ranking_judge) for name, trial in self.candidates.items()}
        sure = CostEstimate.of({role: sum((own[role] for own in ranking.values()), Estimate()) for role in _ROLES})
        gates = {name: Plan(self.gate_request(name)).cost() for name in self.candidates}
        longest = max(gates, key=lambda name: sum(gates[name].likely.calls.values()))
        # A gate's own figures include the calls that rank its candidate.
        likely = [gates[name].likely if name == longest else ForeseenCalls.of(own) for name, own in ranking.items()]
        guessed = [role for role in _ROLES if any(role in gate.guessed for gate in gates.values())]
        largest = _total([gate.largest for gate in gates.values()])
        return GateEstimate.with_rounds(
            replace(sure, guessed=guessed), _total(likely), largest, staged=not self.ranking_judge
        )


def measured(trial: Trial) -> Measured:
    return measured_each([trial])[0]


def measured_each(trials: Sequence[Trial]) -> list[Measured]:
    """Give the same figures that the gate holds to its budgets. The trials share a task set, and no text is read."""
    if not trials:
        return []
    items = sorted((item for item in trials[0].task_set.items if item.subset == "rotating"), key=attrgetter("item_id"))
    item_ids, weights = pl.Enum([item.item_id for item in items]), np.array(traffic_weights(items))

    def one(trial: Trial) -> Measured:
        figures = np.full((2, trial.repeats, len(items)), np.nan)
        for repeat, draw in enumerate(trial.draws):
            rows = outputs.latencies_and_costs(draw, item_ids)
            figures[:, repeat, rows["item_id"].to_physical().to_numpy()] = rows["latency_ms", "cost_usd"].to_numpy().T
        budgets = latency_and_cost(figures[0].ravel(), figures[1].ravel(), np.tile(weights, trial.repeats))
        known = {budget.name: choice.if_known(budget.measured, budget.known, budget.total) for budget in budgets}
        return Measured(
            name=trial.system.name,
            system_id=trial.system.system_id,
            cost_per_task_usd=known["cost_per_task_usd"],
            p95_latency_ms=known["p95_latency_ms"],
        )

    return [one(trial) for trial in trials]


def with_verdict(candidate: Candidate, result: GateResult) -> Candidate:
    return replace(
        candidate,
        verdict=result.verdict,
        proven=result.proven,
        claim=result.claim,
        reason=result.reasons[0].message if result.reasons else None,
        cells=tuple(cell for cell in result.cells if cell.scope == "overall"),
    )


def _total(parts: Sequence[ForeseenCalls]) -> ForeseenCalls:
    return ForeseenCalls(
        {role: sum(part.calls[role] for part in parts) for role in _ROLES},
        total_cost(*(part.cost_usd for part in parts)),
        sum(part.pairs or 0 for part in parts) or None,
    )


def _require_measure(workspace: Workspace, by: str, judge: Judge | None) -> None:
    measures = [COST, LATENCY, *(name for name in workspace.config.rubric if judge and name not in judge.retired)]
    if by not in measures:
        raise EvalpipeError(f'Candidates cannot be chosen by "{by}". Give --by {either(dict.fromkeys(measures))}.')
