import json

import pytest

from evalpipe.calls.missing import Missing
from evalpipe.calls.usage import CallUsage
from evalpipe.errors import EvalpipeError
from evalpipe.privacy.pseudonyms import Pseudonymiser
from evalpipe.privacy.run.key import project_key
from evalpipe.tasksets.item import Item
from evalpipe.tasksets.output import Output
from evalpipe.tasksets.run import task_sets
from evalpipe_tests.calling import local_bytes, run, system_in


def recorded(folder, *rows):
    return system_in(folder, {"v1.jsonl": "\n".join(map(json.dumps, rows))}, recorded="v1.jsonl")


def test_rows_are_found_by_item_or_request_and_cost_no_call(tmp_path):
    full = {"id": "i0", "output": "Hi", "context": ["doc"], "latency_ms": 12, "cost_usd": 0.5}
    project = recorded(tmp_path, full, full, {"id": 7, "output": None, "error": "timeout"})
    chosen = [Item("i0", "a"), Item("i1", "b", request_id="7"), Item("i2", "c")]
    first, second, third = run(project, chosen, call_usage := CallUsage())
    assert (first, second) == (Output("Hi", ["doc"], latency_ms=12, cost_usd=0.5), Output(error="timeout"))
    assert isinstance(third, Missing)
    assert call_usage == CallUsage()
    assert not (tmp_path / "evalpipe.key").exists()


@pytest.mark.parametrize(
    ("second", "message"),
    [
        ({"id": "i0", "output": "Ho"}, "line 1 and v1.jsonl, line 2 give different outputs"),
        ({"id": "r0", "output": "Ho"}, "line 1 and v1.jsonl, line 2 give different outputs"),
        ({"id": "i1", "output": "Ho", "latency_ms": "fast"}, "line 2: latency_ms is text"),
        ({"id": None, "output": "Ho"}, "line 2 has no id"),
    ],
)
def test_a_faulty_row_is_named(tmp_path, second, message):
    with pytest.raises(EvalpipeError, match=message):
        run(recorded(tmp_path, {"id": "i0", "output": "Hi"}, second), [Item("i0", "a", request_id="r0")])


@pytest.mark.parametrize("blank", ["NULL", "NaN", "n/a", " None ", "\\N"])
def test_a_cell_that_says_there_is_no_value_is_read_as_in_a_log(tmp_path, blank):
    header = "id,output,error,latency_ms,cost_usd,context,tool_calls,finish_reason"
    table = f"{header}\ni0,{blank}{f',{blank}' * 6}\ni1,,timeout,12,,,,\n"
    project = system_in(tmp_path, {"v1.csv": table}, recorded="v1.csv")
    text = blank if blank in ("n/a", " None ") else None
    assert run(project, [Item("i0", "a"), Item("i1", "b")]) == [Output(text), Output(error="timeout", latency_ms=12)]


@pytest.mark.parametrize(("even", "odd", "failed"), [("NULL", "good", 35), ("None", "None", 70), ("None", "good", 0)])
def test_a_placeholder_for_an_output_is_no_answer(frozen, even, odd, failed):
    items = task_sets.load(frozen.project).items
    rows = (f"{item.item_id},{odd if place % 2 else even}\n" for place, item in enumerate(items))
    frozen.write("v2.csv", "id,output\n" + "".join(rows))
    frozen.configure(systems={"v2": {"recorded": "v2.csv"}})
    assert frozen.json("check", "v2", status=int(failed > 0))["checks"][0]["failed"] == failed


def test_a_recorded_output_gets_its_items_pseudonyms(tmp_path):
    project = recorded(tmp_path, {"id": "i0", "output": "Dear Ayşe, ask ada@mail.test"})
    pseudonymiser = Pseudonymiser(project_key(project), names=["Ayşe Kaya"])
    item = Item("i0", pseudonymiser.clean("Tell Ayşe Kaya about ada@mail.test"), replaced=pseudonymiser.replaced)
    assert run(project, [item]) == [Output("Dear Contact-001, ask Email-001")]
    assert "Ayşe".encode() not in local_bytes(project)
