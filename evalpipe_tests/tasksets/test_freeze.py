import pytest

from evalpipe.systems.run.logged import draw_task_set
from evalpipe.tasksets.run import task_sets
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter


def frozen_from(folder, rows, **task_set):
    drafter.write(folder, rows, task_set={"size": 100} | task_set)
    return freeze_again(folder)


def freeze_again(folder):
    ingest.run(folder.project)
    draw_task_set(folder.project)
    return task_sets.load(folder.project, unsealed=True)


@pytest.mark.outside
def test_a_set_is_reproduced_from_its_seed_under_any_key(frozen, tmp_path):
    twin = frozen.copy_to(tmp_path / "twin", without=["store", "evalpipe.key"])
    other = frozen.copy_to(tmp_path / "other", without=["store"])
    other.configure(task_set={"size": 100, "strata": ["language"], "seed": 1})
    first = task_sets.load(frozen.project).about.set_digest
    assert freeze_again(twin).about.set_digest == first != freeze_again(other).about.set_digest


def test_freezing_again_draws_nothing(frozen):
    frozen.write("logs/second.jsonl", drafter.requests(start=1000))
    again = frozen.json("freeze")
    assert (again["task_set"], again["new"], again["requests"]) == ("v1", False, 400)
    assert again["subsets"] == {"rotating": 70, "sealed": 30, "adversarial": 0}


def test_an_input_that_is_forty_percent_of_traffic_counts_forty_percent(folder):
    task_set = frozen_from(folder, drafter.requests(600) + drafter.requests(400, start=600, input="hello"))
    [heavy] = [item for item in task_set.items if item.input == "hello"]
    assert (heavy.subset, heavy.weight, heavy.release_weight) == ("rotating", pytest.approx(0.4), pytest.approx(0.4))


def test_no_input_lies_on_both_sides_of_the_seal(folder):
    rows = [
        {"input": spelling.format(number, name), "language": language, "name": name}
        for number in range(60)
        for language, name, spelling in (
            ("en", "Ada Byron", "Ask {1} about {0}"),
            ("tr", "Ece Kaya", "ask  {1} about {0}"),
        )
    ]
    rows += [
        {"input": f"question {number}", "language": one, "name": None} for number in range(90) for one in ("en", "tr")
    ]
    drafter.write(folder, rows, privacy={"names": ["name"]}, task_set={"size": 200, "strata": ["language"]})
    items = freeze_again(folder).items
    sides = [
        {" ".join(one.input.lower().split()) for one in items if one.subset == side} for side in ("rotating", "sealed")
    ]
    assert len(sides[1]) > 10
    assert not sides[0] & sides[1]
    assert not any("Ada" in item.input or "Kaya" in item.input for item in items)


def test_the_window_counts_back_from_the_newest_request_whatever_one_wrong_clock_says(folder):
    rows = drafter.requests(200, timestamp="2024-01-01") + drafter.requests(
        300, start=200, timestamp="2024-06-01T10:00Z"
    )
    task_set = frozen_from(folder, rows + drafter.requests(1, start=900, timestamp="2999-01-01"))
    assert task_set.about.requests == 301
    assert "Left out: 200 requests from over 90 days before the newest (task_set.window_days)." in task_set.about.notes
    assert all(int(item.request_id[1:]) >= 200 for item in task_set.items)


def test_built_in_strata_and_failed_requests(folder):
    rows = drafter.requests(270) + drafter.requests(30, start=1000, output=None, error="timeout")
    task_set = frozen_from(folder, rows, strata=["failed", "input_length"], min_per_group=5)
    weights = {row.stratum: row.weight for row in task_set.strata}
    assert weights["failed=true,input_length=long"] == pytest.approx(0.1)
    assert weights["failed=false,input_length=short"] == pytest.approx(1 / 3)
    assert {item.attributes["failed"] for item in task_set.items} == {True, False}


@pytest.mark.outside
def test_a_log_that_changed_after_ingest_is_never_misread(folder):
    drafter.write(folder)
    ingest.run(folder.project)
    (folder.root / "logs/first.jsonl").unlink()
    folder.write("logs/renamed.jsonl", drafter.requests()[100:][::-1])
    task_set = freeze_again(folder)
    assert task_set.about.requests == 400
    assert len(task_set.items) == 100
    assert all(
        item.input == f"question {item.request_id[1:]}" and int(item.request_id[1:]) >= 100 for item in task_set.items
    )


@pytest.mark.outside
def test_no_table_tells_which_requests_are_sealed(frozen):
    sealed = [item for item in task_sets.load(frozen.project, unsealed=True).items if item.subset == "sealed"]
    assert frozen.json("gate", "good", "--release", "r1")["items"] == 100
    for table in (row["name"] for row in frozen.sql("show tables")):
        shown = str(frozen.sql(f"from {table}"))
        assert not any(f"{item.input}'" in shown or f"reply {item.request_id[1:]}'" in shown for item in sealed), table
        assert table == "items" or not any(item.item_id in shown for item in sealed), table
        assert table == "traffic" or not any(f"'{item.request_id}'" in shown for item in sealed), table
    assert "Permission" in frozen.error("sql", f"from '{frozen.root}/store/sealed/items/**/*.parquet'")
    assert frozen.sql("select round(sum(weight), 9) as total from items") == [{"total": 1}]
