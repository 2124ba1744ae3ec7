"""The table of today's open items by attempts or candidates. Text is read only for the page that is shown."""

import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.display import text as plain
from evalpipe.maintenance.run.history import item_scores
from evalpipe.privacy.json_text import texts_in
from evalpipe.stats.segments import Flags
from evalpipe.store.store import records
from evalpipe.systems.run.outputs import in_force
from evalpipe.systems.run.trials import FIRST_TRY
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.viewer.address import MOST_COLUMNS, Address, NotFound, Page, Show
from evalpipe.viewer.changes import Outcomes
from evalpipe.viewer.run.reading import Attempt, Reading, distinct, require_known

_PAGE = 40
_USUAL_COLUMNS = 4
_LONGEST_EXCERPT = 240


@dataclass(frozen=True)
class Cell:
    excerpt: str | None
    """None if the attempt has no output on the item."""
    failures: list[str]
    scores: dict[str, tuple[float, float]]
    """By dimension, the score and its change."""
    fell: bool
    rose: bool
    is_same: bool
    """Whether the output is that of the column that it is compared with."""


@dataclass(frozen=True)
class ItemTable:
    reading: Reading
    address: Address

    def __post_init__(self) -> None:
        require_known("dimension", self.address.dimension, self.reading.dimensions)
        for system_id in self.address.attempt:
            require_known("attempt", system_id or "?", self.reading.by_id)
        if len(self.address.attempt) > MOST_COLUMNS:
            raise NotFound(f"The table takes {MOST_COLUMNS} columns at most. Go back, and tick fewer.")
        require_known("group", self.address.group, self.groups)

    @cached_property
    def _own_attempts(self) -> list[Attempt]:
        return distinct(self.reading.attempts_of(self.address.system or self.reading.attempts[-1].name))

    @cached_property
    def of_candidates(self) -> bool:
        if self.address.columns or self.address.system or self.address.attempt:
            return self.address.columns == "candidates"
        return len(self._own_attempts) == 1

    @cached_property
    def columns(self) -> list[Attempt]:
        if self.address.attempt:
            return [self.reading.by_id[system_id] for system_id in self.address.attempt]
        if self.of_candidates:
            baseline, *others = self.reading.candidates
            return [baseline, *others[-_USUAL_COLUMNS:]]
        return self._own_attempts[-_USUAL_COLUMNS:]

    @cached_property
    def fixed(self) -> Address:
        """The same address with its columns named, so that a later attempt does not change what it shows."""
        columns = "candidates" if self.of_candidates else ""
        return self.address.model_copy(update={"attempt": tuple(self._ids), "columns": columns, "system": ""})

    @property
    def choices(self) -> list[str]:
        """Every attempt's id, oldest first. The columns keep their own order, since a form sends them as listed."""
        columns = iter(self._ids)
        return [next(columns) if system_id in self._ids else system_id for system_id in self.reading.by_id]

    @cached_property
    def groups(self) -> list[str]:
        return sorted({name for item in self._items for name in self._groups_of(item)})

    @cached_property
    def counts(self) -> dict[Show, int]:
        return {name: int((kept & self._found).sum()) for name, kept in self._outcomes.filters().items()}

    @cached_property
    def places(self) -> list[int]:
        """The places among the set's items of those that pass every filter, the worst first."""
        order, kept = self._outcomes.worst_first(), self._outcomes.filters()[self.address.show] & self._found
        return [int(place) for place in order[kept[order]]]

    @property
    def item_ids(self) -> list[str]:
        return [self._items[place].item_id for place in self.places]

    def page(self) -> Page[tuple[Item, list[Cell]]]:
        page = Page.of(self.places, self.address.page, _PAGE)
        items = [self._items[place] for place in page.rows]
        on_page = pl.col("item_id").is_in([item.item_id for item in items])
        rows = self.reading.scan("outputs", self._ids).filter(on_page, repeat=1).collect()
        rows = self._task_set.recleaner.rows("outputs", rows, items)
        columns = [
            self._cells(column, page.rows, in_force(rows.filter(system_id=system_id)), on_page)
            for column, system_id in enumerate(self._ids)
        ]
        table = [(item, cells) for item, *cells in zip(items, *columns, strict=True)]
        return Page(table, page.number, page.last, page.total)

    def _cells(self, column: int, places: Sequence[int], outputs: pl.DataFrame, on_page: pl.Expr) -> list[Cell]:
        outcomes, by_item = self._outcomes, {row["item_id"]: row for row in records("outputs", outputs)}
        checks = self._failed_checks.filter(on_page, system_id=self._ids[column])["item_id", "check_name"].rows()
        cells = []
        for place in places:
            row = by_item.get(item_id := self._items[place].item_id)
            failures = ["error"] if row and row["error"] is not None else []
            failures += dict.fromkeys(name for failed, name in checks if failed == item_id)
            scores = outcomes.scores[column, :, place].tolist()
            scored = zip(self._dimensions, scores, outcomes.steps[column, :, place].tolist(), strict=True)
            can_compare = column > 0 and outcomes.has_output[outcomes.against[column], place]
            cell = Cell(
                excerpt=_excerpt(row) if row else None,
                failures=failures,
                scores={name: (score, step) for name, score, step in scored if score is not None},
                fell=bool(outcomes.drops[column, place]),
                rose=bool(outcomes.rose[column, place]),
                is_same=bool(row and can_compare and not outcomes.reworded[column, place]),
            )
            cells.append(cell)
        return cells

    @cached_property
    def _task_set(self) -> TaskSet:
        """The open items, and those of the reserve that a gate has had a column answer. A verdict may rest on them."""
        task_set = self.reading.task_set
        asked = [attempt.system_id for attempt in self.columns if attempt.name != LOGGED]
        answered = self.reading.scan("outputs", asked).select("item_id").unique().collect()["item_id"]
        further = set(answered.to_list()).difference(item.item_id for item in task_set.items)
        return (
            task_set.with_reserve(item for item in task_set.reserve if item.item_id in further) if further else task_set
        )

    @property
    def _items(self) -> list[Item]:
        return self._task_set.items

    @property
    def _ids(self) -> list[str]:
        return [attempt.system_id for attempt in self.columns]

    @property
    def _dimensions(self) -> list[str]:
        return [self.address.dimension] if self.address.dimension else self.reading.dimensions

    def _groups_of(self, item: Item) -> list[str]:
        slices = [] if item.is_beside_traffic else self._task_set.slices.get(item.stratum, [])
        return [*slices, *[item.subset] * (item.subset != "rotating"), *["pinned"] * item.pinned]

    @cached_property
    def _found(self) -> Flags:
        group, words = self.address.group, _folded(self.address.search).split()

        def is_found(item: Item) -> bool:
            if group and group not in self._groups_of(item):
                return False
            parts = [item.item_id, item.request_id, item.input, item.context, item.reference, dict(item.attributes)]
            text = _folded(" ".join(text for text, _ in texts_in(parts, keys=False))) if words else ""
            return all(word in text for word in words)

        return np.array([is_found(item) for item in self._items], dtype=np.bool_)

    @cached_property
    def _failed_checks(self) -> pl.DataFrame:
        return self.reading.failed_checks(self._ids, pl.col("repeat") < FIRST_TRY)

    @cached_property
    def _outcomes(self) -> Outcomes:
        shape, reading = (len(self._ids), len(self._items)), self.reading
        scores = np.ma.masked_array(np.zeros((shape[0], len(self._dimensions), shape[1])), mask=True)
        has_output, failed, digests = np.zeros(shape, np.bool_), np.zeros(shape, np.bool_), np.zeros(shape, np.int64)
        place = pl.col("item_id").cast(pl.Enum([item.item_id for item in self._items]), strict=False).to_physical()
        digest = pl.struct("output", "tool_calls", "trajectory", "error").hash().reinterpret(signed=True)
        for column, (system_id, own) in enumerate(
            item_scores(self._task_set, reading.scoring_judge, self._ids).items()
        ):
            for row, name in enumerate(self._dimensions):
                if name in own:
                    scores[column, row] = own[name].values
            stored = reading.scan("outputs", [system_id]).filter(repeat=1)
            stored = stored.select(place, "rerun", digest=digest, is_error=pl.col("error").is_not_null())
            places, _, own_digests, is_error = in_force(stored.drop_nulls("item_id").collect())
            has_output[column, places], failed[column, places], digests[column, places] = True, is_error, own_digests
            failed[column, self._failed_checks.filter(system_id=system_id).select(place).drop_nulls().to_series()] = (
                True
            )
        against = np.zeros(shape[0], np.int64) if self.of_candidates else np.maximum(np.arange(shape[0]) - 1, 0)
        return Outcomes(scores, has_output, failed, digests, against)


def _excerpt(row: dict[str, Any]) -> str:
    parts = plain.output(Output(row["output"], tool_calls=row["tool_calls"]))
    return " ".join(" ".join([*parts.values(), row["error"] or ""]).split())[:_LONGEST_EXCERPT]


def _folded(text: str) -> str:
    """Return text as a search compares it: without case, and with Turkish dotted and dotless i alike.

    >>> _folded("İPTAL ılık")
    'iptal ilik'
    """
    return unicodedata.normalize("NFKC", text).casefold().replace("i\u0307", "i").replace("ı", "i")
