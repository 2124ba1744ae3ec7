"""Label files into the store. A file's last reading counts, unless it is of an older copy."""

import uuid
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import polars as pl

from evalpipe.config.project import LOGGED
from evalpipe.config.rules import Dimension
from evalpipe.config.tables import Table
from evalpipe.errors import EvalpipeError, suggest
from evalpipe.identity import digest, file_digest
from evalpipe.labels.bindings import Bound, Precedents, replaces, wording_of
from evalpipe.labels.label_history import is_older_copy
from evalpipe.labels.label_table import TableLabel, agree, anchored, dimension_of, once_each, written_labels
from evalpipe.labels.run import page_answers
from evalpipe.privacy import erasures
from evalpipe.store.contracts import enforce
from evalpipe.store.store import frame, now, records
from evalpipe.store.tombstones import Tombstones
from evalpipe.store.workspace import Workspace
from evalpipe.systems.system import resolve_system
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.files import are_here, matching_files, shown
from evalpipe.traffic.run import ingest
from evalpipe.traffic.tables import read_rows

DEFAULT_FOLDER = "labels"
_WRITTEN = [one.name for one in fields(TableLabel)]
_ANSWERED = [*page_answers.SUBJECT, "label"]


@dataclass(frozen=True)
class Reading:
    file: str
    source_digest: str | None
    labels: Sequence[Bound]
    older_copy: bool = False
    """If so, `labels` are those of the newer copy."""
    name: str = field(default_factory=lambda: uuid.uuid4().hex[:16])

    @property
    def rows(self) -> list[dict[str, Any]]:
        return [
            {name: getattr(one.written, name) for name in _WRITTEN}
            | {"reading": self.name, "item_id": one.item_id, "system_id": one.system_id, "wording": one.wording}
            for one in self.labels
        ]


def table_of(workspace: Workspace) -> Table:
    return workspace.config.labels or Table(path=[f"{DEFAULT_FOLDER}/*.csv"])


def present(workspace: Workspace) -> dict[str, Path]:
    """There may be none: the store has the labels."""
    files = matching_files(workspace, table_of(workspace).path) if workspace.config.rubric else []
    return {shown(workspace, file): file for file in files}


def unread(workspace: Workspace) -> dict[str, str]:
    """Each file that is not as it was last read, with its digest now."""
    read = dict(last_readings(workspace)["file", "source_digest"].rows())
    digests = {name: _source_digest(workspace, file) for name, file in present(workspace).items()}
    return {name: now_is for name, now_is in digests.items() if read.get(name) != now_is}


def _source_digest(workspace: Workspace, file: Path) -> str:
    return digest(file_digest(file), [table_of(workspace).fields, sorted(workspace.config.rubric)])


def older_copies(workspace: Workspace) -> list[str]:
    """Return the files that are here and were last found to lack labels that the store has read since."""
    older = last_readings(workspace).filter("older_copy")["file"].to_list()
    return [name for name in present(workspace) if name in older] if older else []


def superseded(workspace: Workspace) -> list[str]:
    """The files that are as they were once read, though the store has read them otherwise since."""
    past = set(workspace.store.read("label_files")["file", "source_digest"].rows())
    return [name for name, now_is in unread(workspace).items() if (name, now_is) in past]


def last_readings(workspace: Workspace) -> pl.DataFrame:
    """Oldest first."""
    return workspace.store.read("label_files").unique("file", keep="last", maintain_order=True)


def wordings(workspace: Workspace) -> dict[str, tuple[str, Dimension]]:
    """Every wording that has been used, oldest first, and the rubric's own: each with its dimension's name."""
    stored = records("wordings", workspace.store.read("wordings").sort("first_used_at"))
    known = {
        row["wording"]: (row["dimension"], Dimension(question=row["question"], anchors=row["anchors"]))
        for row in stored
    }
    return known | {wording_of(name, one): (name, one) for name, one in workspace.config.anchored.items()}


