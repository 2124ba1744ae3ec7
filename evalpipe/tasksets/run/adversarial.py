"""Adds items that were written to break a prompt, as a new version of the task set. They stand for no traffic."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from evalpipe.config.tables import Table
from evalpipe.conversations.messages import Unreadable
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.rules import PrivacyRules
from evalpipe.privacy.run import erasures
from evalpipe.privacy.run.key import key_digest, project_key
from evalpipe.store import sealed_access
from evalpipe.store.store import now
from evalpipe.store.workspace import Workspace
from evalpipe.tasksets.freezing import plain_input
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.pseudonymising import ItemMaker
from evalpipe.tasksets.run import task_sets
from evalpipe.tasksets.run.task_sets import TaskSet
from evalpipe.traffic.requests import written_request
from evalpipe.traffic.run.tables import read_rows
from evalpipe.wording import counted


def new_items(task_set: TaskSet, file: str) -> list[Item]:
    """Read the file, and return those of its items that the set lacks."""
    workspace = task_set.workspace
    examples: dict[str, Any] = {}
    for item in task_set.items:
        examples |= {name: value for name, value in item.attributes.items() if examples.get(name) is None}
    rows = read_rows(workspace, Table(path=[file]), ["input"], ["id", "context", "reference", "names", *examples])
    key = project_key(workspace, task_set.about.key_digest)
    maker = ItemMaker(key, PrivacyRules.of(workspace), with_media=workspace.config.privacy.media)
    items = {}
    for row in rows:
        if not (row.values["input"] or "").strip():
            raise EvalpipeError(f"{row.where} has no input. Fill it in, or remove the row.")
        try:
            item = maker.item("", written_request(row.values, examples))
        except Unreadable as fault:
            raise EvalpipeError(f"{row.where}: {fault}. Correct it, or remove the row.") from None
        items[item.item_id] = replace(item, request_id=row.values["id"], subset="adversarial", stratum="adversarial")
    if not items:
        raise EvalpipeError(f"{file} holds no item. Give it a row for each, with the column input.")
    tombstones = erasures.tombstones(workspace)
    new = (item for item in items.values() if item.item_id not in task_set.listed_ids)
    return [item for item in new if not tombstones.has("id", item.item_id)]


def run(workspace: Workspace, version: str, file: str, against: str, prompt_mark: str) -> TaskSet:
    """Add the file's items as that version, written against the system with that name and prompt."""
    if sealed_access.has_sealed_items(workspace):
        sealed_access.require(workspace, "A new version of the task set", "Nothing was added.")
    last = task_sets.as_stored(workspace, unsealed=True)
    written_at = now()
    added = [
        replace(item, since_version=version, written_at=written_at, written_against=prompt_mark)
        for item in new_items(last, file)
    ]
    if not added:
        return task_sets.as_stored(workspace)
    # Whoever wrote the item knows its input, so a sealed item with that input tests nothing any more.
    written = set(map(plain_input, added))
    known = [item.item_id for item in last.items if item.subset == "sealed" and plain_input(item) in written]
    items = [*task_sets.without(last.items, known), *added]
    has_pseudonyms = any(item.replaced for item in (*items, *last.reserve))
    about = replace(
        last.about,
        key_digest=key_digest(project_key(workspace)) if has_pseudonyms else None,
        tick=None,
        notes=[f"{counted(len(added), 'adversarial item')} added, written against {against} ({prompt_mark})."],
    )
    is_next = version == f"v{int(last.version[1:]) + 1}"
    if not (is_next and task_sets.save(workspace, version, items, last.strata, about, reserve=last.whole_reserve)):
        raise EvalpipeError(f"Someone else made {version} meanwhile, so nothing was added. Run this again.")
    return task_sets.as_stored(workspace, version)


def stale(task_set: TaskSet, prompt_mark: str) -> list[str]:
    """Return the ids of the adversarial items that were written against another prompt than this one."""
    written = (item for item in task_set.items if item.subset == "adversarial")
    return [item.item_id for item in written if item.written_against != prompt_mark]


def on_stale(item_ids: Sequence[str]) -> Iterator[str]:
    if item_ids:
        yield (
            f"Written against another prompt than the candidate's: {counted(len(item_ids), 'adversarial item')}. "
            "The prompt may have been tuned to them since, so passing them says less."
        )
