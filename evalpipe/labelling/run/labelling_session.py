"""Serves one rater's work on the labelling page. All state is in the store, so a reload or another server resumes it.

All that a session returns goes to the rater's browser. None of it names a system, an item or another rater, and a
judge's label is included only once the rater's answers on that output can no longer change.
"""

import uuid
from collections.abc import Callable
from dataclasses import dataclass, field

import polars as pl

from evalpipe.errors import EvalpipeError, either
from evalpipe.labelling.page_state import GivenAnswer, GivenNote, PageSheet, Progress, Question, Verdicts
from evalpipe.labelling.run import label_sheets, sheet_draws
from evalpipe.labelling.run.label_sheets import ExportResult, SheetRequest
from evalpipe.labelling.run.page_rows import PageRow, rows_of
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.note import Mark, Note
from evalpipe.labels.raters import GOLD, person_of
from evalpipe.labels.run import label_files, notes, page_answers
from evalpipe.labels.run.labels import by_source
from evalpipe.labels.run.page_answers import QUESTION
from evalpipe.privacy.run import erasures
from evalpipe.store.workspace import Workspace

Draw = Callable[[Workspace, SheetRequest], ExportResult]
"""This is `label_sheets.run`, or a run of the asset that calls it."""
_GONE = "That is no longer on your sheet. Reload the page."