def save_wordings(workspace: Workspace) -> None:
    for name, one in workspace.config.anchored.items():
        wording = wording_of(name, one)
        row = {"wording": wording, "dimension": name, "question": one.question, "anchors": one.anchors}
        workspace.store.create("wordings", wording, [row | {"first_used_at": now()}])


def open_items(workspace: Workspace) -> dict[str, Item]:
    """By id, from every version of the set, the newest last."""
    versions = (task_sets.load(workspace, version) for version in task_sets.versions(workspace))
    return {item.item_id: item for version in versions for item in version.items}


def run(workspace: Workspace, reverted: Collection[str] = ()) -> None:
    """One bad row, and nothing is stored. The `reverted` files count as they are, even if they are older copies."""
    readings = read(workspace, reverted)
    if not readings:
        return
    if rows := [row for reading in readings for row in reading.rows]:
        enforce("labels", [frame("labels", rows)])
    store = workspace.store
    save_wordings(workspace)
    for reading in (reading for reading in readings if reading.labels):
        store.create("labels", reading.name, reading.rows)
    # Written last, so that a reading that was cut short does not count.
    columns = ("file", "source_digest", "older_copy")
    about = [{"reading": one.name, **{name: getattr(one, name) for name in columns}} for one in readings]
    store.append("label_files", [row | {"read_at": now()} for row in about])


def read(workspace: Workspace, reverted: Collection[str] = ()) -> list[Reading]:
    """What `run` would store."""
    changed, files = unread(workspace), present(workspace)
    changed |= {name: _source_digest(workspace, files[name]) for name in reverted}
    if not changed:
        return []
    past = _past_readings(workspace)
    history = {name: [label for reading in held for label in reading] for name, held in past.items()}
    standing = {name: held[-1] for name, held in past.items()}
    binder = _Binder(workspace)
    dimensions = list(dict.fromkeys([*workspace.config.rubric, *(name for name, _ in binder.wordings.values())]))
    readings = []
    for name, source_digest in changed.items():
        written = written_labels(workspace, files[name], table_of(workspace).fields, dimensions)
        labels = binder.bind(written, Precedents(name, written, history))
        as_it_is = name in reverted or not (written or _has_rows(workspace, files[name]))
        is_older = not as_it_is and is_older_copy(name, labels, past.get(name, []))
        standing[name] = standing[name] if is_older else labels
        readings.append(Reading(name, source_digest, standing[name], is_older))
    binder.refuse_conflicts([one for name in files for one in standing[name]])
    fresh = [one for reading in readings for one in reading.labels]
    moved = [Reading(name, None, []) for name in standing if name not in files and replaces(fresh, standing[name])]
    return moved + readings


def _has_rows(workspace: Workspace, file: Path) -> bool:
    """A header alone withdraws every label. A sheet that is not filled in yet does not."""
    return bool(read_rows(workspace, Table(path=[str(file)]), [], ["id"]))


def _past_readings(workspace: Workspace) -> dict[str, list[list[Bound]]]:
    """Return by file the labels of each of its readings, oldest first."""
    store = workspace.store
    held: dict[str, list[Bound]] = {}
    for row in store.read("labels").iter_rows(named=True):
        written = TableLabel(*(row[name] for name in _WRITTEN))
        held.setdefault(row["reading"], []).append(Bound(written, row["item_id"], row["system_id"], row["wording"]))
    readings: dict[str, list[list[Bound]]] = {}
    for file, reading in store.read("label_files")["file", "reading"].rows():
        readings.setdefault(file, []).append(held.get(reading, []))
    return readings


