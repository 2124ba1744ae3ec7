"""Stores and reads people's notes on outputs. A note is pseudonymised like its item, and only open items take one."""

from dataclasses import asdict

import polars as pl

from evalpipe.calls.secrets import Secrets
from evalpipe.errors import EvalpipeError
from evalpipe.labels.note import LONGEST_NOTE, Mark, Note
from evalpipe.labels.raters import PERSON
from evalpipe.labels.run.label_files import open_items
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import key_if_here
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.recleaning import Recleaner

TABLE = "notes"


def add(
    workspace: Workspace,
    item_id: str,
    system_id: str,
    text: str,
    *,
    rater: str,
    mark: Mark | None = None,
    dimension: str | None = None,
    sheet: str | None = None,
) -> Note:
    """Store a note on a system's output for an open item, and return it as it was stored.

    A note that is left on a `sheet` replaces the rater's earlier one on that question. Any other is added to theirs.
    """
    if len(text := text.strip()) > LONGEST_NOTE:
        raise EvalpipeError(f"That note has {len(text):,} characters. Shorten it to {LONGEST_NOTE:,}.")
    if not (text or mark or sheet):
        raise EvalpipeError("The note is empty. Write a line on what is wrong.")
    erasures.require_finished(workspace)
    item = items_of(workspace, {item_id}).get(item_id)
    names = workspace.store.read("systems", system_id)["name"].to_list() if system_id.isalnum() else []
    if item is None or not names:
        raise EvalpipeError("There is no such output of an open item, so the note was not saved. Reload the page.")
    pseudonymiser = Pseudonymiser(key_if_here(workspace), item.replaced, rules=PrivacyRules.of(workspace))
    clean = pseudonymiser.clean(Secrets().hide(text), [item.input, item.context, dict(item.attributes)])
    note = Note(item_id, names[-1], system_id, rater, sheet, dimension, mark, clean)
    workspace.store.append(TABLE, [asdict(note) | {"created_at": now()}])
    return note


def load(workspace: Workspace, item_id: str | None = None) -> list[Note]:
    """Return the notes that stand, on one item or on all, oldest first and under today's privacy rules."""
    rows = workspace.store.read(TABLE, where=True if item_id is None else pl.col("item_id") == item_id)
    is_last = pl.struct("item_id", "system_id", "dimension", PERSON, pl.col("sheet").is_null()).is_last_distinct()
    rows = rows.filter(is_last | pl.col("sheet").is_null())
    if len(rows) and (recleaner := Recleaner(workspace)).has_work:
        rows = recleaner.rows(TABLE, rows, list(items_of(workspace, set(rows["item_id"])).values()))
    return [Note(**row) for row in rows.drop("created_at").to_dicts()]


def items_of(workspace: Workspace, item_ids: set[str]) -> dict[str, Item]:
    """Return those of the items that are open, by id. The reserve is read only if the sets lack one."""
    items = open_items(workspace)
    for version in task_sets.versions(workspace) if item_ids - items.keys() else ():
        items |= {item.item_id: item for item in task_sets.load(workspace, version).reserve}
    return {item_id: item for item_id, item in items.items() if item_id in item_ids}
