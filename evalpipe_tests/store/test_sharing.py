"""Machines that share a folder, and lack the key or the sealed store."""

import shutil
from dataclasses import replace
from unittest import mock

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.maintenance.run import forget
from evalpipe.privacy.run.key import bound_key, key_if_here, project_key
from evalpipe.store import digests
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.fingerprints import fingerprint, quotes_any
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.folders import Folder

LONG = "My lamp arrived in pieces on Monday, and I would like another one before my sister visits next week"


def test_of_two_machines_that_each_made_a_key_only_the_first_to_use_it_goes_on(tmp_path):
    folders = [Folder(tmp_path / name) for name in ("one", "other", "late")]
    for folder in folders:
        folder.configure(store="../store")
    one, other, late = (folder.project for folder in folders)
    assert project_key(one) != project_key(other)
    bound_key(one)
    for use in (bound_key, project_key, key_if_here):
        with pytest.raises(EvalpipeError, match="it is another here"):
            use(other)
    with pytest.raises(EvalpipeError, match="it is not here"):
        project_key(late)
    assert key_if_here(late) is None


def test_a_set_is_not_drawn_where_the_sealed_store_is_not_mounted(frozen):
    frozen.configure(sealed_store="unmounted")
    with pytest.raises(EvalpipeError, match=r"unmounted is not on this machine\. Nothing was drawn"):
        draw_task_set(frozen.project, "v2")
    assert task_sets.versions(frozen.project) == ["v1"]
    assert not (frozen.root / "unmounted").exists()


def test_a_folder_that_may_not_be_listed_is_no_empty_table(frozen):
    with mock.patch("os.scandir", side_effect=PermissionError(13, "Permission denied")), pytest.raises(PermissionError):
        frozen.project.store.read("items")


@pytest.mark.parametrize(
    ("text", "key", "is_quoted"),
    [
        (f"Example: {LONG.upper()}. Answer kindly.", b"k", True),
        (LONG.replace("Monday", "Friday"), b"k", True),
        ("My lamp arrived in pieces on the floor, and nothing else is alike", b"k", False),
        (LONG, b"another", False),
    ],
)
def test_a_fingerprint_knows_a_quote_with_a_light_edit_and_only_with_the_key(text, key, is_quoted):
    item = Item("one", LONG)
    prints = [fingerprint(item, b"k"), fingerprint(replace(item, input="my lamp"), b"k")]
    assert quotes_any(text, prints, key) == is_quoted


@pytest.mark.outside
def test_two_erasures_at_once_both_hold(frozen, tmp_path):
    other = Folder(shutil.copytree(frozen.root, tmp_path / "other", ignore=shutil.ignore_patterns("store")))
    other.configure(store=str(frozen.root / "store"))
    place, waiting = digests.place, ["r2"]

    def after_the_other_erasure(disk, root, draft, path, move):
        if "traffic" in path.parts and waiting:
            # The other takes this draft for a dead writer's; in a bucket it would be out of its reach.
            content = draft.read_bytes()
            forget.run(other.project, [waiting.pop()])
            draft.write_bytes(content)
        return place(disk, root, draft, path, move)

    with mock.patch.object(digests, "place", after_the_other_erasure):
        forget.run(frozen.project, ["r1"])
    assert not {"r1", "r2"} & set(frozen.project.store.read("traffic")["request_id"])
