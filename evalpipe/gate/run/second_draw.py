"""Before a cell blocks, the baseline is drawn again on its items. Unless all of that is done, the block stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.calls.spending_limit import LimitReached
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.gate.decision import Role
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import blocks_for_certain
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.observations import Comparisons, Observations
from evalpipe.gate.run.pairs import side_by_side
from evalpipe.gate.second_draw import blocking, pooled
from evalpipe.judging.judge import Judge
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.systems.run import outputs
from evalpipe.wording import counted


@dataclass(frozen=True)
class Redrawn:
    """The comparisons after a second draw. They are those of the first draw if the second does not count."""

    pairs: Comparisons
    batches: Sequence[ScoringBatch] = ()
    is_complete: bool = True
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SecondDraw:
    """Where it stands follows from the store alone."""

    request: GateRequest
    panel: Panel
    first_draw: Observations
    pairs: Comparisons

    @cached_property
    def due(self) -> dict[Role, set[Subject]]:
        """What to draw again. A system that can no longer be called counts if it was drawn again in its day."""
        draws = {role: self.request.second_draws(role) for role in self.pairs}
        roles = [role for role, trials in draws.items() if trials and (trials[0].can_repeat or outputs.load(trials[0]))]
        if not roles:
            return {}
        blocks = blocking(self._groups, side_by_side(self.pairs), self.request.workspace.config.gate)
        items = self.request.candidate.task_set.items
        due = {
            role: {
                (name, items[row].item_id)
                for name in self.pairs[role]
                for row in np.flatnonzero(blocks[f"{role} {name}"]).tolist()
            }
            for role in roles
        }
        return {role: subjects for role, subjects in due.items() if subjects}

    def make(self, usage: CallUsage) -> None:
        """Make the calls. Whatever goes wrong here, the first draw has a verdict to give."""
        if not self.due:
            return
        known = {key: label for batch in self.first_draw.batches for key, label in batch.labels.items()}
        try:
            for role, subjects in self.due.items():
                for trial in self.request.second_draws(role):
                    outputs.run(trial, usage, {item_id for _, item_id in subjects})
            for judge in self.panel.judges:
                scores.run([batch for role in self.due for batch in self._batches(role, judge)], usage, known)
        except EvalpipeError as error:
            why = "the spending limit was reached" if isinstance(error, LimitReached) else error
            usage.missing[f"the second draw: {why}"] += 1

    @cached_property
    def needs_every_pair(self) -> bool:
        """Whether a staged gate's block, now pooled, could be other than the full gate's."""
        if self._pooled is None or not any(pairs.stopped for pairs in side_by_side(self.pairs).values()):
            return False
        return not blocks_for_certain(
            self._groups, side_by_side(self._pooled.pairs), self.request.workspace.config.gate
        )

    def outcome(self) -> Redrawn:
        if self._pooled is not None and not self.needs_every_pair:
            return self._pooled
        unfinished = "The second draw of the baseline is unfinished, so the block stands. Run this again to finish it."
        return Redrawn(self.pairs, is_complete=not self._finishable, notes=[unfinished] if self._finishable else [])

    @cached_property
    def _finishable(self) -> list[Role]:
        return [role for role in self.due if self.request.others[role].can_repeat or not self._lacks_outputs(role)]

    @cached_property
    def _pooled(self) -> Redrawn | None:
        if not self._finishable or any(map(self._lacks_outputs, self._finishable)):
            return None
        drawn = [batch for role in self._finishable for batch in self._batches(role, self.panel.first)]
        # People's labels are on texts, and a text of the first draw may come again.
        batches = self.panel.settle([*drawn, *self.first_draw.batches])[0][: len(drawn)]
        if any(batch.unscored for batch in batches):
            return None
        pairs, notes = dict(self.pairs), []
        for role, repeats in zip(self._finishable, scores.by_system(batches), strict=True):
            second, names = scores.mean_of(repeats), {name for name, _ in self.due[role]}
            pairs[role] = {**pairs[role], **{name: pooled(pairs[role][name], second[name].values) for name in names}}
            items = counted(len({item_id for _, item_id in self.due[role]}), "item")
            notes.append(
                f"{self.request.others[role].system.name} was drawn a second time on {items}, where a drop stood out "
                "against its first draw. A block stands unless the mean of both draws clears it."
            )
        return Redrawn(pairs, batches, notes=notes)

    @cached_property
    def _groups(self) -> Groups:
        task_set = self.request.candidate.task_set
        return Groups(task_set.items, task_set.slices)

    def _batches(self, role: Role, judge: Judge) -> list[ScoringBatch]:
        return [batch.only(self.due[role]) for batch in scores.batches_of(self.request.second_draws(role), judge)]

    def _lacks_outputs(self, role: Role) -> bool:
        wanted = {item_id for _, item_id in self.due[role]}
        return any(wanted - outputs.load(trial).keys() for trial in self.request.second_draws(role))
