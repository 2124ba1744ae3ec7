"""Reads label files into the store. A file's last reading counts, unless it is of an older copy."""

import uuid
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field, fields
from functools import cached_property
from pathlib import Path

import polars as pl

from evalpipe.config.project import CONFIG_FILE, LOGGED
from evalpipe.config.rules import Dimension
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.identity import digest, file_digest
from evalpipe.labels.bindings import BoundLabel, EarlierBindings, replaces, wording_of
from evalpipe.labels.label_history import is_older_copy, older_copy_note
from evalpipe.labels.label_table import TableLabel, anchored, dimension_of, once_each, require_same_label
from evalpipe.labels.run import page_answers
from evalpipe.labels.run.label_tables import written_labels
from evalpipe.privacy.run import erasures
from evalpipe.store.store import Record, frame, now, records
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.validation import enforce
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.files import are_here, matching_files, shown
from evalpipe.traffic.run import ingest

DEFAULT_FOLDER = "labels"
_WRITTEN = [column.name for column in fields(TableLabel)]
_COLUMNS = [column.name for column in fields(BoundLabel)]
_CHECKOUT_S = 60
"""A checkout or a copy writes a project's files within this time, in any order."""
_SETTLING = ContextVar("settling", default=False)


@dataclass(frozen=True)
class Reading:
    file: str
    source_digest: str | None
    labels: Sequence[BoundLabel]
    older_copy: bool = False
    """If this is true, `labels` are those of the newer copy."""
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])

    @property
    def rows(self) -> list[Record]:
        return [{name: getattr(label, name) for name in _COLUMNS} | {"reading": self.name} for label in self.labels]


@dataclass(frozen=True)
class Reverted:
    file: str


@contextmanager
def settling() -> Iterator[None]:
    """Inside, a file may differ from its rater's answer on the page, so that the page can ask which is right."""
    outer = _SETTLING.set(True)
    try:
        yield
    finally:
        _SETTLING.reset(outer)


def may_be_stored() -> bool:
    """Tell whether `read` holds files to the page's answers. If it does not, storing them could hide a conflict."""
    return not _SETTLING.get()


def table_of(workspace: Workspace) -> Table:
    return workspace.config.labels or Table(path=[f"{DEFAULT_FOLDER}/*.csv"])


def present(workspace: Workspace) -> dict[str, Path]:
    """Return the label files that are on this machine. There may be none, as the store has their labels."""
    files = matching_files(workspace, table_of(workspace).path) if workspace.config.rubric else []
    return {shown(workspace, file): file for file in files}


def unread(workspace: Workspace) -> dict[str, str]:
    """Return the current digest of each file that has changed since it was last read."""
    read = dict(last_readings(workspace)["file", "source_digest"].rows())
    digests = {name: _source_digest(workspace, file) for name, file in present(workspace).items()}
    return {name: current for name, current in digests.items() if read.get(name) != current}


def _source_digest(workspace: Workspace, file: Path) -> str:
    return digest(file_digest(file), [table_of(workspace).fields, sorted(workspace.config.rubric)])


def older_copies(workspace: Workspace) -> list[str]:
    """Return the files that are here and were last found to lack labels that the store has read since."""
    older = last_readings(workspace).filter("older_copy")["file"].to_list()
    return [name for name in present(workspace) if name in older] if older else []


def superseded(workspace: Workspace) -> list[str]:
    """Return the files that match a past reading, though the store has read other contents since."""
    past = set(workspace.store.read("label_files")["file", "source_digest"].rows())
    return [name for name, current in unread(workspace).items() if (name, current) in past]


def last_readings(workspace: Workspace) -> pl.DataFrame:
    """Return each file's last reading, oldest first."""
    return workspace.store.read("label_files").unique("file", keep="last", maintain_order=True)


def wordings(workspace: Workspace) -> dict[str, tuple[str, Dimension]]:
    """Return the name and dimension of every wording that has been used, oldest first, and of the current rubric."""
    stored = records("wordings", workspace.store.read("wordings").sort("first_used_at"))
    known = {
        row["wording"]: (row["dimension"], Dimension(question=row["question"], anchors=row["anchors"]))
        for row in stored
    }
    return known | {
        wording_of(name, dimension): (name, dimension) for name, dimension in workspace.config.anchored.items()
    }


def save_wordings(workspace: Workspace) -> None:
    for name, dimension in workspace.config.anchored.items():
        wording = wording_of(name, dimension)
        row = {"wording": wording, "dimension": name, "question": dimension.question, "anchors": dimension.anchors}
        workspace.store.create("wordings", wording, [row | {"first_used_at": now()}])


