"""What the gate is asked. A question that was answered with no evidence missing is never worked through again."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import polars as pl

from evalpipe.checks.running import checks_version
from evalpipe.config.project import LOGGED
from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Contaminated, Evidence
from evalpipe.gate.run import contamination, release_rules, release_verdicts
from evalpipe.gate.version import rule_version
from evalpipe.identity import digest
from evalpipe.judging.judge import Judge, resolve_judge
from evalpipe.judging.run.panel import Panel
from evalpipe.labels.run import label_files
from evalpipe.privacy import erasures
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.systems.run.fresh import renewed
from evalpipe.systems.run.trials import RELEASES, Trial, baseline_of, trial_of
from evalpipe.tasksets.run import outcomes, task_sets


@dataclass(frozen=True)
class GateRequest:
    candidate: Trial
    baseline: Trial
    judge: Judge | None
    tag: str | None = None
    staged: bool = field(default=False, kw_only=True)

    def __post_init__(self) -> None:
        one, other = self.candidate.system, self.baseline.system
        if one.system_id == other.system_id:
            raise EvalpipeError(
                f"The candidate {one.name} and the baseline {other.name} are the same system ({one.system_id}). "
                "If its code has changed, change its version; or name another baseline with --baseline."
            )
        if self.tag is not None and not self.tag.strip():
            raise EvalpipeError("The release's tag is empty. Give one, as in --release v1.4.0.")

    @property
    def workspace(self) -> Workspace:
        return self.candidate.workspace

    @property
    def folder(self) -> str:
        """Where in `decisions` its answers lie."""
        return RELEASES if self.tag else self.candidate.system.system_id

    @property
    def is_on_task_set(self) -> bool:
        """Whether the items are the frozen ones, among which every `when` is expected to match something."""
        return True

    @property
    def compares(self) -> bool:
        """Whether there is more to decide by than the candidate's checks and budgets."""
        return bool(self.judge or self.workspace.config.predictions)

    @property
    def in_rounds(self) -> bool:
        """A release judges everything, and without a judge there is nothing to save."""
        return self.staged and self.tag is None and self.judge is not None

    @cached_property
    def trials(self) -> list[Trial]:
        """The baseline, the candidate, and the floor if there is one that is neither."""
        trials, name = [self.baseline, self.candidate], self.workspace.config.gate.floor
        floor = trial_of(self.candidate.task_set, name) if name and self.compares else None
        if floor and all(floor.system.system_id != trial.system.system_id for trial in trials):
            trials.append(floor)
        return trials

    @property
    def repeats(self) -> int:
        """The candidate's. The others are drawn as often, if they can be."""
        return self.candidate.repeats

    @property
    def candidate_draws(self) -> list[Trial]:
        return self.candidate.numbered(range(1, self.repeats + 1))

    @cached_property
    def draws(self) -> list[Trial]:
        """The repeats that are compared, by trial. The candidate's that no other system has are only checked."""
        from evalpipe.systems.run import outputs

        if self.repeats == 1:
            return self.trials
        drawn = [
            [draw for draw in outputs.stored_draws(other) if draw.repeat <= self.repeats]
            if not other.can_repeat
            else other.numbered(range(1, self.repeats + 1))
            for other in self.trials[::2]
        ]
        own = self.candidate.numbered(sorted({draw.repeat for draws in drawn for draw in draws}))
        return [*drawn[0], *own, *(draw for draws in drawn[1:] for draw in draws)]

    def second_draws(self, other: Trial) -> list[Trial]:
        """The baseline's or the floor's next repeats, as many again. None if it is known to answer alike each time."""
        config = self.workspace.config.systems[other.system.name] if other.callable else None
        if other.system.kind in ("recorded", LOGGED) or (config and config.decoding.get("temperature") == 0):
            return []
        return other.numbered(range(self.repeats + 1, 2 * self.repeats + 1))

    @cached_property
    def contaminated(self) -> list[Contaminated]:
        return contamination.find(self.candidate, [trial for trial in self.trials if trial is not self.candidate])

    @property
    def left_out(self) -> set[str]:
        """The ids of the items that no comparison counts."""
        return {one.item_id for one in self.contaminated}

    @cached_property
    def screened(self) -> Evidence:
        """The evidence of checks and budgets. It is read once, so ask only when the candidate has been run."""
        from evalpipe.checks.run import check_results
        from evalpipe.systems.run import outputs

        stored, task_set = [outputs.load(draw) for draw in self.candidate_draws], self.candidate.task_set
        first, *later = ([own.get(item.item_id) for item in task_set.items] for own in stored)
        return Evidence(
            task_set.items,
            task_set.slices,
            {},
            check_results.run(self.candidate, *stored),
            first,
            later_repeats=later,
            release=task_set.unsealed,
            contaminated=self.contaminated,
        )

    @cached_property
    def panel(self) -> Panel | None:
        systems = [trial.system for trial in self.trials]
        return Panel(self.workspace, self.judge, systems) if self.judge else None

    @cached_property
    def loosenings(self) -> list[release_rules.Loosening]:
        return release_rules.loosened_since_releases(self.workspace, self.baseline.system.system_id, self.tag)

    @cached_property
    def digest(self) -> str:
        """Of all that can change the answer, given that stored outputs and labels never change."""
        from evalpipe.systems.run import outputs

        config = self.workspace.config
        return digest(
            rule_version(),
            [self.candidate.task_set.version, self.candidate.task_set.about.set_digest, self.tag],
            [[trial.system.name, trial.system.system_id] for trial in self.trials],
            [outputs.contested(trial) for trial in self.trials],
            contamination.basis(self.trials),
            erasures.state(self.workspace),
            outcomes.state(self.workspace),
            self.panel and [self.panel.first.name, self.panel.basis],
            [checks_version(self.workspace), [check.model_dump_json() for check in config.checks]],
            [[name, rule.when, rule.critical, rule.worst] for name, rule in config.rubric.items()],
            self.judge and self.judge.retired,
            [config.gate.model_dump(), self.in_rounds],
            [loosening.note for loosening in self.loosenings],
            self.repeats > 1 and [self.repeats, [trial.can_repeat for trial in self.trials]],
            [trial.price and trial.price.model_dump() for trial in (self.candidate, self.baseline)],
        )

    def answers(self) -> list[dict[str, Any]]:
        """Its rows in `decisions`, oldest first."""
        rows = self.workspace.store.read("decisions", self.folder, where=pl.col("question") == self.digest)
        return records("decisions", rows)

    def settled(self) -> dict[str, Any] | None:
        """None while a label file is unread, as a run must tie its labels to the wording that they were given for."""
        if standing := release_verdicts.standing_answer(self):
            return standing
        # Even with some evidence missing, a full gate has seen more than a staged answer from before it.
        if self.in_rounds and (in_full := replace(self, staged=False)).answers():
            return in_full.settled()
        answer = next((row["decision"] for row in self.answers() if row["settled"]), None)
        return None if label_files.unread(self.workspace) or outcomes.unread(self.workspace) else answer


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
    """The question by its names, on the newest set. Asking opens no seal; the run that answers does.

    With `fresh` the candidate gets a new id, and so does a baseline that is given by name and is a URL.
    """
    task_set = task_sets.load(workspace)
    own = trial_of(task_set, candidate)
    other = baseline_of(task_set, baseline, tag, candidate=own.system)
    if fresh:
        own = renewed(own)
        if other.system.kind == "http" and (baseline or workspace.config.gate.baseline) in workspace.config.systems:
            other = renewed(other)
    return GateRequest(own, other, resolve_judge(workspace, judge), tag, staged=staged)
