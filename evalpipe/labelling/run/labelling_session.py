"""Serves one rater's work on the labelling page. All state is in the store, so a reload or another server resumes it.

All that a session returns goes to the rater's browser. None of it names a system, an item or another rater, and a
judge's label is included only once the rater's answers on that output can no longer change.
"""

import uuid
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from evalpipe.errors import EvalpipeError, either
from evalpipe.labelling.label_sheet import shown_parts
from evalpipe.labelling.page_state import GivenAnswer, PageSheet, Progress, Question, ShownOutput, Verdicts
from evalpipe.labelling.run import label_sheets, sheet_draws
from evalpipe.labelling.run.label_sheets import ExportResult, SheetRequest
from evalpipe.labels.agreement import disagreements
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.raters import GOLD
from evalpipe.labels.run import page_answers
from evalpipe.labels.run.labels import human_labels
from evalpipe.privacy.run import erasures
from evalpipe.store.workspace import Workspace

Draw = Callable[[Workspace, SheetRequest], ExportResult]
"""This is `label_sheets.run`, or a run of the asset that calls it."""
_GONE = "That is no longer on your sheet. Reload the page."


@dataclass(frozen=True)
class _Row:
    shown: ShownOutput
    ids: dict[str, str]
    """The sheet, item and system that an answer about it is stored with. The rater is never sent them."""