def open_items(workspace: Workspace) -> dict[str, Item]:
    """Return the open items of every version of the task set by id, the newest last."""
    versions = (task_sets.load(workspace, version) for version in task_sets.versions(workspace))
    return {item.item_id: item for version in versions for item in version.items}


def run(workspace: Workspace, reverted: Collection[str] = ()) -> None:
    """Store the files that have changed. If one row is bad, nothing is stored.

    The `reverted` files count as they are, even if they are older copies.
    """
    readings = read(workspace, reverted)
    if not readings:
        return
    if rows := [row for reading in readings for row in reading.rows]:
        enforce("labels", frame("labels", rows))
    store = workspace.store
    save_wordings(workspace)
    for reading in (reading for reading in readings if reading.labels):
        store.create("labels", reading.name, reading.rows)
    # Written last, so that a reading that was cut short does not count.
    columns = ("file", "source_digest", "older_copy")
    file_rows = [
        {"reading": reading.name, **{name: getattr(reading, name) for name in columns}} for reading in readings
    ]
    store.append("label_files", [row | {"read_at": now()} for row in file_rows])


def revert(workspace: Workspace, file: str) -> Reverted:
    """Make the store hold what a label file holds, though it is older than a copy that was read before."""
    files = present(workspace)
    if (name := shown(workspace, workspace.path(file))) not in files:
        raise EvalpipeError(f'"{file}" is not one of the project\'s label files. {suggest(name, files)}')
    run(workspace, reverted=[name])
    return Reverted(name)


def read(workspace: Workspace, reverted: Collection[str] = ()) -> list[Reading]:
    """Return the readings that `run` would store."""
    changed, files = unread(workspace), present(workspace)
    changed |= {name: _source_digest(workspace, files[name]) for name in reverted if name in older_copies(workspace)}
    if not changed:
        return []
    past = _past_readings(workspace)
    history = {name: [label for reading in held for label in reading] for name, held in past.items()}
    in_force = {name: held[-1] for name, held in past.items()}
    binder = _Binder(workspace)
    dimensions = list(dict.fromkeys([*workspace.config.rubric, *(name for name, _ in binder.wordings.values())]))
    readings = []
    for name, source_digest in changed.items():
        written = written_labels(workspace, files[name], table_of(workspace).fields, dimensions)
        labels = binder.bind(written, EarlierBindings(name, written, history), files[name])
        is_older = name not in reverted and is_older_copy(name, written, labels, past.get(name, []))
        in_force[name] = in_force[name] if is_older else labels
        readings.append(Reading(name, source_digest, in_force[name], is_older))
    try:
        binder.refuse_conflicts([label for name in files for label in in_force[name]])
    except EvalpipeError as conflict:
        # The row that the message names may be one that its file no longer has.
        older = [name for name in older_copies(workspace) if name not in changed]
        older += [reading.file for reading in readings if reading.older_copy]
        raise EvalpipeError(" ".join([str(conflict), *map(older_copy_note, older)])) from None
    fresh = [label for reading in readings for label in reading.labels]
    moved = [Reading(name, None, []) for name in in_force if name not in files and replaces(fresh, in_force[name])]
    return moved + readings


def _past_readings(workspace: Workspace) -> dict[str, list[list[BoundLabel]]]:
    """Return by file the labels of each of its readings, oldest first."""
    store = workspace.store
    held: dict[str, list[BoundLabel]] = {}
    for reading, *values in store.read("labels")["reading", *_COLUMNS].iter_rows():
        held.setdefault(reading, []).append(BoundLabel(*values))
    readings: dict[str, list[list[BoundLabel]]] = {}
    for file, reading in store.read("label_files")["file", "reading"].rows():
        readings.setdefault(file, []).append(held.get(reading, []))
    return readings


