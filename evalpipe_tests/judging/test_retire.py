import pytest

from evalpipe.gate.run import gate_requests, power
from evalpipe.systems.run.logged import draw_task_set
from evalpipe.traffic.run import ingest
from evalpipe_tests import drafter, gating

APP = """
def by_dimension(item, output, dimension):
    return "held" if dimension == "tone" else label(item, output, dimension)
"""


@pytest.fixture
def two(folder):
    """`bad_in_turkish` falls on polish alone."""
    rubric = {"tone": drafter.TONE, "polish": drafter.TONE}
    drafter.write(folder, rubric=rubric, judges={"j1": {"python": "app:by_dimension"}})
    folder.write("app.py", drafter.APP + APP)
    ingest.run(folder.project)
    draw_task_set(folder.project, "v1")
    return folder


def gate(folder):
    request = gate_requests.ask(folder.project, "bad_in_turkish", "good", None, None)
    if answer := gating.stored(request):
        return answer
    return gating.decide(request)


def test_a_retired_dimension_is_not_judged_and_every_verdict_says_so_until_it_is_put_back(two):
    assert "polish is now retired" in two.run("retire", "polish", "--reason", "Padded; ask ann@shop.com").out
    assert not two.json("retire", "polish", "--reason", "again")["changed"]
    answer = gate(two)
    assert answer["verdict"] == "promote"
    assert answer["notes"][0].startswith('polish is retired ("Padded; ask ')
    assert "ann@shop.com" not in answer["retired"]["polish"]
    assert answer["rules"]["judged"] == 1
    assert two.sql("select distinct dimension from scores") == [{"dimension": "tone"}]
    assert {cell.dimension for cell in power.run(two.project, None, None, None, None).cells} == {"tone"}

    assert two.json("retire", "polish", "--undo", "--reason", "Reworded")["gated"] == ["tone", "polish"]
    answer = gate(two)
    assert (answer["verdict"], answer["retired"]) == ("block", {})
    assert [row["retired"] for row in two.sql("from retirements order by recorded_at")] == [True, False]


def test_a_judge_whose_dimensions_are_all_retired_has_nothing_to_qualify(two):
    two.configure(rubric={"tone": drafter.TONE, "polish": drafter.TONE | {"python": "app:label"}})
    two.json("retire", "tone", "--reason", "gamed")
    assert "nothing to qualify" in two.error("qualify")


def test_retiring_never_leaves_a_gate_that_compares_nothing(two):
    assert "Did you mean" in two.error("retire", "polsh", "--reason", "gamed")
    assert "reason is empty" in two.error("retire", "polish", "--reason", " ")
    two.json("retire", "polish", "--reason", "gamed")
    assert "last dimension" in two.error("retire", "tone", "--reason", "gamed")
    two.configure(rubric={"polish": drafter.TONE})
    assert "Every dimension of the rubric is retired" in two.error("gate", "bad_in_turkish", "--baseline", "good")
    assert two.json("retire", "polish", "--undo", "--reason", "needed")["gated"] == ["polish"]