@dataclass
class LabellingSession:
    workspace: Workspace
    request: SheetRequest
    """It names exactly one rater."""
    draw: Draw
    _sheet: str | None = None
    _rows: dict[str, _Row] = field(default_factory=dict)
    _erasures: list[str] = field(default_factory=list)
    _verdicts: Verdicts = field(default_factory=dict)

    def __post_init__(self) -> None:
        [name] = self.request.raters
        self.rater = GOLD if self.request.purpose == "adjudication" else name
        self._log = page_answers.AnswerLog(self.workspace, self.rater)
        self._rubric = label_sheets.rubric_for_people(self.workspace)
        self._wordings = {name: wording_of(name, dimension) for name, dimension in self._rubric.items()}

    def sheet(self) -> PageSheet:
        """Return the sheet that the rater last answered on, or else a new one."""
        if self._sheet is None:
            self._open(self._last_sheet() or self.draw(self.workspace, self.request).sheet)
        # This comes first, as it drops the rows that have been forgotten.
        progress = self._progress()
        rubric = {
            name: Question(dimension.question, list(dimension.anchors.items()))
            for name, dimension in self._rubric.items()
        }
        return PageSheet(self.rater, self.request.purpose, rubric, [row.shown for row in self._rows.values()], progress)

    def next_sheet(self) -> PageSheet:
        """Draw another sheet.

        This waits for a request, as every sample counts in the outputs' chances of being labelled.
        """
        drawn = self.draw(self.workspace, self.request).sheet
        if drawn in (None, self._sheet):
            raise EvalpipeError("There is nothing new to label.")
        self._open(drawn)
        return self.sheet()

    def answer(self, row_id: str, dimension: str, label: str | None) -> Progress:
        """Record an answer. A label of None means that the rater cannot tell."""
        history = self._history()
        if row_id not in self._rows or dimension not in self._rows[row_id].shown.asked:
            raise EvalpipeError(_GONE)
        anchors = self._rubric[dimension].anchors
        if label is not None and label not in anchors:
            raise EvalpipeError(f'"{label[:60]}" is not an anchor of {dimension}. Use {either(anchors)}.')
        _require_open(page_answers.in_force(history).filter(id=row_id))
        given = {"answer": uuid.uuid4().hex, "rater": self.rater, "dimension": dimension, "label": label}
        given |= {"wording": self._wordings[dimension], **self._rows[row_id].ids}
        page_answers.record(self.workspace, "given", [given], history)
        return self._progress()

    def undo(self, answer: str) -> Progress:
        """Withdraw an answer, so that the one that it replaced is in force again. Undoing it twice undoes no more."""
        history = self._history()
        if len(undone := page_answers.in_force(history).filter(answer=answer)):
            _require_open(undone)
            page_answers.record(self.workspace, "undone", undone.to_dicts(), history)
        return self._progress()

    def reveal(self, row_id: str) -> Progress:
        """Make the answers on a row final, and show the judges' verdicts.

        A label changed to match would flatter a judge.
        """
        history = self._history()
        if self.request.purpose != "review":
            raise EvalpipeError("Judges' verdicts are shown in the review queue alone.")
        if row_id not in self._rows:
            raise EvalpipeError(_GONE)
        given = page_answers.in_force(history).filter(id=row_id)
        if set(self._rows[row_id].shown.asked) - set(given["dimension"]):
            raise EvalpipeError("Answer every question about this output first.")
        if not given["final"].all():
            page_answers.record(self.workspace, "final", given.to_dicts(), history)
        return self._progress()

    def _progress(self) -> Progress:
        history = self._history()
        given = page_answers.in_force(history).filter(pl.col("id").is_in(list(self._rows)))
        return Progress(
            [GivenAnswer(*row) for row in given["answer", "id", "dimension", "label", "final"].rows()],
            {row_id: self._verdicts.get(row_id, {}) for row_id in given.filter("final")["id"]},
        )

    def _history(self) -> pl.DataFrame:
        if erasures.state(self.workspace) != self._erasures:
            self._open(self._sheet)
        return self._log.events()

    def _last_sheet(self) -> str | None:
        alike = pl.all_horizontal(pl.col("wordings").str.contains(wording) for wording in self._wordings.values())
        sheets = self.workspace.store.read("label_sheets", where=alike).filter(purpose=self.request.purpose)
        answered = page_answers.AnswerLog(self.workspace, self.rater).events().join(sheets, on="sheet", how="semi")
        return answered.sort("recorded_at")["sheet"][-1] if len(answered) else None

    def _open(self, sheet: str | None) -> None:
        erasures.require_finished(self.workspace)
        state, rows = erasures.state(self.workspace), []
        if sheet:
            drawn = self.workspace.store.read("label_sheets", sheet).drop_nulls("id")
            rows = self._rows_of(drawn)
            self._verdicts = sheet_draws.verdicts(self.workspace, drawn) if self.request.purpose == "review" else {}
        self._sheet, self._erasures = sheet, state
        self._log = page_answers.AnswerLog(self.workspace, self.rater, sheet)
        self._rows = {row.shown.id: row for row in rows if row.shown.asked}

    def _rows_of(self, drawn: pl.DataFrame) -> list[_Row]:
        """Return the sheet's rows, without the questions that the rater has answered in a file or on another sheet."""
        labels = human_labels(self.workspace, save=False)
        here = page_answers.in_force(page_answers.AnswerLog(self.workspace, self.rater).events())
        here = here.filter(pl.col("id").is_in(drawn["id"].to_list()))
        elsewhere = labels.filter(rater=self.rater).join(here, on=page_answers.SUBJECT, how="anti")
        done = set(elsewhere["item_id", "system_id", "dimension"].rows())
        votes = _votes(labels) if self.rater == GOLD else {}
        ids = {row["id"]: row for row in drawn["sheet", "id", "item_id", "system", "system_id"].to_dicts()}
        rows = []
        for row in label_sheets.in_order(label_sheets.sheet_rows(self.workspace, drawn, self._rubric, {}), self.rater):
            output = ids[row.id]["item_id"], ids[row.id]["system_id"]
            split = votes.get(output, {})
            wanted = [name for name in self._rubric if name in (split if self.rater == GOLD else row.asked)]
            asked = [name for name in wanted if (*output, name) not in done]
            rows.append(_Row(ShownOutput(row.id, shown_parts(row.case), asked, split), ids[row.id]))
        return rows


def _votes(labels: pl.DataFrame) -> dict[tuple[str, str], dict[str, dict[str, int]]]:
    """Count the raters' labels by output and dimension, where they differ."""
    votes: dict[tuple[str, str], dict[str, dict[str, int]]] = {}
    for (name,), of_dimension in labels.group_by("dimension"):
        for item_id, system_id, given in disagreements(of_dimension)["item_id", "system_id", "label"].rows():
            votes.setdefault((item_id, system_id), {})[name] = Counter(sorted(given))
    return votes


def _require_open(answers: pl.DataFrame) -> None:
    if answers["final"].any():
        raise EvalpipeError("You have seen the judges' verdicts on this output, so your answers on it are final.")
