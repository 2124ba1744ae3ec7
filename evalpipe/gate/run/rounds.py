"""The rounds of a gate: what has been judged so far, and the calls for the next pairs.

Where they stand follows from the store, so a run that was cut short goes on where it stopped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from evalpipe.calls.usage import CallUsage
from evalpipe.config.project import LOGGED
from evalpipe.gate.decision import Role
from evalpipe.gate.rule import blocked_before_judging
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons, Observations
from evalpipe.gate.run.reserve import Reserve
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.systems.run import outputs
from evalpipe.tasksets.item import Item

Subjects = Mapping[Role, set[Subject]]
"""The dimensions and items of each comparison."""


@dataclass(frozen=True)
class Judged:
    """The pairs that have been asked for, with the labels that count."""

    observations: Observations
    pairs: Comparisons
    notes_on_judges: Sequence[str]


class Rounds:
    def __init__(self, request: GateRequest, panel: Panel, reserve: Reserve | None = None) -> None:
        self.panel, self.reserve = panel, reserve or Reserve(request, panel)
        self._drops_shown = panel.drops_shown()
        self.core = Observations.read(request, panel.first)
        self._reached = self.reserve.answered_by(request.candidate)
        self.request = self.reserve.reaching(self._reached)
        """The request on the core and on every reserve item that the candidate has come to."""
        self._observations = Observations.read(self.request, panel.first) if self._reached else self.core
        self._asked: dict[Role, set[Subject]] = {role: self._asked_before(role) for role in request.others}

    def judged(self) -> Judged:
        batches, notes = self.panel.settle(self._observations.only(self._asked).batches)
        counted, items = self._observations.with_batches(batches), self.request.candidate.task_set.items
        pairs = {
            role: {
                name: replace(
                    pairs.without(np.array([(name, item.item_id) not in self._asked[role] for item in items])),
                    ahead=self.reserve.ahead(role, name),
                    drop_shown=self._drops_shown.get(name, 1.0),
                )
                for name, pairs in by_dimension.items()
            }
            for role, by_dimension in counted.paired(self.request.left_out).items()
        }
        return Judged(counted, pairs, notes)

    def resume(self, usage: CallUsage) -> None:
        """Ask again for what earlier runs lacked. The step before has done so for a core that is judged whole."""
        core = set() if self.request.staged else self.reserve.request.candidate.task_set.listed_ids
        earlier = {
            role: {subject for subject in asked if subject[1] not in core} for role, asked in self._asked.items()
        }
        if self._reached or any(earlier.values()):
            self._call(self._reached, earlier, usage)

    def make(self, due: Subjects, usage: CallUsage) -> bool:
        """Make a round's calls, or return False if its items are refused.

        What fails is asked for once in a run, and counts as missing until the next.
        """
        held = {item.item_id for item in self.request.candidate.task_set.items}
        new = {item_id for subjects in due.values() for _, item_id in subjects} - held
        if self.request.live_traffic and not self.request.live_traffic.admits(new):
            return False
        self._reached |= new
        for role, subjects in due.items():
            self._asked[role] |= subjects
        self._call(new, due, usage)
        return True

    def _call(self, item_ids: set[str], subjects: Subjects, usage: CallUsage) -> None:
        """Checks come first here too: no baseline or judge is paid once a reserve output has failed one."""
        if item_ids:
            request = self.request = self.reserve.reaching(self._reached)
            for trial in request.checked_repeats:
                outputs.run(trial, usage, item_ids)
            if blocked_before_judging(request.screened, request.workspace.config.gate):
                return
            for trials in request.other_repeats.values():
                for trial in trials:
                    outputs.run(trial, usage, item_ids & self.reserve.open_to(trial))
            self._observations = Observations.read(request, self.panel.first)
        for judge in self.panel.judges:
            seen = self._observations if judge is self.panel.first else Observations.read(self.request, judge)
            scores.run(seen.only(subjects).batches, usage)
        self._observations = self._observations.with_batches([batch.reloaded() for batch in self._observations.batches])

    def _asked_before(self, role: Role) -> set[Subject]:
        """The pairs that are judged in any case, and those for which the store has a row of both systems."""
        batches = [*self._observations.candidate, *self._observations.others[role]]
        items, dimensions = self.request.candidate.task_set.items, batches[0].applicable
        every = {(name, item.item_id): item for name in dimensions for item in items}
        asked = {subject for subject, item in every.items() if self._is_always_asked(subject[0], item)}
        if len(asked) == len(every):
            return asked
        untried = set[Subject]().union(*map(_untried, batches))
        # An output that the logs lack will never come, so it is missing as soon as the candidate's has been judged.
        firsts = [batch for batch in batches if batch.trial.repeat == 1 and batch.trial.system.kind != LOGGED]
        answered = set.intersection(*(set(batch.outputs) for batch in firsts))
        return asked | {subject for subject in every if subject[1] in answered and subject not in untried}

    def _is_always_asked(self, dimension: str, item: Item) -> bool:
        """A staged gate skips no label that costs nothing, and none where a single fall can block."""
        if item.subset == "reserve" or not self.request.staged:
            return item.subset != "reserve"
        judge, is_critical = self.panel.first, self.request.workspace.config.rubric[dimension].critical
        return (
            is_critical
            or item.is_beside_traffic
            or item.is_case
            or judge.kind == "recorded"
            or dimension in judge.computed
        )


def _untried(batch: ScoringBatch) -> set[Subject]:
    keys = set(batch.stored["judgment_key"])
    return {case.about for key, case in batch.cases if key not in keys}
