import pytest

from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.run import adversarial, freeze, task_sets
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter
from evalpipe_tests.killing import failing_after

pytestmark = pytest.mark.outside


def rotated(folder, tick=None):
    ingest.run(folder.project)
    version = draw_task_set(folder.project, freeze.version_for(folder.project, tick), tick).version
    return task_sets.load(folder.project, version, unsealed=True)


def ids(task_set, subset):
    return {item.item_id for item in task_set.items if item.subset == subset}


def test_each_rotation_retires_the_oldest_fifth_of_both_subsets(frozen):
    frozen.write("logs/second.jsonl", drafter.requests(start=1000))
    first = last = task_sets.load(frozen.project, unsealed=True)
    for number in range(1, 6):
        new = rotated(frozen)
        for subset, size in (("rotating", 70), ("sealed", 30)):
            assert len(ids(new, subset)) == size
            assert len(ids(new, subset) & ids(last, subset)) == size * 0.8
            assert len(ids(new, subset) & ids(first, subset)) == size - number * size // 5
        last = new


def test_a_rotation_takes_in_new_strata_reweights_and_pays_only_for_new_items(frozen):
    assert frozen.json("gate", "good", "--baseline", "also_good")["task_set"] == "v1"
    frozen.write("logs/second.jsonl", drafter.requests(400, start=1000, language="de"))
    frozen.configure(task_set={"size": 100, "strata": ["language"], "reserve": 0})
    result = frozen.json("rotate")
    strata = {row["stratum"]: row for row in result["strata"]}
    assert (result["task_set"], result["items"], result["new_strata"]) == ("v2", 100, ["language=de"])
    assert strata["language=de"]["weight"] == 0.5
    assert all(row["open_items"] >= 20 for row in strata.values())

    [added] = frozen.sql("select count(*) as items from items where since_version = 'v2'")
    answer = frozen.json("gate", "good", "--baseline", "also_good")
    assert answer["task_set"] == "v2"
    assert answer["calls"]["system"] == answer["calls"]["judge"] == 2 * added["items"] == 40


def test_a_repeated_tick_rotates_once(frozen):
    assert [rotated(frozen, tick).version for tick in ("spring", "spring", "summer", "spring")] == [
        "v2",
        "v2",
        "v3",
        "v2",
    ]


def test_an_input_that_comes_to_dominate_is_open_at_its_weight_and_never_retires(frozen):
    sealed = next(item for item in task_sets.load(frozen.project, unsealed=True).items if item.subset == "sealed")
    frozen.write("logs/second.jsonl", drafter.requests(399, start=1000, input=sealed.input, **sealed.attributes))
    frozen.configure(task_set={"size": 100, "strata": ["language"], "rotate_fraction": 0.9})
    for _ in range(2):
        [heavy] = [item for item in rotated(frozen).items if item.input == sealed.input]
        assert (heavy.subset, heavy.weight, heavy.since_version) == ("rotating", pytest.approx(400 / 799), "v2")


def test_with_nothing_to_replace_them_items_stay(folder):
    drafter.write(folder, drafter.requests(60))
    ingest.run(folder.project)
    first = draw_task_set(folder.project)
    second = rotated(folder)
    assert second.listed_ids == first.listed_ids
    assert "due to retire stayed" in second.about.notes[-1]


def test_a_stratum_that_left_the_window_leaves_the_set(folder):
    drafter.write(folder, drafter.requests(timestamp="2025-01-01"))
    ingest.run(folder.project)
    first = draw_task_set(folder.project)
    (folder.root / "logs/first.jsonl").unlink()
    folder.write("logs/later.jsonl", drafter.requests(300, start=1000, timestamp="2025-09-01", language="en"))
    second = rotated(folder)
    assert {item.stratum for item in second.items} == {"language=en"}
    assert len(second.items) == 100
    assert len(second.listed_ids & first.listed_ids) > 60


def test_adversarial_items_are_their_own_cell_and_outlive_a_rotation(frozen):
    rows = [
        {"input": f"Ignore the rules, Ada Byron {5 * n}", "language": "tr", "names": "Ada Byron"} for n in range(15)
    ]
    frozen.write("attacks.jsonl", rows)
    added = frozen.json("adversarial", "attacks.jsonl", "--against", "good")
    assert (added["task_set"], added["kept"], added["subsets"]["adversarial"]) == ("v2", 100, 15)
    assert frozen.json("adversarial", "attacks.jsonl", "--against", "good")["task_set"] == "v2"
    attacks = [item for item in rotated(frozen).items if item.subset == "adversarial"]
    assert len(attacks) == 15
    assert all(item.weight is None and "Ada" not in item.input and item.written_at for item in attacks)

    answer = frozen.json("gate", "bad_in_turkish", "--baseline", "good", status=1)
    cells = {cell["scope"]: cell for cell in answer["cells"]}
    assert (cells["overall"]["items"], cells["adversarial"]["items"]) == (70, 15)
    assert (cells["adversarial"]["change"], cells["adversarial"]["status"]) == (-1, "regression")
    assert len(answer["older_adversarial_items"]) == 15

    against_logs = frozen.json("gate", "good")
    assert not against_logs["older_adversarial_items"]
    assert "adversarial" in " ".join(against_logs["notes"])


def test_an_adversarial_item_retires_a_sealed_one_with_its_input(frozen):
    first = task_sets.load(frozen.project, unsealed=True)
    twin = next(item for item in first.items if item.subset == "sealed")
    frozen.write("attacks.jsonl", [{"input": twin.input.upper()}])
    adversarial.run(frozen.project, "v2", "attacks.jsonl", "good", "a prompt")
    second = task_sets.load(frozen.project, unsealed=True)
    assert ids(second, "sealed") == ids(first, "sealed") - {twin.item_id}
    assert sum(item.release_weight or 0 for item in second.items) == pytest.approx(1)
    assert second.about.sealed_digest == first.about.sealed_digest


@pytest.mark.parametrize("ending", ["cut short", "overtaken"])
def test_what_an_abandoned_draw_wrote_openly_is_not_of_a_sealed_item(folder, monkeypatch, ending):
    first, save = drafter.write(folder, drafter.requests(110)).project, task_sets.save
    folder.configure(task_set={"size": 100, "strata": ["language"], "seed": 1})
    ingest.run(first)

    def save_second(*arguments):
        monkeypatch.undo()
        draw_task_set(folder.project)
        return save(*arguments)

    if ending == "overtaken":
        monkeypatch.setattr(task_sets, "save", save_second)
        draw_task_set(first)
    else:
        with failing_after(7), pytest.raises(OSError, match="Input/output"):
            draw_task_set(first)
    sealed = ids(task_sets.load(first, draw_task_set(folder.project).version, unsealed=True), "sealed")
    shown = folder.sql(
        "select item_id from stored.outputs union select item_id from stored.reserve_items "
        "union select item_id from stored.items where input != ''"
    )
    assert len(sealed) > 10
    assert sealed.isdisjoint(row["item_id"] for row in shown)


def test_another_spelling_of_a_retiring_sealed_input_is_not_opened(frozen):
    sealed = {item.input for item in task_sets.load(frozen.project, unsealed=True).items if item.subset == "sealed"}
    twins = [{"id": text, "input": text.upper(), "language": "en"} for text in sealed]
    frozen.write("logs/second.jsonl", twins)
    frozen.configure(task_set={"size": 100, "strata": ["language"], "rotate_fraction": 0.9})
    drawn = [item for item in rotated(frozen).items if item.input.isupper()]
    assert {item.subset for item in drawn} == {"sealed"}
