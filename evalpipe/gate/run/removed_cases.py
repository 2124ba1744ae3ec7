"""The cases and pins that the baseline had and that the file no longer has. A verdict cannot see them break."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from evalpipe.gate.case_changes import listed
from evalpipe.gate.decision import Reason
from evalpipe.systems.run.trials import Trial
from evalpipe.tasksets.item import FROM_CASES, Item
from evalpipe.tasksets.run.task_sets import items_of
from evalpipe.wording import counted


@dataclass(frozen=True)
class RemovedCases:
    removed: Sequence[Item] = ()
    unpinned: Sequence[Item] = ()
    edited_pins: Sequence[Item] = ()

    @classmethod
    def since(cls, baseline: Trial) -> "RemovedCases":
        """A case is still there if one of today's has its id or its input."""
        if not (earlier := _cases_of(baseline)):
            return cls()
        now = [item for item in baseline.task_set.items if item.is_case]
        by_key = {key: item for item in sorted(now, key=lambda item: item.pinned) for key in _keys(item)}
        removed, unpinned, edited = list[Item](), list[Item](), list[Item]()
        for old in earlier:
            new = next((by_key[key] for key in _keys(old) if key in by_key), None)
            if new is None:
                removed.append(old)
            elif old.pinned and not new.pinned:
                unpinned.append(old)
            elif old.pinned and new.item_id != old.item_id:
                edited.append(old)
        return cls(removed, unpinned, edited)

    @property
    def notes(self) -> Iterator[str]:
        if self.removed:
            yield f"Removed since the baseline, and so not compared: {_counted(self.removed)}."
        if self.unpinned:
            yield f"No longer pinned: {_counted(self.unpinned)}."
        if self.edited_pins:
            yield f"Pinned, and edited since the baseline: {_counted(self.edited_pins)}."

    @property
    def doubts(self) -> list[Reason]:
        """A change that breaks a pin must not pass by dropping it."""
        if not (lost := [item for item in (*self.removed, *self.unpinned) if item.pinned]):
            return []
        message = (
            f"The change edits the system and also drops a pin, which it may have broken: {listed(lost)}. "
            "Put the pin back, or drop it in a change of its own."
        )
        return [Reason("missing", None, None, message)]


def _counted(items: Sequence[Item]) -> str:
    return f"{counted(len(items), 'case')}: {listed(items)}"


def _keys(item: Item) -> list[tuple[str, str]]:
    named = [("id", item.request_id)] if item.request_id else []
    return [("item", item.item_id), *named, ("input", str(item.input))]


def _cases_of(baseline: Trial) -> Sequence[Item]:
    """Return a commit's cases, or those that a past attempt has answered."""
    if baseline.is_named_by_commit and baseline.committed:
        return baseline.committed.cases
    store = baseline.workspace.store
    if baseline.callable or not baseline.workspace.config.cases:
        return []
    answered = store.read("outputs", baseline.system.system_id)["item_id"]
    gone = set(answered).difference(item.item_id for item in baseline.task_set.items)
    rows = store.read("items", where=(pl.col("since_version") == FROM_CASES) & pl.col("item_id").is_in(list(gone)))
    items = baseline.task_set.recleaner.items(items_of(rows.sort("pinned", "item_id")))
    return list({item.request_id or str(item.input): item for item in items}.values())
