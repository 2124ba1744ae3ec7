"""Pins items in the team's file of cases. The file is replaced only once its new text has been read back whole."""

import codecs
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import polars as pl
from filelock import FileLock

from evalpipe.config.tables import Cases
from evalpipe.conversations.json_text import as_text
from evalpipe.errors import EvalpipeError
from evalpipe.identity import digest
from evalpipe.labels.run.logged_requests import read_logged
from evalpipe.privacy.pseudonym_forms import find_pseudonyms
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import project_key
from evalpipe.store.disk import draft_of
from evalpipe.store.store import records
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets import case_edits
from evalpipe.tasksets.contamination import last_asked
from evalpipe.tasksets.fingerprints import quotes_any
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import case_files, task_sets
from evalpipe.traffic.files import matching_files, shown
from evalpipe.traffic.readers.cells import Sheet
from evalpipe.traffic.run import ingest
from evalpipe.traffic.run.ids import RequestIds

_WRITABLE = (".csv", ".tsv", ".jsonl", ".ndjson", *case_files.YAML)


@dataclass(frozen=True)
class Pin:
    id: str
    file: str
    added: bool
    """False if it was a case already."""
    has_reference: bool


@dataclass(frozen=True)
class Pinned:
    pins: list[Pin]


def run(workspace: Workspace, ids: Sequence[str], note: str | None = None, reference: str | None = None) -> Pinned:
    if not (cases := workspace.config.cases):
        raise EvalpipeError(
            "Pins are kept among the cases. Make an empty cases.jsonl, and add `cases: cases.jsonl` to evalpipe.yaml."
        )
    if reference is not None and len(ids) > 1:
        raise EvalpipeError("--reference is the right answer to one item. Pin them one at a time.")
    erasures.require_finished(workspace)
    given = {"pinned": True, "note": note, "reference": reference}
    with FileLock(workspace.local / "pin.lock"):
        return Pinned([_pin(workspace, cases, wanted.strip(), given) for wanted in ids])


def _pin(workspace: Workspace, cases: Cases, wanted: str, given: dict[str, Any]) -> Pin:
    given = {name: value for name, value in given.items() if value is not None}
    files, key = matching_files(workspace, cases.path), project_key(workspace)
    known = case_files.located(workspace, cases, files, key)
    names = {wanted, RequestIds(workspace).stored(wanted)}
    matches = [case for case in known if names & {case.item.item_id, case.item.request_id}]
    if len({case.item.item_id for case in matches}) > 1:
        raise EvalpipeError(f'Several cases have the id "{wanted}". Give each an id of its own.')
    if not matches:
        item = _item(workspace, names, key)
        matches = [case for case in known if case.item.request_id == (item.request_id or item.item_id)]
    if matches:
        item, file, row = matches[0].item, matches[0].file, matches[0].row
        values = _cleaned(workspace, given, _logged_as(workspace, item, key) or item, key)
    else:
        file, row = _file_for_pins(workspace, cases, files), None
        values = _fields_of(item) | _cleaned(workspace, given, item, key)
    columns = {_column(cases, name): value for name, value in values.items()}
    with TemporaryDirectory() as folder:
        (trial := Path(folder, file.name)).write_bytes(_edited(workspace, file, columns, row))
        before, after = [case for case in known if case.file == file], []
        with suppress(EvalpipeError):
            in_place = [trial if other == file else other for other in dict.fromkeys([*files, file])]
            after = [case for case in case_files.located(workspace, cases, in_place, key) if case.file == trial]
        if not _is_faithful(before, after, item, row):
            raise EvalpipeError(
                f"{shown(workspace, file)} would not read back the same with this pin, so it is left as it is. Set "
                "`pinned` there by hand, or list a .jsonl file first in cases.path for new pins."
            )
        file.parent.mkdir(parents=True, exist_ok=True)
        with draft_of(file.resolve()) as draft:
            shutil.copyfile(trial, draft)
            if file.exists():
                shutil.copymode(file, draft)
            draft.replace(file.resolve())
    return Pin(wanted, shown(workspace, file), row is None, item.reference is not None or "reference" in given)


def _logged_as(workspace: Workspace, case: Item, key: bytes) -> Item | None:
    """Return the request that a case was pinned from. Only that knows which value each pseudonym stands for."""
    if case.request_id and workspace.config.logs:
        with suppress(EvalpipeError):
            logged = _item(workspace, {case.request_id}, key)
            return logged if logged.input == case.input else None
    return None


def _cleaned(workspace: Workspace, given: dict[str, Any], item: Item, key: bytes) -> dict[str, Any]:
    """Give the reference and the note the item's own pseudonyms.

    A case that the team wrote lies in the file as written and is cleaned when it is read, so its reference must too.
    """
    rules = PrivacyRules.of(workspace).quoting(item.checks)
    in_the_file = {found.value for found in find_pseudonyms(as_text(item.content), rules.patterns)}
    is_as_written = item.is_case and in_the_file <= set(item.replaced.values())
    pseudonymiser = Pseudonymiser(key, item.replaced, rules=rules, by_word=True)
    pseudonymiser.reserve_pseudonyms_in(item.content)
    names = ["note"] if is_as_written else ["reference", "note"]
    return given | {name: pseudonymiser.clean(given[name], item.content) for name in names if name in given}


