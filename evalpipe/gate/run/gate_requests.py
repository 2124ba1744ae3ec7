"""What the gate is asked: which systems are compared, on which items, and by which judge."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Protocol, Self

import polars as pl

from evalpipe.checks.run import check_results
from evalpipe.checks.version import checks_version
from evalpipe.errors import EvalpipeError
from evalpipe.gate.decision import Reason, Role, Verdict
from evalpipe.gate.evidence import Contaminated, Evidence
from evalpipe.gate.result import Loosening
from evalpipe.gate.run import changed_baseline, contamination, release_rules, replaced_models
from evalpipe.gate.run.removed_cases import RemovedCases
from evalpipe.gate.run.stored_decisions import StoredDecision, from_rows, newest_first
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.judge import Judge
from evalpipe.judging.run.judges import resolve_judge
from evalpipe.judging.run.panel import Panel
from evalpipe.privacy.run import erasures
from evalpipe.store.workspace import Workspace
from evalpipe.systems.attempts import is_another_start, is_same_service
from evalpipe.systems.run import outputs
from evalpipe.systems.run.fresh import as_asked, renewed
from evalpipe.systems.run.trials import RELEASES, Trial, baseline_of, shadow_block, trial_of
from evalpipe.systems.system import is_opaque
from evalpipe.tasksets.run import outcomes, task_sets


class LiveTraffic(Protocol):
    """What changes when the items are a sample of new traffic, as in shadow evaluation, and not the task set."""

    def admits(self, item_ids: set[str]) -> bool:
        """Get ready for the calls on these further items, or return False if they may not be made."""

    def left_out(self, candidate: Trial) -> set[str]:
        """The ids of further items that no comparison counts."""

    def before_judging(self, evidence: Evidence) -> Evidence:
        """Adjust the evidence of checks and budgets."""

    def after_judging(self, evidence: Evidence) -> Evidence:
        """Add to the evidence of a candidate that checks and budgets have not blocked."""


@dataclass(frozen=True, kw_only=True)
class GateRequest:
    """It remembers what it has read of the candidate's outputs, so make a new one after those have changed."""

    candidate: Trial
    baseline: Trial
    floor: Trial | None = None
    judge: Judge | None
    repeats: int = 1
    """How often the candidate answers each item. The other systems answer as often, if they can."""
    tag: str | None = None
    """The release that the verdict is for, if it is for one."""
    staged: bool = False
    """Whether the rounds begin inside the core, and not after it."""
    proof_share: float = 1.0
    """The part of the false proofs that it may use, where its candidate is one among several."""
    known_contamination: Sequence[Contaminated] | None = None
    """What a past verdict found, to be used in place of a new search."""
    is_replay: bool = False
    """Whether it is a past request, on which a later block in shadow evaluation has no bearing."""
    live_traffic: LiveTraffic | None = None

    @classmethod
    def of(
        cls, candidate: Trial, baseline: Trial, judge: Judge | None, tag: str | None = None, *, staged: bool = False
    ) -> Self:
        """Make the request with the floor and the repeats that are configured."""
        config, floor = candidate.workspace.config, None
        if judge or config.predictions:
            name = config.gate.floor
            floor = trial_of(candidate.task_set, name) if name else changed_baseline.as_released(baseline, tag)
        if floor and floor.system.system_id in (candidate.system.system_id, baseline.system.system_id):
            floor = None
        # A release judges everything, and without a judge there is nothing to save.
        staged = staged and tag is None and judge is not None
        return cls(
            candidate=candidate,
            baseline=baseline,
            floor=floor,
            judge=judge,
            repeats=candidate.repeats,
            tag=tag,
            staged=staged,
        )

    def __post_init__(self) -> None:
        candidate, baseline = self.candidate.system, self.baseline.system
        if candidate.system_id == baseline.system_id:
            raise EvalpipeError(
                f"The candidate {candidate.name} and the baseline {baseline.name} are the same system "
                f"({candidate.system_id}). Pass --baseline previous to compare with its last attempt, or name "
                "another baseline. If it has changed where evalpipe cannot see, change its version."
            )
        if self.tag is not None and not self.tag.strip():
            raise EvalpipeError("The release's tag is empty. Give one, as in --release v1.4.0.")

    @property
    def workspace(self) -> Workspace:
        return self.candidate.workspace

    @property
    def folder(self) -> str:
        """Where in `decisions` its verdicts lie."""
        return RELEASES if self.tag else self.candidate.system.system_id

    @property
    def others(self) -> dict[Role, Trial]:
        """The systems that the candidate is compared with."""
        return {"baseline": self.baseline, "floor": self.floor} if self.floor else {"baseline": self.baseline}

    @property
    def trials(self) -> list[Trial]:
        """Every system, for what treats them all alike."""
        return [self.candidate, *self.others.values()]

    @property
    def compares(self) -> bool:
        """Whether there is more to decide by than the candidate's checks and budgets."""
        return bool(self.judge or self.workspace.config.predictions)

    @property
    def checked_repeats(self) -> list[Trial]:
        """All of the candidate's repeats."""
        return self.candidate.numbered(range(1, self.repeats + 1))

    @cached_property
    def other_repeats(self) -> dict[Role, list[Trial]]:
        """Each other system's repeats. One that cannot be called has only those that are stored."""
        return {
            role: other.numbered(range(1, self.repeats + 1))
            if other.can_repeat or self.repeats == 1
            else [stored for stored in outputs.stored_draws(other) if stored.repeat <= self.repeats]
            for role, other in self.others.items()
        }

    @property
    def candidate_repeats(self) -> list[Trial]:
        """The candidate's repeats that some other system has too. The rest are checked and not judged."""
        return self.candidate.numbered(
            sorted({trial.repeat for trials in self.other_repeats.values() for trial in trials})
        )

    @property
    def judged_repeats(self) -> list[Trial]:
        """Every system's repeats that are compared."""
        return [*self.candidate_repeats, *(trial for trials in self.other_repeats.values() for trial in trials)]

    @cached_property
    def contaminated(self) -> Sequence[Contaminated]:
        if self.known_contamination is not None:
            return self.known_contamination
        return contamination.find(self.candidate, list(self.others.values()))

    @cached_property
    def left_out(self) -> set[str]:
        """The ids of the items that no comparison counts."""
        return {item.item_id for item in self.contaminated} | (
            self.live_traffic.left_out(self.candidate) if self.live_traffic else set()
        )

    @cached_property
    def screened(self) -> Evidence:
        """The evidence of checks and budgets."""
        task_set, stored = self.candidate.task_set, [outputs.load(trial) for trial in self.checked_repeats]
        first, *later = ([repeat.get(item.item_id) for item in task_set.items] for repeat in stored)
        evidence = Evidence(
            task_set.items,
            task_set.slices,
            {},
            check_results.run(self.candidate, *stored),
            first,
            later_repeats=later,
            proof_share=self.proof_share,
            release=task_set.unsealed,
            contaminated=self.contaminated,
            doubts=self.dropped_pins,
            shadow_block=self.shadow_block,
        )
        return self.live_traffic.before_judging(evidence) if self.live_traffic else evidence

    @cached_property
    def shadow_block(self) -> str | None:
        """The decision_id of the candidate's block on live traffic. Only a later promote there lifts it."""
        if self.live_traffic or self.is_replay:
            return None
        return shadow_block(self.workspace.store, self.candidate.system.system_id)

    @cached_property
    def dropped_pins(self) -> list[Reason]:
        """Only against a commit can the user be asked to drop a pin in a change of its own."""
        return RemovedCases.since(self.baseline).doubts if self.baseline.is_named_by_commit else []

    def replaced_models(self) -> list[Reason]:
        """Any call can bring one to light. On live traffic every output is new."""
        return [] if self.live_traffic else list(replaced_models.doubts(self.candidate, list(self.others.values())))

    @cached_property
    def panel(self) -> Panel | None:
        systems = [self.baseline.system, self.candidate.system, *([self.floor.system] if self.floor else [])]
        return Panel(self.workspace, self.judge, systems) if self.judge else None

    @cached_property
    def loosenings(self) -> list[Loosening]:
        return release_rules.loosened_since_releases(self.workspace, self.baseline.system.system_id, self.tag)

    @cached_property
    def digest(self) -> str:
        """A digest of all that can change the verdict, given that stored outputs and labels never change."""
        config, task_set = self.workspace.config, self.candidate.task_set
        return digest(
            rule_version(),
            [task_set.version, task_set.about.set_digest, task_set.cases_beside, self.tag],
            [[trial.system.name, trial.system.system_id] for trial in self.trials],
            [outputs.answered_twice(trial) for trial in self.trials],
            contamination.basis(self.trials),
            erasures.state(self.workspace),
            outcomes.state(self.workspace),
            self.panel and [self.panel.first.name, self.panel.basis],
            [checks_version(self.workspace), [check.model_dump_json() for check in config.checks]],
            [[name, rule.when, rule.critical, rule.worst] for name, rule in config.rubric.items()],
            self.judge and self.judge.retired,
            [config.gate.model_dump(), self.staged, self.proof_share],
            [*(loosening.note for loosening in self.loosenings), *release_rules.loosened_for_the_run(self.workspace)],
            self.repeats > 1 and [self.repeats, [trial.can_repeat for trial in self.trials]],
            [trial.price and trial.price.model_dump() for trial in (self.candidate, self.baseline)],
            *(reason.message for reason in (*self.dropped_pins, *self.replaced_models())),
            *filter(None, [self.shadow_block]),
        )

    def stored_decisions(self) -> list[StoredDecision]:
        """The decisions on this very request, oldest first."""
        return from_rows(self.workspace.store.read("decisions", self.folder, where=pl.col("question") == self.digest))

    def contradicting(self, verdict: Verdict) -> StoredDecision | None:
        """The candidate's latest decision outside a release, if it has another verdict than this one.

        Reports, the UI and the shadow sensor go by the latest decision, so this verdict must then be recorded anew.
        """
        latest = None if self.tag else next(newest_first(self.workspace, self.folder), None)
        return latest if latest and latest.result.verdict != verdict else None