class _Binder:
    """Ties rows to items, systems and wordings. It knows nothing of the seal, so nothing it says can give it away."""

    def __init__(self, workspace: Workspace) -> None:
        self._project = workspace
        self.wordings = wordings(workspace)
        self._current = {name: wording_of(name, one) for name, one in workspace.config.rubric.items()}
        items = open_items(workspace).values()
        self._items = {key: item.item_id for item in items for key in (item.request_id, item.item_id)}
        drawn = workspace.store.read("label_sheets", where=pl.col("id").is_not_null())
        self._sheet_rows = {row["id"]: row for row in records("label_sheets", drawn)}
        self._system_ids: dict[str, str] = {}

    def bind(self, written: Sequence[TableLabel], precedents: Precedents) -> list[Bound]:
        wording = {label: self._wording(label, precedents) for label in written}
        spelled = {anchored(label, self.wordings[wording[label]][1]): wording[label] for label in written}
        labels = once_each(filter(None, spelled))
        forgotten = self._require_logged([label for label in labels if precedents.output(label) is None])
        return [self._bound(label, spelled[label], precedents) for label in labels if label.id not in forgotten]

    def refuse_conflicts(self, labels: Sequence[Bound]) -> None:
        """One output may have been named in two ways, in two files, or in a file and on the labelling page."""
        answers = page_answers.labels(self._project).with_columns(pl.col("rater").str.to_lowercase())
        on_page = {tuple(key): label for *key, label in answers[*_ANSWERED].rows()}
        first: dict[tuple[str | None, ...], TableLabel] = {}
        for one in labels:
            item = one.item_id or self._items.get(one.written.id, one.written.id)
            key, written = (item, one.system_id, one.wording, one.written.person), one.written
            agree(first.setdefault(key, written), written)
            if on_page.get(key, written.label) != written.label:
                raise EvalpipeError(
                    f"{written.where}: {written.rater} gives {written.dimension} the label {written.label}, and gave "
                    f"this output {on_page[key]} on the labelling page. Empty the cell, or make the two the same."
                )

    def _wording(self, label: TableLabel, precedents: Precedents) -> str:
        on_sheet = self._sheet_rows[label.id]["wordings"] if label.id in self._sheet_rows and not label.round else {}
        if found := on_sheet.get(label.dimension) or precedents.wording(label):
            return found
        dimension_of(label, self._project.config.rubric)
        return self._current[label.dimension]

    def _bound(self, label: TableLabel, wording: str, precedents: Precedents) -> Bound:
        if row := self._sheet_rows.get(label.id):
            return Bound(replace(label, system=row["system"]), row["item_id"], row["system_id"], wording)
        item_id, system_id = precedents.output(label) or (self._items.get(label.id), self._system_id(label))
        return Bound(label, item_id, system_id, wording)

    def _system_id(self, label: TableLabel) -> str:
        name, known = label.system, [*self._project.config.systems, LOGGED]
        if name not in self._system_ids:
            if name in known:
                self._system_ids[name] = resolve_system(self._project, name).system_id
            elif name.isalnum() and self._project.store.names("systems", name):
                self._system_ids[name] = name
            else:
                raise EvalpipeError(f'{label.where}: there is no system "{name[:60]}". {suggest(name, known)}')
        return self._system_ids[name]

    def _require_logged(self, labels: Sequence[TableLabel]) -> set[str]:
        """The result is the ids that are not there because they were forgotten."""
        unknown = [label for label in labels if label.id not in self._items and label.id not in self._sheet_rows]
        if not unknown:
            return set()
        logged = self._requests.filter(pl.col("request_id").is_in([label.id for label in unknown])).collect()
        absent = {label.id for label in unknown}.difference(logged["request_id"])
        marks = erasures.marks(self._project) if absent else Tombstones()
        for label in unknown:
            if label.id in absent and not marks.has("id", label.id):
                raise EvalpipeError(
                    f'{label.where}: "{label.id[:60]}" is not the id of an open item, of a logged request or of a '
                    "sheet's row. Correct it, or add the log that holds it."
                )
        return absent

    @cached_property
    def _requests(self) -> pl.LazyFrame:
        logs = self._project.config.logs
        if logs and are_here(self._project, logs.path):
            ingest.run(self._project)
        files = ingest.traffic_files(self._project) if logs else []
        traffic = pl.scan_parquet(files, glob=False) if files else self._project.store.read_files("traffic", [])
        return traffic.lazy().select("request_id")
