"""The reserve as one comparison can use it: what its systems and judges can be asked, and how far they have come."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from evalpipe.config.project import LOGGED
from evalpipe.gate.decision import Role
from evalpipe.gate.evidence import Ahead, Contaminated
from evalpipe.gate.queues import Queues
from evalpipe.gate.run import contamination
from evalpipe.gate.run.gate_requests import GateRequest
from evalpipe.judging.run.judgments import recorded_labels
from evalpipe.judging.run.panel import Panel
from evalpipe.judging.run.scores import applicability
from evalpipe.stats.segments import Flags
from evalpipe.systems.run.trials import Trial
from evalpipe.systems.running import recorded_ids
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run.task_sets import TaskSet


@dataclass(frozen=True)
class Reserve:
    request: GateRequest
    panel: Panel

    @cached_property
    def queues(self) -> Queues:
        return self.queues_with(core=(), reserve=())

    def queues_with(self, core: Sequence[Item], reserve: Sequence[Item]) -> Queues:
        """The queues as they would be with further items."""
        task_set = self.request.candidate.task_set
        return Queues(
            [*task_set.items, *core],
            task_set.slices,
            [*task_set.reserve, *reserve],
            {row.stratum: row.requests for row in task_set.strata},
            task_set.follow_up_ids,
            seed=int(task_set.about.set_digest, 16),
            with_a_seal={row.stratum for row in task_set.strata if row.sealed_items},
        )

    @cached_property
    def unqualified(self) -> dict[str, str]:
        return self.panel.unqualified()

    def answered_by(self, trial: Trial) -> set[str]:
        """The reserve items for which the store has an output of this system."""
        if not self._items:
            return set()
        return set(self._whole.read("outputs", trial.system.system_id)["item_id"]) & self._ids

    def open_to(self, trial: Trial) -> set[str]:
        """The reserve items for which this system has an output, or can give one."""
        system = trial.system
        if system.system_id not in self._open_to:
            item_ids = self._ids
            if self._items and system.kind == "recorded" and trial.callable:
                in_file = trial.committed.recorded_ids() if trial.committed else recorded_ids(trial.workspace, system)
                recorded = _among(self._items, in_file)
                # A file that has most of the reserve was meant to have all, and may lack just the rows that failed.
                item_ids = self._ids if 2 * len(recorded) > len(self._ids) else recorded
            elif not (trial.callable or system.kind == LOGGED):
                item_ids = self.answered_by(trial)
            self._open_to[system.system_id] = item_ids
        return self._open_to[system.system_id]

    def ahead(self, role: Role, dimension: str) -> Ahead:
        if (role, dimension) not in self._ahead:
            item_ids = self._available(self.request.others[role], dimension)
            available = np.array([item.item_id in item_ids for item in self.queues.items], dtype=np.bool_)
            self._ahead[role, dimension] = Ahead(self._may_apply[dimension], self.queues.up_to_a_gap(available))
        return self._ahead[role, dimension]

    def reaching(self, item_ids: Collection[str]) -> GateRequest:
        """The same request, on the core and these reserve items."""
        request = self.request
        if not item_ids:
            return request
        task_set = request.candidate.task_set.with_reserve([item for item in self._items if item.item_id in item_ids])
        return replace(
            request,
            candidate=replace(request.candidate, task_set=task_set),
            baseline=replace(request.baseline, task_set=task_set),
            floor=request.floor and replace(request.floor, task_set=task_set),
            known_contamination=[*request.contaminated, *(item for item in self._seen if item.item_id in item_ids)],
        )

    @property
    def for_more_pairs(self) -> str:
        """What would lengthen the queues, if they end before a proof."""
        if self.request.candidate.task_set.about.cases:
            return "More cases would narrow it."
        if not self._items and self._logs_hold_more:
            return "This set has no reserve to draw on: `evalpipe rotate` adds one, unless `task_set.reserve` is 0."
        for trial in self.request.trials:
            if self.open_to(trial) != self._ids:
                name = trial.system.name
                if trial.callable:
                    return f"The file of {name} lacks rows for the requests in the table `reserve_items`."
                return f"{name} can no longer be called, so the reserve cannot be used."
        if self._items and any(judge.kind == "recorded" for judge in self.panel.judges):
            return "A recorded judge can be asked only about the reserve items that its file has labels for."
        return "`evalpipe rotate` draws the reserve anew, from all the logs that there are by then."

    def _available(self, other: Trial, dimension: str) -> set[str]:
        """Nothing more is paid for on a dimension whose scores may not decide."""
        workspace, trials = self.request.workspace, (self.request.candidate, other)
        if not self._items or (dimension in self.unqualified and workspace.config.gate.require_qualified_judge):
            return set()
        item_ids = self.open_to(trials[0]) & self.open_to(other)
        for judge in self.panel.judges:
            if judge.kind == "recorded" and dimension not in judge.computed:
                labels = recorded_labels(workspace, judge)
                for trial in trials:
                    about = (trial.system.name, dimension)
                    item_ids = item_ids & _among(self._items, {key[0] for key in labels if key[1:] == about})
        return item_ids

    @cached_property
    def _may_apply(self) -> dict[str, Flags]:
        """A condition on the context may hold for any item, since a system may return documents of its own."""
        rubric, by_item = self.request.workspace.config.rubric, {item.item_id: item for item in self.queues.items}
        places = self.queues.places_of(by_item[item.item_id] for item in self._whole.items)
        flags = {name: np.ones(len(by_item), dtype=np.bool_) for name in rubric}
        for name, applies in applicability(self._whole, {}).items() if self._items else ():
            flags[name][places] = np.array(applies) | ("context" in (rubric[name].when or "").lower())
        return flags

    @cached_property
    def _seen(self) -> Sequence[Contaminated]:
        request = self.request
        if request.known_contamination is not None:
            return []
        found = contamination.find(replace(request.candidate, task_set=self._whole), list(request.others.values()))
        return [item for item in found if item.item_id in self._ids]

    @property
    def _logs_hold_more(self) -> bool:
        task_set = self.request.candidate.task_set
        return task_set.about.requests > 2 * len(task_set.listed_ids)

    @cached_property
    def _items(self) -> list[Item]:
        return [item for item in self.queues.items if item.subset == "reserve"]

    @cached_property
    def _ids(self) -> set[str]:
        return {item.item_id for item in self._items}

    @cached_property
    def _whole(self) -> TaskSet:
        task_set = self.request.candidate.task_set
        return task_set.with_reserve(self._items) if self._items else task_set

    @cached_property
    def _open_to(self) -> dict[str, set[str]]:
        return {}

    @cached_property
    def _ahead(self) -> dict[tuple[Role, str], Ahead]:
        return {}


def _among(items: Sequence[Item], known_ids: Collection[str]) -> set[str]:
    """A recorded file names an item by its own id or by its request's."""
    return {item.item_id for item in items if item.item_id in known_ids or item.request_id in known_ids}
