"""An edit of a label file counts, and an older copy of it takes nothing back."""

import os
import time

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.labels.run.labels import human_labels
from evalpipe.tasksets.run import task_sets
from evalpipe_tests import drafter

FILE = "labels/all.csv"


@pytest.fixture
def save(frozen):
    """Write one label for each of the first items, h for held and b for broken, and give those that then count."""
    ids = [item.item_id for item in task_sets.load(frozen.project).items]
    labels = {"h": "held", "b": "broken", "-": "", "n": "n/a"}

    def saved(letters, line_end="\n"):
        rows = (f"{item_id},ana,{labels[letter]}" for item_id, letter in zip(ids, letters, strict=False))
        frozen.write(FILE, line_end.join(["id,rater,tone", *rows]))
        counting = dict(human_labels(frozen.project)["item_id", "label"].rows())
        return "".join(counting.get(item_id, "-")[0] for item_id in ids).rstrip("-")

    return saved


def test_an_older_copy_neither_withdraws_nor_replaces_a_newer_label(frozen, save):
    assert [save("hhh"), save("hbhbbbb")] == ["hhh", "hbhbbbb"]
    assert [save("hhh"), save("hhh", "\r\n"), save("hhhb"), save("-----")] == ["hbhbbbb"] * 4
    assert not label_files.unread(frozen.project)
    [note] = frozen.json("agreement")["notes"]
    assert f"evalpipe labels revert {FILE}" in note
    assert save("hbhbbbbh") == "hbhbbbbh"
    assert frozen.json("agreement")["notes"] == []


def test_an_edit_corrects_withdraws_and_restores(save):
    for letters in ["hhh", "hhhbbb", "bhhbbb", "bnhbbb", "bhhbbb", "bnhbbb"]:
        assert save(letters) == letters.replace("n", "-")


@pytest.mark.outside
@pytest.mark.parametrize("part", ["hb", "h-h-", ""])
def test_a_file_that_only_lacks_labels_withdraws_none_until_it_is_asked_to(frozen, save, part):
    for _ in range(2):
        assert [save("hbhb"), save(part)] == ["hbhb", "hbhb"]
        assert f"evalpipe labels revert {FILE}" in frozen.json("agreement")["notes"][0]
        assert frozen.run("labels", "revert", FILE).status == 0
        assert save(part) == part.rstrip("-")


def test_a_file_that_is_overwritten_with_other_labels_is_refused(save):
    save("hbh")
    with pytest.raises(EvalpipeError, match="lacks 3 labels"):
        save("---bb")


def test_a_conflict_with_a_deleted_row_says_how_to_withdraw_it(frozen, save):
    save("h")
    row = (frozen.root / FILE).read_text()
    save("")
    frozen.write("labels/new.csv", row.replace("held", "broken"))
    assert f"evalpipe labels revert {FILE}" in frozen.error("agreement")


def test_an_edited_older_copy_is_refused_until_it_is_asked_for(frozen, save):
    save("hhh")
    save("hhh-bbbb")
    with pytest.raises(EvalpipeError, match=r"labels/all.csv has new labels, but it lacks 4 labels"):
        save("hhhh")
    assert "not one of the project's label files" in frozen.error("labels", "revert", "labels/al.csv")
    assert frozen.run("labels", "revert", f"./{FILE}").status == 0
    assert save("hhhh") == "hhhh"


def test_labels_that_were_saved_before_a_rewording_and_never_read_do_not_count_for_the_new_wording(frozen, save):
    save("h")
    item_id = task_sets.load(frozen.project).items[0].item_id
    unread = frozen.write("labels/ben.csv", f"id,rater,tone\n{item_id},ben,held")
    frozen.configure(rubric={"tone": drafter.TONE | {"question": "Is it brief?"}})
    an_hour_on = (time.time() + 3600,) * 2
    os.utime(frozen.root / "evalpipe.yaml", an_hour_on)
    with pytest.raises(EvalpipeError, match=r"ben\.csv.*tone may have been reworded"):
        human_labels(frozen.project)
    os.utime(unread, an_hour_on)
    assert human_labels(frozen.project)["rater"].to_list() == ["ben"]
