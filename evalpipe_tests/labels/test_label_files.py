"""An edit of a label file counts, and an older copy of it takes nothing back."""

import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import label_files
from evalpipe.labels.run.labels import human_labels
from evalpipe.tasksets.run import task_sets

FILE = "labels/all.csv"


@pytest.fixture
def save(frozen):
    """Write one label for each of the first items, h for held and b for broken, and give those that then count."""
    ids = [item.item_id for item in task_sets.load(frozen.project).items]
    labels = {"h": "held", "b": "broken", "-": ""}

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
    for letters in ["hhh", "hhhbbb", "bhhbbb", "b-hbbb", "bhhbbb", "b-hbbb", "", "hh"]:
        assert save(letters) == letters


def test_an_edited_older_copy_is_refused_until_it_is_asked_for(frozen, save):
    save("hhh")
    save("hhh-bbbb")
    with pytest.raises(EvalpipeError, match=r"labels/all.csv was edited from an older copy: it lacks 4 labels"):
        save("hhhh")
    assert "not one of the project's label files" in frozen.error("labels", "revert", "labels/al.csv")
    assert frozen.run("labels", "revert", f"./{FILE}").status == 0
    assert save("hhhh") == "hhhh"
