"""One rater's work on the labelling page. The store is its only memory, so a reload or another server finds the same.

All that it returns goes to the rater's browser. None of it names a system, an item or another rater, and a judge's
label is in it only once the rater's answers on that output can no longer change.
"""

import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from evalpipe.errors import EvalpipeError, either
from evalpipe.labelling.label_sheet import SheetRow, shown_parts
from evalpipe.labelling.run import label_sheets, sheet_draws
from evalpipe.labelling.run.label_sheets import Order
from evalpipe.labels.agreement import disagreements
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import page_answers
from evalpipe.labels.run.labels import human_labels
from evalpipe.privacy import erasures
from evalpipe.store.workspace import Workspace

Draw = Callable[[Workspace, Order], dict[str, Any]]
"""`label_sheets.run`, or a run of the asset that calls it."""
_GONE = "That is no longer on your sheet. Reload the page."


@dataclass(frozen=True)
class _Place:
    """An output on the sheet."""

    row: SheetRow
    ties: dict[str, str]
    """What an answer about it is tied to."""
    asked: list[str]
    votes: dict[str, dict[str, int]]
    """For an adjudicator: by dimension, how many raters gave each label."""


@dataclass
class LabellingSession:
    workspace: Workspace
    order: Order
    """For one rater."""
    draw: Draw
    _sheet: str | None = None
    _places: dict[str, _Place] = field(default_factory=dict)
    _erasures: list[str] = field(default_factory=list)
    _verdicts: dict[str, dict[str, list[dict[str, Any]]]] = field(default_factory=dict)

    def __post_init__(self) -> None:
        [name] = self.order.raters
        self.rater = GOLD if self.order.purpose == "adjudication" else name
        self._log = page_answers.Log(self.workspace, self.rater)
        self._rubric = label_sheets.rubric_for_people(self.workspace)
        self._wordings = {name: wording_of(name, one) for name, one in self._rubric.items()}

    def sheet(self) -> dict[str, Any]:
        """The sheet that the rater last answered on, or else a new one."""
        if self._sheet is None:
            self._open(self._last_sheet() or self.draw(self.workspace, self.order)["sheet"])
        answers = self._answers()
        outputs = [
            {"id": row_id, "parts": shown_parts(place.row.case), "asked": place.asked, "votes": place.votes}
            for row_id, place in self._places.items()
        ]
        rubric = {
            name: {"question": one.question, "anchors": list(one.anchors.items())} for name, one in self._rubric.items()
        }
        return {"rater": self.rater, "purpose": self.order.purpose, "rubric": rubric, "outputs": outputs} | answers

    def next_sheet(self) -> dict[str, Any]:
        """Only on request, as every sample that is drawn counts in the outputs' chances of being labelled."""
        drawn = self.draw(self.workspace, self.order)["sheet"]
        if drawn in (None, self._sheet):
            raise EvalpipeError("There is nothing new to label.")
        self._open(drawn)
        return self.sheet()

    def answer(self, row_id: str, dimension: str, label: str | None) -> dict[str, Any]:
        """No label means that the rater cannot tell."""
        history = self._history()
        if row_id not in self._places or dimension not in self._places[row_id].asked:
            raise EvalpipeError(_GONE)
        anchors = self._rubric[dimension].anchors
        if label is not None and label not in anchors:
            raise EvalpipeError(f'"{label[:60]}" is not an anchor of {dimension}. Use {either(anchors)}.')
        _require_open(page_answers.in_force(history).filter(id=row_id))
        given = {"answer": uuid.uuid4().hex, "rater": self.rater, "dimension": dimension, "label": label}
        given |= {"wording": self._wordings[dimension], **self._places[row_id].ties}
        page_answers.record(self.workspace, "given", [given], history)
        return self._answers()

    def undo(self, answer: str) -> dict[str, Any]:
        """The answer that it replaced, if any, is in force again. Undoing it twice undoes no more."""
        history = self._history()
        if len(found := page_answers.in_force(history).filter(answer=answer)):
            _require_open(found)
            page_answers.record(self.workspace, "undone", found.to_dicts(), history)
        return self._answers()

    def reveal(self, row_id: str) -> dict[str, Any]:
        """A label that was changed to match a judge's would flatter that judge, so the answers become final first."""
        history = self._history()
        if self.order.purpose != "review":
            raise EvalpipeError("Judges' verdicts are shown in the review queue alone.")
        if row_id not in self._places:
            raise EvalpipeError(_GONE)
        given = page_answers.in_force(history).filter(id=row_id)
        if set(self._places[row_id].asked) - set(given["dimension"]):
            raise EvalpipeError("Answer every question about this output first.")
        if not given["final"].all():
            page_answers.record(self.workspace, "final", given.to_dicts(), history)
        return self._answers()

    def _answers(self) -> dict[str, Any]:
        history = self._history()
        given = page_answers.in_force(history).filter(pl.col("id").is_in(list(self._places)))
        return {
            "answers": given["answer", "id", "dimension", "label", "final"].to_dicts(),
            "verdicts": {row_id: self._verdicts.get(row_id, {}) for row_id in given.filter("final")["id"]},
        }

    def _history(self) -> pl.DataFrame:
        if erasures.state(self.workspace) != self._erasures:
            self._open(self._sheet)
        return self._log.events()

    def _last_sheet(self) -> str | None:
        alike = pl.all_horizontal(pl.col("wordings").str.contains(one) for one in self._wordings.values())
        sheets = self.workspace.store.read("label_sheets", where=alike).filter(purpose=self.order.purpose)
        answered = page_answers.Log(self.workspace, self.rater).events().join(sheets, on="sheet", how="semi")
        return answered.sort("recorded_at")["sheet"][-1] if len(answered) else None

    def _open(self, sheet: str | None) -> None:
        erasures.require_finished(self.workspace)
        state, places = erasures.state(self.workspace), []
        if sheet:
            drawn = self.workspace.store.read("label_sheets", sheet).drop_nulls("id")
            places = self._places_of(drawn)
            self._verdicts = sheet_draws.verdicts(self.workspace, drawn) if self.order.purpose == "review" else {}
        self._sheet, self._erasures = sheet, state
        self._log = page_answers.Log(self.workspace, self.rater, sheet)
        self._places = {place.row.id: place for place in places if place.asked}

    def _places_of(self, drawn: pl.DataFrame) -> list[_Place]:
        """What the rater has labelled in a file or on another sheet is not asked again."""
        labels = human_labels(self.workspace, save=False)
        here = page_answers.in_force(page_answers.Log(self.workspace, self.rater).events())
        here = here.filter(pl.col("id").is_in(drawn["id"].to_list()))
        elsewhere = labels.filter(rater=self.rater).join(here, on=page_answers.SUBJECT, how="anti")
        done = set(elsewhere["item_id", "system_id", "dimension"].rows())
        votes = _votes(labels) if self.rater == GOLD else {}
        ties = {row["id"]: row for row in drawn["sheet", "id", "item_id", "system", "system_id"].to_dicts()}
        places = []
        for row in label_sheets.in_order(label_sheets.sheet_rows(self.workspace, drawn, self._rubric, {}), self.rater):
            output = ties[row.id]["item_id"], ties[row.id]["system_id"]
            split = votes.get(output, {})
            wanted = [name for name in self._rubric if name in (split if self.rater == GOLD else row.asked)]
            places.append(_Place(row, ties[row.id], [name for name in wanted if (*output, name) not in done], split))
        return places


def _votes(labels: pl.DataFrame) -> dict[tuple[str, str], dict[str, dict[str, int]]]:
    """By output and dimension, where raters differ."""
    found: dict[tuple[str, str], dict[str, dict[str, int]]] = {}
    for (name,), own in labels.group_by("dimension"):
        for item_id, system_id, given in disagreements(own)["item_id", "system_id", "label"].rows():
            found.setdefault((item_id, system_id), {})[name] = Counter(sorted(given))
    return found


def _require_open(answers: pl.DataFrame) -> None:
    if answers["final"].any():
        raise EvalpipeError("You have seen the judges' verdicts on this output, so your answers on it are final.")
