"""Draws blind sheets for raters, and records how each was drawn. A file that exists is never written over."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from itertools import count
from pathlib import Path

import numpy as np
import polars as pl

from evalpipe.checks.conditions import applies
from evalpipe.config.project import CONFIG_FILE
from evalpipe.config.rules import Dimension
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.judging.case import Case
from evalpipe.judging.lint import Advice, lint
from evalpipe.judging.qualification import MIN_ITEMS
from evalpipe.labelling.label_sheet import SheetRow, guide_text, sheet_text
from evalpipe.labelling.run import sheet_draws
from evalpipe.labelling.run.sheet_draws import Disputes, Entry
from evalpipe.labels.agreement import labels_needed
from evalpipe.labels.bindings import wording_of
from evalpipe.labels.raters import GOLD, PERSON, each_once, person_of
from evalpipe.labels.run import label_files, labelled_outputs, page_answers
from evalpipe.labels.run import notes as notes_table
from evalpipe.labels.run.labels import all_labels, human_labels
from evalpipe.results import OMITTED_IF_NONE
from evalpipe.store.disk import publish
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.files import shown


@dataclass(frozen=True)
class SheetRequest:
    """What `labels export` or the labelling page asks for."""

    raters: Sequence[str] = ()
    systems: Sequence[str] = ()
    size: int | None = None
    review: bool = False
    on_page: bool = False
    """If this is true, the sheet is drawn and recorded, and no file is written."""
    notes: bool = False
    """If this is true, the sheet is for notes on the page, and asks none of the rubric's questions."""

    def __post_init__(self) -> None:
        for rater in self.raters:
            if not re.fullmatch(r"\w[\w.+-]*", rater):
                raise EvalpipeError(f'"{rater}" cannot be a rater\'s name. Use letters, digits and _ . + -')
        if self.notes and (self.review or not self.on_page or GOLD in map(str.casefold, self.raters)):
            raise EvalpipeError(f"Notes are written on the page, by raters. Leave out --review and --rater {GOLD}.")
        if GOLD in map(str.casefold, self.raters) and (len(self.raters) > 1 or self.review):
            raise EvalpipeError(f"The sheet for {GOLD} holds the raters' disagreements. Ask for it alone.")

    @property
    def purpose(self) -> str:
        if self.notes:
            return "notes"
        return "review" if self.review else "adjudication" if GOLD in map(str.casefold, self.raters) else "sample"

    @property
    def named_raters(self) -> list[str]:
        return each_once(self.raters) or (["reviewer"] if self.review else ["rater1", "rater2"])


@dataclass(frozen=True)
class SheetFile:
    rater: str
    path: str
    new: bool


@dataclass(frozen=True, kw_only=True)
class ExportResult:
    sheet: str | None
    """It is None if there is nothing to label."""
    purpose: str
    outputs: int
    files: list[SheetFile] = field(default_factory=list)
    guide: str | None = None
    systems: dict[str, int] | None = field(default=None, metadata=OMITTED_IF_NONE)
    strata: int | None = field(default=None, metadata=OMITTED_IF_NONE)
    notes: list[str]
    lint: list[Advice]
    labels_needed: dict[str, int] = field(default_factory=dict)
    """By dimension, the fewest further labels with which a judge could be qualified."""


def rubric_for_people(workspace: Workspace) -> dict[str, Dimension]:
    rubric = {name: dimension for name, dimension in workspace.config.rubric.items() if not dimension.is_computed}
    if not rubric:
        raise EvalpipeError(
            f"There is no dimension for people to label. Add one to the rubric in {CONFIG_FILE}, or find out what "
            "goes wrong first, with `evalpipe label --notes`."
        )
    return rubric


def still_needed(workspace: Workspace) -> dict[str, int]:
    """Count by dimension the fewest further labels with which a judge could be qualified."""
    labels = human_labels(workspace, save=False)
    return {name: labels_needed(labels.filter(dimension=name), MIN_ITEMS) for name in rubric_for_people(workspace)}


