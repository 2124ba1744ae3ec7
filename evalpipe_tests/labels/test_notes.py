import pytest

from evalpipe.errors import EvalpipeError
from evalpipe.labels.run import labels, notes
from evalpipe.maintenance.run import forget
from evalpipe.tasksets.run import task_sets


@pytest.fixture
def output(frozen):
    """An open item, and the id of `logged`."""
    return task_sets.load(frozen.project).items[0], frozen.project.store.read("outputs")["system_id"][0]


def test_a_note_is_pseudonymised_and_is_no_label(frozen, output):
    item, system_id = output
    notes.add(frozen.project, item.item_id, system_id, " It gives away ayse@example.org ", rater="ana", mark="bad")
    assert frozen.project.store.read("notes")["system", "note"].rows() == [("logged", "It gives away Email-001")]
    assert labels.all_labels(frozen.project).is_empty()


def test_a_note_on_a_sheet_replaces_that_persons_last_and_any_other_is_added(frozen, output):
    item, system_id = output
    given = [("a", "Ana", "s"), ("b", "ana", None), ("c", "ana", "s"), ("d", "ben", "s"), ("e", "ana", None)]
    for text, rater, sheet in given:
        notes.add(frozen.project, item.item_id, system_id, text, rater=rater, sheet=sheet)
    assert [note.note for note in notes.load(frozen.project, item.item_id)] == ["b", "c", "d", "e"]


def test_a_sealed_item_is_refused_like_one_that_does_not_exist(frozen, output):
    item, system_id = output
    sealed = frozen.project.sealed_store.read("items")["item_id"][0]
    for ids in [(sealed, system_id), ("0" * 16, system_id), (item.item_id, "0" * 16), (item.item_id, "")]:
        with pytest.raises(EvalpipeError, match="no such output of an open item"):
            notes.add(frozen.project, *ids, "Rude.", rater="ana")


def test_a_later_privacy_rule_and_an_erasure_reach_a_note(frozen, output):
    item, system_id = output
    notes.add(frozen.project, item.item_id, system_id, "It names TK-4471.", rater="ana")
    frozen.configure(privacy={"patterns": {"ticket": r"TK-\d+"}})
    assert "4471" not in notes.load(frozen.project)[0].note
    assert forget.run(frozen.project, [item.request_id]).rows["notes"] == 1
    assert frozen.project.store.read("notes").is_empty()