@dataclass
class LabellingSession:
    workspace: Workspace
    request: SheetRequest
    """It names exactly one rater."""
    draw: Draw
    _sheet: str | None = None
    _sheets: list[str] = field(default_factory=list)
    _rows: dict[str, PageRow] = field(default_factory=dict)
    _erasures: list[str] = field(default_factory=list)
    _verdicts: Verdicts = field(default_factory=dict)
    _notes: list[Note] = field(default_factory=list)

    def __post_init__(self) -> None:
        [name] = self.request.raters
        self.rater = GOLD if self.request.purpose == "adjudication" else name
        self._log = page_answers.AnswerLog(self.workspace, self.rater)
        self._rubric = {} if self.request.notes else label_sheets.rubric_for_people(self.workspace)
        self._wordings = {name: wording_of(name, dimension) for name, dimension in self._rubric.items()}

    @label_files.settling()
    def sheet(self) -> PageSheet:
        """Return a sheet with an answer to settle, or else the one that the rater is on, or else a new one."""
        self._open(self._sheet, resume=True)
        # An adjudicator's sheet is no sample, so nothing is lost by drawing the next one unasked.
        is_spent = self.rater == GOLD and not self._has_open_question()
        if (self._sheet is None or is_spent) and (drawn := self.draw(self.workspace, self.request).sheet):
            self._open(drawn)
        return self._page()

    @label_files.settling()
    def next_sheet(self) -> PageSheet:
        """Draw another sheet.

        This waits for a request, as every sample counts in the outputs' chances of being labelled.
        """
        drawn = self.draw(self.workspace, self.request).sheet
        if drawn in (None, self._sheet):
            raise EvalpipeError("There is nothing new to label. What you skipped stays on its sheet.")
        self._open(drawn)
        return self._page()

    def earlier_sheet(self, sheet: str) -> PageSheet:
        if sheet not in self._sheets:
            raise EvalpipeError("That is not one of your sheets. Reload the page.")
        self._open(sheet)
        return self._page()

    def answer(self, row_id: str, dimension: str, label: str | None, answer: str | None = None) -> PageSheet | Progress:
        """Record an answer. A label of None means that the rater cannot tell.

        The page names each `answer`, and keeps that name when it tries again, so that one undo withdraws all the tries.
        """
        history, row = self._history(), self._row(row_id, dimension)
        anchors = self._rubric[dimension].anchors
        if label is not None and label not in anchors:
            raise EvalpipeError(f'"{label[:60]}" is not an anchor of {dimension}. Use {either(anchors)}.')
        given = {"rater": self.rater, "dimension": dimension, "wording": self._wordings[dimension], **row.ids}
        question, standing = {name: given[name] for name in QUESTION}, page_answers.in_force(history)
        _require_open(standing.filter(**question))
        if answer is None and len(last := standing.tail(1).filter(pl.col("label").eq_missing(label), **question)):
            answer = last["answer"].item()
        in_file = row.shown.in_file.get(dimension)
        chosen = {
            "answer": answer or uuid.uuid4().hex,
            "label": label,
            "overrules": None if in_file == label else in_file,
        }
        page_answers.record(self.workspace, "given", [given | chosen], history)
        if self.rater != GOLD:
            return self._progress()
        # The raters may have changed their answers since the adjudicator's last question.
        self._open(self._sheet)
        return self._page()

    def note(self, row_id: str, text: str, *, mark: Mark | None = None, dimension: str | None = None) -> Progress:
        """Record a note on a question, or on the output as a whole, in place of the rater's last one there."""
        self._history()
        output = self._row(row_id, dimension).output
        self._notes.append(
            notes.add(
                self.workspace, *output, text, rater=self.rater, mark=mark, dimension=dimension, sheet=self._sheet
            )
        )
        return self._progress()

    def undo(self, answer: str) -> Progress:
        """Withdraw an answer, so that the one that it replaced is in force again. Undoing it twice undoes no more."""
        history = self._history()
        if len(undone := page_answers.in_force(history).filter(answer=answer)):
            _require_open(undone)
            page_answers.record(self.workspace, "undone", undone.to_dicts(), history)
        return self._progress()

    def reveal(self, row_id: str) -> Progress:
        """Make all that the rater has said or left unsaid about an output final, and show the judges' verdicts.

        A label changed to match would flatter a judge. So this covers their files and other sheets, and the same
        output from any other system.
        """
        history = self._history()
        if self.request.purpose != "review":
            raise EvalpipeError("Judges' verdicts are shown in the review queue alone.")
        row = self._row(row_id)
        if set(row.shown.asked) - {given.dimension for given in self._answers() if given.id == row_id}:
            raise EvalpipeError("Answer every question about this output first.")
        own = self._own().filter(item_id=row.ids["item_id"])
        if len(_contested(own)):
            raise EvalpipeError("Your file differs from an answer on this output. Reload the page, and choose first.")
        final = []
        systems = {row.ids["system_id"]: row.ids["system"]} | sheet_draws.same_outputs(self.workspace, *row.output)
        for system_id, system in systems.items():
            for name, wording in self._wordings.items():
                said = own.filter(system_id=system_id, wording=wording)
                unsaid = {**row.ids, "system": system, "system_id": system_id, "dimension": name, "wording": wording}
                last = {key: value for key, value in _standing(said).items() if value is not None}
                if not last.get("final"):
                    final.append({"answer": uuid.uuid4().hex, "rater": self.rater, **unsaid, **last})
        if final:
            page_answers.record(self.workspace, "final", final, history)
        return self._progress()

    def _row(self, row_id: str, dimension: str | None = None) -> PageRow:
        row = self._rows.get(row_id)
        if row is None or (dimension is not None and dimension not in row.shown.asked):
            raise EvalpipeError(_GONE)
        return row

    def _page(self) -> PageSheet:
        rubric = {
            name: Question(dimension.question, list(dimension.anchors.items()))
            for name, dimension in self._rubric.items()
        }
        progress, outputs = self._progress(), [row.shown for row in self._rows.values()]
        return PageSheet(self.rater, self.request.purpose, self._sheet, list(self._sheets), rubric, outputs, progress)

    def _progress(self) -> Progress:
        answers = self._answers()
        final = {(given.id, given.dimension) for given in answers if given.final}
        verdicts = {
            row_id: self._verdicts.get(row_id, {})
            for row_id, row in self._rows.items()
            if final and all((row_id, name) in final for name in row.shown.asked)
        }
        ids = {row.output: row_id for row_id, row in self._rows.items()}
        written = {(ids[note.output], note.dimension): note for note in self._notes if note.output in ids}
        return Progress(answers, verdicts, [GivenNote(*key, note.mark, note.note) for key, note in written.items()])

    def _answers(self) -> list[GivenAnswer]:
        """Return the rater's answers to this sheet's questions, on whichever sheet they were given."""
        standing = page_answers.in_force(self._history()).filter(pl.col("wording").is_in(list(self._wordings.values())))
        shown, answers = {row.output: row.shown for row in self._rows.values()}, []
        for given in standing.to_dicts():
            name, label = given["dimension"], given["label"]
            if (output := shown.get((given["item_id"], given["system_id"]))) and name in output.asked:
                differs = label is not None and output.in_file.get(name, label) not in (label, given["overrules"])
                contested = differs and not given["final"]
                answers.append(GivenAnswer(given["answer"], output.id, name, label, given["final"], contested))
        return answers

    def _has_open_question(self) -> bool:
        settled = [given for given in self._answers() if not given.contested]
        return len(settled) < sum(len(row.shown.asked) for row in self._rows.values())

    def _history(self) -> pl.DataFrame:
        if erasures.state(self.workspace) != self._erasures:
            self._open(self._sheet)
        return self._log.events()

    @label_files.settling()
    def _own(self) -> pl.DataFrame:
        """Return the rater's labels in files and answers on the page, for the questions that the page asks."""
        given = by_source(self.workspace, save=False)
        return given.filter(pl.col("wording").is_in(list(self._wordings.values())), person=person_of(self.rater))

    @label_files.settling()
    def _open(self, sheet: str | None, *, resume: bool = False) -> None:
        erasures.require_finished(self.workspace)
        state, own, person = erasures.state(self.workspace), self._own(), person_of(self.rater)
        written = [note for note in notes.load(self.workspace) if note.sheet and person_of(note.rater) == person]
        alike = label_sheets.sheets_for(self.workspace, self.request.purpose, self._wordings.values())
        known = alike["sheet"].unique(maintain_order=True).to_list()
        begun = [note.sheet for note in written] if self.request.notes else own["sheet"].to_list()
        if resume:
            wanted = [*_contested(own)["sheet"], sheet, *reversed(begun)]
            sheet = next((name for name in wanted if name in known), None)
        rows = list(rows_of(self.workspace, sheet, self._rubric, self.rater, own)) if sheet else []
        if sheet and self.request.purpose == "review":
            self._verdicts = sheet_draws.verdicts(self.workspace, alike.filter(sheet=sheet))
        if state != self._erasures:
            self._log = page_answers.AnswerLog(self.workspace, self.rater)
        self._sheet, self._erasures, self._notes = sheet, state, written
        self._sheets = [name for name in known if name in {*begun, *self._sheets, sheet}]
        self._rows = {row.shown.id: row for row in rows}


def _contested(own: pl.DataFrame) -> pl.DataFrame:
    """Return a rater's answers on the page that a file of theirs contradicts, and that they have yet to settle."""
    in_files = own.drop_nulls("file").select(*QUESTION, in_file="label")
    both = own.filter(~pl.col("final")).join(in_files, on=QUESTION)
    return both.filter(pl.col("in_file") != pl.col("label"), pl.col("in_file").ne_missing(pl.col("overrules")))


def _standing(said: pl.DataFrame) -> dict[str, object]:
    """Return the row that counts among a rater's on one question. "I cannot tell" gives way to a label in a file."""
    rows = said.to_dicts()
    decisive = [row for row in rows if row["label"] or row["overrules"] or row["final"]]
    return (decisive or rows or [{}])[-1]


def _require_open(answers: pl.DataFrame) -> None:
    if answers["final"].any():
        raise EvalpipeError("You have seen the judges' verdicts on this output, so your answers on it are final.")
