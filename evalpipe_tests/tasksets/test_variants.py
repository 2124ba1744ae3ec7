"""Requests with one input are repeats only if their attributes, context and reference are the same too."""

import pytest

from evalpipe_tests.tasksets.test_reserve import drawn, sealed


def asking(count, start, **more):
    return [{"id": f"r{n}", "input": f"question {n}"} | more for n in range(start, start + count)]


def project(folder, rows):
    folder.write("logs/1.jsonl", rows)
    logs = {"path": "logs/*.jsonl", "attributes": {"plan": "plan"}}
    folder.configure(logs=logs, task_set={"size": 50, "reserve": 0}, privacy={"enabled": False})
    return folder


@pytest.mark.outside
@pytest.mark.parametrize("column", ["reference", "context", "plan"])
def test_one_input_with_two_values_is_two_items_each_with_its_own_traffic(folder, column):
    rows = asking(600, 0, plan="free")
    for count, start, value in ((300, 600, "free"), (100, 900, "paid")):
        rows += asking(count, start, **{"input": "Is it covered?", "plan": "free", column: value})
    items = [item for item in drawn(project(folder, rows)).items if item.input == "Is it covered?"]
    weights = {item.attributes["plan"] if column == "plan" else getattr(item, column): item.weight for item in items}
    assert weights == pytest.approx({"free": 0.3, "paid": 0.1})


def summaries(count, start, text="Summarise this."):
    return [row | {"input": text, "context": row["input"]} for row in asking(count, start, plan="free")]


def test_an_instruction_with_many_contexts_gives_many_open_items_and_keeps_its_weight(folder):
    task_set = drawn(project(folder, asking(500, 0, plan="free") + summaries(500, 500)))
    items = [item for item in task_set.items if item.input == "Summarise this."]
    assert {item.subset for item in items} == {"rotating"}
    assert len({item.context for item in items}) == len(items) > 12
    assert sum(item.weight for item in items) == pytest.approx(0.5, abs=0.15)
    assert sum(item.release_weight for item in items) == pytest.approx(0.5, abs=0.15)
    assert len(task_set.items) == 50

    rotated = drawn(folder)
    assert len({item.item_id for item in rotated.items} - {item.item_id for item in task_set.items}) > 8
    assert sum(item.weight for item in rotated.items if item.context) == pytest.approx(0.5, abs=0.15)


def test_a_sealed_input_that_comes_to_dominate_in_many_contexts_is_opened(folder):
    text = sealed(drawn(project(folder, asking(500, 0, plan="free"))))[0].input
    folder.write("logs/2.jsonl", summaries(1500, 500, text))
    assert {item.subset for item in drawn(folder).items if item.input == text} == {"rotating"}