def run(workspace: Workspace, request: SheetRequest) -> ExportResult:
    """Draw the sheet unless it has been drawn before, and write each rater's copy of it."""
    rubric = {} if request.notes else rubric_for_people(workspace)
    wordings = {name: wording_of(name, dimension) for name, dimension in rubric.items()}
    disputes = sheet_draws.disputes(workspace) if request.purpose == "adjudication" else {}
    sheet, entries, notes = _draw(workspace, request, wordings, disputes)
    if entries:
        _record(workspace, sheet, request.purpose, wordings, entries)
    drawn = workspace.store.read("label_sheets", sheet).drop_nulls("id")
    sheet_draws.close_seen_outputs(workspace, drawn)
    result = ExportResult(
        sheet=sheet if len(drawn) else None, purpose=request.purpose, outputs=len(drawn), notes=notes, lint=lint(rubric)
    )
    if request.on_page or drawn.is_empty():
        return result
    rows, folder = list(sheet_rows(workspace, drawn, rubric, disputes)), _folder(workspace)
    files = [_write_sheet(workspace, folder, sheet, rater, rows, rubric) for rater in request.named_raters]
    _write_new(guide := folder / f"{sheet}-guide.txt", guide_text(rubric))
    if files[0].path not in label_files.present(workspace):
        pattern = f"{shown(workspace, folder)}/*.csv"
        notes = [*notes, f"`labels` in {CONFIG_FILE} does not match these files. Add {pattern} to it."]
    return replace(
        result,
        outputs=len(rows),
        files=files,
        guide=shown(workspace, guide),
        systems=dict(Counter(drawn["system"])),
        strata=len({row.case.item.stratum for row in rows}),
        notes=notes,
        labels_needed=still_needed(workspace),
    )


def _draw(
    workspace: Workspace, request: SheetRequest, wordings: dict[str, str], disputes: Disputes
) -> tuple[str, list[Entry], list[str]]:
    """Return the sheet's name, its entries unless it has been drawn before, and notes for the user."""
    task_set = task_sets.load(workspace)
    is_theirs = PERSON.is_in(list(map(person_of, request.named_raters)))
    answers = page_answers.standing(workspace).filter(is_theirs, pl.col("wording").is_in(list(wordings.values())))
    # What a rater could not tell still waits for a label, and would fill each of their later sheets.
    skipped = set(
        answers.filter(pl.col("label").is_null(), request.on_page)["item_id", "system_id", "dimension"].rows()
    )
    if request.purpose == "adjudication":
        waiting = {
            (item_id, system, system_id): names
            for (item_id, system, system_id), names in disputes.items()
            if any((item_id, system_id, name) not in skipped for name in names)
        }
        entries = [Entry(*output) for output in waiting][: request.size]
        return _name(request, wordings, entries, list(waiting.values())), entries, []
    trials = sheet_draws.trials_with_outputs(task_set, request.systems)
    if request.purpose == "review":
        entries = sheet_draws.review(trials, request.size, {question[:2] for question in skipped}, _rng(wordings))
        return _name(request, wordings, entries), entries, []
    # A rater who comes later gets the outputs that the others got, and one who has begun a sheet gets the next.
    store, size = workspace.store, request.size or MIN_ITEMS
    earlier = sheets_for(workspace, request.purpose, wordings.values())
    if request.notes:
        begun = set(store.read(notes_table.TABLE, where=is_theirs)["sheet"])
    else:
        labelled = [*all_labels(workspace).filter(is_theirs)["id"], *answers.filter(~pl.col("final"))["id"]]
        begun = set(earlier.filter(pl.col("id").is_in(labelled))["sheet"])
    asked = [task_set.about.set_digest, size, sorted(trial.system.system_id for trial in trials if request.systems)]
    sheet = next(name for number in count() if (name := _name(request, wordings, asked, number)) not in begun)
    if store.names("label_sheets", sheet):
        return sheet, [], []
    used = {item_id for name, item_id in earlier["sheet", "item_id"].rows() if name in begun}
    entries, suspects = sheet_draws.sample(trials, size, used, _rng(sheet), for_notes=request.notes)
    plain = "This is a plain sample, since no check or score points to a likely failure yet."
    return sheet, entries, [f"{suspects} of them were picked as likely failures." if suspects else plain]