def asked_baseline(baseline: Trial, given: str | None, candidates: Sequence[Trial], *, fresh: bool = False) -> Trial:
    """Start a named baseline afresh where that is due, and never let it be answered by a candidate's own service."""
    workspace, system = baseline.workspace, baseline.system
    is_named = (given or workspace.config.gate.baseline) in workspace.config.systems
    if is_named and (is_opaque(workspace, system.name) or (fresh and system.kind == "http")):
        baseline = renewed(baseline)
    for candidate in (trial.system for trial in candidates if trial.callable and baseline.callable):
        if not is_named and is_another_start(candidate, system):
            return replace(baseline, callable=False)
        if is_same_service(candidate, system) and any(is_opaque(workspace, each.name) for each in (candidate, system)):
            raise EvalpipeError(
                f"The candidate {candidate.name} and the baseline {system.name} are the same system: both would be "
                "answered by what is deployed now. Pass --baseline previous to compare with its earlier outputs."
            )
    return baseline


def ask(
    workspace: Workspace,
    candidate: str,
    baseline: str | None,
    judge: str | None,
    tag: str | None,
    *,
    staged: bool = False,
    fresh: bool = False,
) -> GateRequest:
    """Make the request from names, on the newest task set. This opens no seal; the run that answers it does.

    With `fresh` the candidate gets a new id, and so does a baseline that is given by name and is a URL. A system
    that is opaque and is given by name always gets one.
    """
    task_set = task_sets.load(workspace)
    candidate_trial = as_asked(task_set, candidate, fresh=fresh)
    baseline_trial = baseline_of(task_set, baseline, tag, candidate=candidate_trial.system)
    baseline_trial = asked_baseline(baseline_trial, baseline, [candidate_trial], fresh=fresh)
    return GateRequest.of(candidate_trial, baseline_trial, resolve_judge(workspace, judge), tag, staged=staged)
