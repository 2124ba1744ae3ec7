"""Past comparisons, put to the gate again with another judge's scores. Nothing is called or recorded."""

from collections.abc import Container, Mapping
from dataclasses import dataclass, replace
from typing import Any

from evalpipe.config.rules import Policy
from evalpipe.gate.decision import Verdict
from evalpipe.gate.evidence import Contaminated
from evalpipe.gate.run.assessment import assess
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Observations
from evalpipe.gate.run.stored_decisions import StoredDecision, stored_decision
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.panel import Panel
from evalpipe.progress import track
from evalpipe.releases.backfill_result import ReplayedVerdict
from evalpipe.releases.run.history import History
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.system import SystemDescription

# The judge alone is to differ. Budgets do not depend on it, and its qualification is reported apart.
_IN_A_REPLAY = {
    "second_judge": None,
    "require_qualified_judge": False,
    "p95_latency_ms": None,
    "cost_per_task_usd": None,
}
_NOT_THE_JUDGES = ("check", "budget", "contamination")


@dataclass(frozen=True)
class Replay:
    history: History
    judge: Judge
    opened: Container[tuple[str, str]]
    """The system ids and set versions whose sealed outputs may be read."""

    def unqualified(self) -> list[str]:
        workspace = self._under(self.history.workspace.config.gate.model_dump())
        return sorted(Panel(workspace, self.judge).unqualified())

    def verdicts(self) -> list[ReplayedVerdict]:
        """Replay the last verdict that another judge gave on each comparison."""
        latest = {}
        for stored in map(stored_decision, self.history.decisions):
            past = stored.result
            if past.judge is None or past.judge.version != self.judge.version:
                latest[past.task_set, past.candidate.system_id, past.baseline.system_id, past.release] = stored
        replayed = []
        with track("Deciding again", len(latest)) as advance:
            for stored in latest.values():
                replayed.append(self._replayed(stored))
                advance(1)
        return replayed

    def _replayed(self, stored: StoredDecision) -> ReplayedVerdict:
        past, (would_be, why) = stored.result, self._verdict(stored)
        return ReplayedVerdict(
            decision_id=stored.decision_id,
            candidate=past.candidate.name,
            candidate_id=past.candidate.system_id,
            baseline=past.baseline.name,
            baseline_id=past.baseline.system_id,
            judge=past.judge.name if past.judge else None,
            decided_at=stored.decided_at.isoformat(),
            task_set=past.task_set,
            release=past.release,
            was=past.verdict,
            would_be=would_be,
            why=why,
        )

    def _verdict(self, stored: StoredDecision) -> tuple[Verdict | None, str | None]:
        """What the judge would have decided, or None if that cannot be told; and why."""
        past = stored.result
        if past.verdict == "block" and past.reasons[0].kind in _NOT_THE_JUDGES:
            return "block", past.reasons[0].message
        if in_shadow := [reason for reason in past.reasons if reason.kind == "shadow"]:
            return "block", in_shadow[0].message
        if past.release is not None and (past.candidate.system_id, past.task_set) not in self.opened:
            return None, "It was a release, and the sealed store is out of reach here."
        if past.baseline.system_id not in self.history.systems:
            return None, "The baseline was never run, as there was no rubric then."
        now = assess(request := self._request(stored)).decision
        if not now.cells:
            return None, f"It would not be judged today. {now.reasons[0].message}"
        if now.verdict != "block":
            lacks_evidence = any(reason.kind == "missing" for reason in now.reasons)
            if lacks_evidence and any(batch.unscored for batch in Observations.read(request, self.judge).batches):
                return None, f"{self.judge.name} has not scored all of its outputs."
            if any(fall.status == "unfinished" for falls in now.falls for fall in falls.items):
                return None, "Items fall to the worst anchor, and only a gate can try them again to confirm that."
        if now.verdict == "promote" and any(budget.status == "unknown" for budget in past.budgets):
            return "inconclusive", "A budget could not be measured."
        if now.reasons:
            return now.verdict, now.reasons[0].message
        return now.verdict, f"No longer: {past.reasons[0].message}" if past.reasons else None

    def _request(self, stored: StoredDecision) -> GateRequest:
        """The past request, with the policy, the floor and the contamination that it had then."""
        past, workspace = stored.result, self._under(stored.policy)
        task_set = replace(
            self.history.task_sets[past.task_set],
            workspace=workspace,
            unsealed=past.release is not None,
            cases_beside=past.cases_beside,
        )

        def trial(system: SystemDescription) -> Trial:
            return Trial(task_set, self.history.systems[system.system_id], callable=False)

        return GateRequest(
            candidate=trial(past.candidate),
            baseline=trial(past.baseline),
            floor=trial(past.floor) if past.floor else None,
            judge=self.judge,
            repeats=past.repeats,
            tag=past.release,
            is_replay=True,
            known_contamination=[
                Contaminated(item.item_id, item.source, sealed=False, of_candidate=True) for item in past.contaminated
            ],
        )

    def _under(self, policy: Mapping[str, Any]) -> Workspace:
        return self.history.workspace.under(Policy.model_validate({**policy, **_IN_A_REPLAY}))