def _item(workspace: Workspace, names: set[str], key: bytes) -> Item:
    """One message serves an id that is unknown and one that is sealed."""
    shown_items = (item for item in task_sets.ever_shown(workspace) if not item.is_case)
    found = next((item for item in shown_items if names & {item.item_id, item.request_id}), None)
    if found is None and workspace.config.logs and ingest.traffic_files(workspace):
        logged = (item for item, _ in read_logged(workspace, names).values())
        found = next((item for item in logged if not _may_be_sealed(workspace, item, key)), None)
    if found is None:
        raise EvalpipeError(
            f'"{min(names)}" is not a case, an open item or a logged request that can be pinned. Check the id, and run '
            "`evalpipe ingest` if the request is new."
        )
    if found.tool_results or found.media or (found.tools and isinstance(found.input, str)):
        raise EvalpipeError(
            "A case cannot hold media or the results of a turn's calls, as this item does. Pin another."
        )
    return found


def _may_be_sealed(workspace: Workspace, item: Item, key: bytes) -> bool:
    """The open store's list of the sealed items tells, so the seal stays shut."""
    listed = records("items", workspace.store.read("items", where=pl.col("subset") == "sealed"))
    said = [item.input] if isinstance(item.input, str) else [last_asked([message]) for message in item.input]
    is_listed = digest(item.request_id, *item.content) in {row["item_id"] for row in listed}
    return is_listed or quotes_any(" ".join(said), [row["fingerprint"] or () for row in listed], key)


def _fields_of(item: Item) -> dict[str, Any]:
    asked = {"messages": item.input, "tools": item.tools} if item.tools else item.input
    parts = {
        "id": item.request_id or item.item_id,
        "input": asked,
        "context": item.context,
        "reference": item.reference,
    }
    return {name: value for name, value in {**parts, **item.attributes}.items() if value is not None}


def _file_for_pins(workspace: Workspace, cases: Cases, files: Sequence[Path]) -> Path:
    named = [workspace.path(path) for path in cases.path if not (workspace.url(path) or re.search(r"[*?\[]", path))]
    for file in [*named, *(file for file in files if file.is_relative_to(workspace.root))]:
        if file.suffix.lower() in _WRITABLE:
            return file
    raise EvalpipeError("pin writes only to CSV, JSON Lines and YAML. Add a file such as pins.jsonl to cases.path.")


def _column(cases: Cases, name: str) -> str:
    sql = cases.fields.get(name) or (cases.attributes or {}).get(name)
    if sql and not re.fullmatch(r'[\w -]+|"[^"]+"', sql):
        raise EvalpipeError(f"A case's {name} is worked out as {sql}, so pin cannot write it. Name a column for it.")
    return sql.strip('"') if sql else name


def _edited(workspace: Workspace, file: Path, values: case_edits.Values, row: int | None) -> bytes:
    name, suffix = shown(workspace, file), file.suffix.lower()
    if suffix not in _WRITABLE:
        raise EvalpipeError(f"pin cannot write to {name}. Give it a column `pinned`, and put yes in row {row}.")
    raw = file.read_bytes() if file.exists() else b""
    text = raw.decode("utf-8-sig", "surrogateescape")
    if suffix in case_files.YAML:
        text = case_edits.in_yaml(text, values, row)
    elif suffix in (".csv", ".tsv"):
        sheet = Sheet(name, file) if text.strip() else None
        header, separator = (sheet.header, sheet.separator) if sheet else ([], "," if suffix == ".csv" else "\t")
        text = case_edits.in_csv(text if sheet else "", values, row, header, separator)
    else:
        text = case_edits.in_json_lines(text, values, row)
    return codecs.BOM_UTF8 * raw.startswith(codecs.BOM_UTF8) + text.encode(errors="surrogateescape")


def _is_faithful(
    before: Sequence[case_files.Located], after: Sequence[case_files.Located], item: Item, row: int | None
) -> bool:
    """Whether the other cases are as they were, and this one is pinned with the input and attributes that it had."""
    if len(after) != len(before) + (row is None):
        return False
    place = next((place for place, case in enumerate(before) if case.row == row), len(before))
    others = [[case.item.item_id for case in (*cases[:place], *cases[place + 1 :])] for cases in (before, after)]

    def asked(case: Item) -> list[Any]:
        return [
            case.input,
            {name: as_text(value) for name, value in case.attributes.items() if value not in (None, "")},
        ]

    return others[0] == others[1] and after[place].item.pinned and asked(after[place].item) == asked(item)