class _Binder:
    """Binds rows to items, systems and wordings. It knows nothing of the seal, so its errors cannot reveal it."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self.wordings = wordings(workspace)
        self._current = {name: wording_of(name, dimension) for name, dimension in workspace.config.rubric.items()}
        items = open_items(workspace).values()
        self._items = {key: item.item_id for item in items for key in (item.request_id, item.item_id)}
        drawn = workspace.store.read("label_sheets", where=pl.col("id").is_not_null())
        self._sheet_rows = {row["id"]: row for row in records("label_sheets", drawn)}
        self._system_ids: dict[str, str] = {}

    def bind(self, written: Sequence[TableLabel], earlier: EarlierBindings, file: Path) -> list[BoundLabel]:
        reworded = self._reworded_since(file)
        wording = {label: self._wording(label, earlier, reworded) for label in written}
        spelled = {anchored(label, self.wordings[wording[label]][1]): wording[label] for label in written}
        labels = once_each(filter(None, spelled))
        forgotten = self._require_logged([label for label in labels if earlier.output(label) is None])
        return [self._bound(label, spelled[label], earlier) for label in labels if label.id not in forgotten]

    def refuse_conflicts(self, labels: Sequence[BoundLabel]) -> None:
        """Raise if a rater gave one output two labels: under two ids, in two files, or in a file and on the page."""
        answers = page_answers.standing(self._workspace).filter(~pl.col("final"), may_be_stored()).drop_nulls("label")
        answers = answers.filter(pl.col("wording").is_in(list(self._current.values())))
        on_page = {tuple(row[name] for name in page_answers.SUBJECT): row for row in answers.to_dicts()}
        first: dict[tuple[str | None, ...], TableLabel] = {}
        for label in labels:
            key = label.item_id or self._items.get(label.id, label.id), label.system_id, label.wording, label.person
            require_same_label(first.setdefault(key, label), label)
            if (answer := on_page.get(key)) and label.label not in (answer["label"], answer["overrules"]):
                review = " --review" if answer["sheet"].startswith("review") else ""
                raise EvalpipeError(
                    f"{label.where}: {label.rater} gives {label.dimension} the label {label.label}, and gave "
                    f"this output {answer['label']} on the labelling page. Make the two the same, or let them choose "
                    f"on the page: `evalpipe label --rater {answer['rater']}{review}`."
                )

    def _reworded_since(self, file: Path) -> set[str]:
        """Return the dimensions that had another wording when the file was saved, and may have got today's later."""
        saved_s = file.stat().st_mtime + _CHECKOUT_S
        if saved_s >= (self._workspace.root / CONFIG_FILE).stat().st_mtime:
            return set()
        used = self._workspace.store.read("wordings", where=pl.col("first_used_at").dt.epoch("s") <= saved_s)
        current = used.filter(pl.col("wording").is_in(list(self._current.values())))
        return set(used["dimension"]) - set(current["dimension"])

    def _wording(self, label: TableLabel, earlier: EarlierBindings, reworded: Collection[str]) -> str:
        on_sheet = self._sheet_rows[label.id]["wordings"] if label.id in self._sheet_rows and not label.round else {}
        if wording := on_sheet.get(label.dimension) or earlier.wording(label):
            return wording
        dimension_of(label, self._workspace.config.rubric)
        if label.dimension in reworded:
            raise EvalpipeError(
                f"{label.where}: this label has never been read, and {label.dimension} may have been reworded since "
                "the file was saved. If the raters saw the earlier wording, put that back, run `evalpipe agreement`, "
                "and reword it again. If they saw today's, save the file again."
            )
        return self._current[label.dimension]

    def _bound(self, label: TableLabel, wording: str, earlier: EarlierBindings) -> BoundLabel:
        written = {name: getattr(label, name) for name in _WRITTEN}
        if row := self._sheet_rows.get(label.id):
            written["system"], item_id, system_id = row["system"], row["item_id"], row["system_id"]
        else:
            item_id, system_id = earlier.output(label) or (self._items.get(label.id), self._system_id(label))
        return BoundLabel(**written, item_id=item_id, system_id=system_id, wording=wording)

    def _system_id(self, label: TableLabel) -> str:
        name, known = label.system, [*self._workspace.config.systems, LOGGED]
        if name not in self._system_ids:
            if name in known:
                self._system_ids[name] = resolve_system(self._workspace, name).system_id
            elif name.isalnum() and self._workspace.store.names("systems", name):
                self._system_ids[name] = name
            else:
                raise EvalpipeError(f'{label.where}: there is no system "{name[:60]}". {suggest(name, known)}')
        return self._system_ids[name]

    def _require_logged(self, labels: Sequence[TableLabel]) -> set[str]:
        """Raise if a label's id is unknown. Return the ids that are unknown only because they were forgotten."""
        unknown = [label for label in labels if label.id not in self._items and label.id not in self._sheet_rows]
        if not unknown:
            return set()
        logged = self._requests.filter(pl.col("request_id").is_in([label.id for label in unknown])).collect()
        absent = {label.id for label in unknown}.difference(logged["request_id"])
        tombstones = erasures.tombstones(self._workspace) if absent else Tombstones()
        for label in unknown:
            if label.id in absent and not tombstones.has("id", label.id):
                raise EvalpipeError(
                    f'{label.where}: "{label.id[:60]}" is not the id of an open item, of a logged request or of a '
                    "sheet's row. Correct it, or add the log that holds it."
                )
        return absent

    @cached_property
    def _requests(self) -> pl.LazyFrame:
        logs = self._workspace.config.logs
        if logs and are_here(self._workspace, logs.path):
            ingest.run(self._workspace)
        return ingest.scan_traffic(self._workspace).select("request_id")