def sheets_for(workspace: Workspace, purpose: str, wordings: Iterable[str]) -> pl.DataFrame:
    """Return the drawn rows of the sheets that have this purpose and all these wordings, oldest first."""
    alike = (pl.col("wordings").str.contains(wording) for wording in wordings)
    where = pl.all_horizontal(pl.col("purpose") == purpose, pl.col("id").is_not_null(), *alike)
    return workspace.store.read("label_sheets", where=where).sort("created_at", maintain_order=True)


def _name(request: SheetRequest, *about: object) -> str:
    return f"{request.purpose}-{digest(*about)[:8]}"


def _rng(*seed: object) -> np.random.Generator:
    return np.random.default_rng(int(digest(*seed), 16))


def _record(workspace: Workspace, sheet: str, purpose: str, wordings: dict[str, str], entries: Sequence[Entry]) -> None:
    shared = {"sheet": sheet, "purpose": purpose, "wordings": wordings, "created_at": now()}
    # The letters keep a spreadsheet from reading an id as a number.
    rows = [
        asdict(entry) | shared | {"id": f"row-{digest(sheet, entry.item_id, entry.system_id)}" if entry.drawn else None}
        for entry in entries
    ]
    label_files.save_wordings(workspace)
    workspace.store.create("label_sheets", sheet, rows, sheet)


def sheet_rows(
    workspace: Workspace,
    drawn: pl.DataFrame,
    rubric: Mapping[str, Dimension],
    disputes: Disputes,
) -> Iterator[SheetRow]:
    labelled = labelled_outputs.load(workspace, drawn.with_columns(is_open=True))
    items = task_sets.load(workspace).items
    for (system_id,), of_system in drawn.group_by("system_id"):
        shown_outputs = {item_id: entry.output for (item_id, owner), entry in labelled.items() if owner == system_id}
        among = [*items, *(labelled[item_id, system_id].item for item_id in shown_outputs)]
        excluded = {
            (item.item_id, name)
            for name, dimension in rubric.items()
            if dimension.when
            for item, flag in zip(
                among, applies(dimension.when, among, shown_outputs, f"rubric.{name}.when"), strict=True
            )
            if not flag
        }
        for row_id, item_id, system in of_system["id", "item_id", "system"].rows():
            if entry := labelled.get((item_id, system_id)):
                asked = disputes.get(
                    (item_id, system, system_id), [name for name in rubric if (item_id, name) not in excluded]
                )
                yield SheetRow(row_id, Case(entry.item, entry.output, next(iter(rubric), ""), system), asked)


def in_order(rows: Iterable[SheetRow], rater: str) -> list[SheetRow]:
    """Shuffle the rows for one rater, so that raters do not all tire on the same outputs."""
    return sorted(rows, key=lambda row: digest(row.id, person_of(rater)))


def _folder(workspace: Workspace) -> Path:
    """Return the folder in which the configuration looks for CSV files, or the default if it names no such folder."""
    for pattern in label_files.table_of(workspace).path:
        path = workspace.path(pattern)
        if path.is_dir():
            return path
        if path.name in ("*.csv", "*") and not re.search(r"[*?\[]", str(Path(pattern).parent)):
            return path.parent
    return workspace.root / label_files.DEFAULT_FOLDER


def _write_sheet(
    workspace: Workspace, folder: Path, sheet: str, rater: str, rows: list[SheetRow], rubric: Mapping[str, Dimension]
) -> SheetFile:
    text = sheet_text(sheet, rater, in_order(rows, rater), rubric)
    path = folder / f"{sheet}-{rater}.csv"
    path = next((file for file in folder.glob(f"{sheet}-*") if person_of(file.name) == person_of(path.name)), path)
    return SheetFile(rater, shown(workspace, path), _write_new(path, text))


def _write_new(path: Path, text: str) -> bool:
    # Without the byte-order mark, Excel garbles every accent.
    return publish(path, lambda draft: draft.write_text(text, encoding="utf-8-sig", newline=""))
