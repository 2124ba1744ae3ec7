"""Before a cell blocks, the baseline is drawn again on its items. Unless all of that is done, the block stands."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from evalpipe.calls.spending_limit import LimitReached
from evalpipe.calls.usage import CallUsage
from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.rounds import blocks_for_certain
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.gate.run.pairs import side_by_side
from evalpipe.gate.second_draw import blocking, pooled
from evalpipe.judging.judge import Judge
from evalpipe.judging.run import scores
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import ScoringBatch, Subject
from evalpipe.systems.run import outputs
from evalpipe.systems.run.trials import Trial
from evalpipe.wording import counted


@dataclass(frozen=True)
class Outcome:
    pairs: list[dict[str, Pairs]]
    sheets: Sequence[ScoringBatch] = ()
    """Those of the second draw, if it counts."""
    is_complete: bool = True
    notes: Sequence[str] = ()


@dataclass(frozen=True)
class SecondDraw:
    """Where it stands follows from the store alone."""

    request: GateRequest
    panel: Panel
    sheets: Sequence[ScoringBatch]
    """The first judge's, on the first draw."""
    pairs: list[dict[str, Pairs]]
    """Against the baseline and perhaps the floor."""

    @cached_property
    def due(self) -> dict[int, set[Subject]]:
        """By place in `pairs`. A system that can no longer be called counts if it was drawn again in its day."""
        task_set, due = self.request.candidate.task_set, dict[int, set[Subject]]()
        stored = [bool(draws and (draws[0].can_repeat or outputs.load(draws[0]))) for draws in self._draws]
        found = blocking(self._groups, side_by_side(self.pairs), self._policy) if any(stored) else {}
        for place in np.flatnonzero(stored).tolist():
            flagged = ((name, np.flatnonzero(found[f"{place} {name}"])) for name in self.pairs[place])
            due[place] = {(name, task_set.items[row].item_id) for name, rows in flagged for row in rows}
        return {place: own for place, own in due.items() if own}

    def make(self, call_usage: CallUsage) -> None:
        """Whatever goes wrong here, the first draw has a verdict to give."""
        known = {key: label for sheet in self.sheets for key, label in sheet.labels.items()} if self.due else {}
        try:
            for place, subjects in self.due.items():
                for draw in self._draws[place]:
                    outputs.run(draw, call_usage, {item_id for _, item_id in subjects})
            for judge in self.panel.judges if self.due else ():
                scores.run([sheet for place in self.due for sheet in self._sheets(place, judge)], call_usage, known)
        except EvalpipeError as error:
            why = "the spending limit was reached" if isinstance(error, LimitReached) else error
            call_usage.missing[f"the second draw: {why}"] += 1

    @property
    def needs_every_pair(self) -> bool:
        """Whether a staged gate's block, now pooled, could be other than the full gate's."""
        if self._made is None or not any(own.stopped for pairs in self.pairs for own in pairs.values()):
            return False
        return not blocks_for_certain(self._groups, side_by_side(self._made.pairs), self._policy)

    def outcome(self) -> Outcome:
        if self._made is not None and not self.needs_every_pair:
            return self._made
        can_finish = any(self._draws[place][0].can_repeat or not self._lacks_outputs(place) for place in self.due)
        unfinished = "The second draw of the baseline is unfinished, so the block stands. Run this again to finish it."
        return Outcome(self.pairs, is_complete=not can_finish, notes=[unfinished] * can_finish)

    @cached_property
    def _made(self) -> Outcome | None:
        places = [place for place in self.due if self._draws[place][0].can_repeat or not self._lacks_outputs(place)]
        if not places or any(map(self._lacks_outputs, places)):
            return None
        own = [sheet for place in places for sheet in self._sheets(place, self.panel.first)]
        # People's labels are on texts, and a text of the first draw may come again.
        sheets = self.panel.settle([*own, *self.sheets])[0][: len(own)]
        if any(sheet.unscored for sheet in sheets):
            return None
        pairs, notes = list(self.pairs), []
        for place, draws in zip(places, scores.by_system(sheets), strict=True):
            second, names = scores.mean_of(draws), {name for name, _ in self.due[place]}
            pairs[place] = pairs[place] | {name: pooled(pairs[place][name], second[name].values) for name in names}
            items = counted(len({item_id for _, item_id in self.due[place]}), "item")
            notes.append(
                f"{draws[0].trial.system.name} was drawn a second time on {items}, where a drop stood out against its "
                "first draw. A block stands unless the mean of both draws clears it."
            )
        return Outcome(pairs, sheets, notes=notes)

    @cached_property
    def _draws(self) -> list[list[Trial]]:
        return [self.request.second_draws(other) for other in self.request.trials[::2]]

    @cached_property
    def _groups(self) -> Groups:
        task_set = self.request.candidate.task_set
        return Groups(task_set.items, task_set.slices)

    @property
    def _policy(self) -> Policy:
        return self.request.workspace.config.gate

    def _sheets(self, place: int, judge: Judge) -> list[ScoringBatch]:
        return [sheet.only(self.due[place]) for sheet in scores.batches_of(self._draws[place], judge)]

    def _lacks_outputs(self, place: int) -> bool:
        wanted = {item_id for _, item_id in self.due[place]}
        return any(wanted - outputs.load(draw).keys() for draw in self._draws[place])
