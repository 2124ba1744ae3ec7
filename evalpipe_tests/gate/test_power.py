"""What `power` and a dry run foresee, held against the gates that follow."""

import pytest

from evalpipe import api
from evalpipe_tests.folders import Folder
from evalpipe_tests.simulations.power_designs import Project, real_gate

SMALL = Project(1500, size=60, dimensions=1)
STEADY = "def steady(item, output):\n    return 1.0\n"


@pytest.fixture(scope="module")
def gated_once(tmp_path_factory):
    folder = SMALL.write(Folder(tmp_path_factory.mktemp("gated")))
    real_gate(folder, "new0")
    return folder


@pytest.fixture
def gated(gated_once, tmp_path):
    """`new0` has been through the gate, and `new1` has not."""
    return gated_once.copy_to(tmp_path / "project")


@pytest.mark.outside
@pytest.mark.parametrize("staged", [False, True])
def test_a_gate_makes_the_sure_calls_and_no_more_than_the_largest(gated, staged):
    foreseen = api.estimate("new1", staged=staged, project=gated.root)
    assert not gated.sql("select * from outputs join systems using (system_id) where name = 'new1'")
    _, usage = real_gate(gated, "new1", staged=staged)
    for role, made in {"system": usage.system, "judge": usage.judge}.items():
        assert 0 < foreseen.calls[role] <= made <= foreseen.largest["calls"][role]
        assert foreseen.calls[role] < foreseen.likely["calls"][role] < foreseen.largest["calls"][role]
    after = api.estimate("new1", staged=staged, project=gated.root)
    assert after.calls == after.likely["calls"] == after.largest["calls"] == {"system": 0, "judge": 0}


def test_power_says_what_a_dry_run_of_a_new_candidate_says(gated):
    proof, foreseen = gated.json("power", "new1")["proof"], gated.json("gate", "new1", "--dry-run")
    assert (proof["likely"], proof["largest"]) == (foreseen["likely"], foreseen["largest"])
    printed = gated.run("gate", "new1", "--dry-run").out
    assert [line.split()[0] for line in printed.splitlines()[1:4]] == ["sure", "likely", "largest"]


@pytest.mark.outside
def test_a_wider_tolerance_lowers_the_likely_and_the_largest_calls(gated):
    usual, wide = gated.json("power"), gated.json("power", "--delta", "0.3", "--delta-group", "0.5")
    for figure in ("likely", "largest"):
        assert wide["proof"][figure]["pairs"] < usual["proof"][figure]["pairs"]
    assert not any(cell["items_needed"] for cell in wide["cells"])
    assert "The set holds enough." in gated.run("power", "--delta", "0.3", "--delta-group", "0.5").out


@pytest.mark.outside
def test_logs_that_hold_too_few_are_told_how_many_they_need(gated):
    answer = gated.json("power", "--delta", "0.01")
    [overall] = [cell for cell in answer["cells"] if cell["scope"] == "overall"]
    assert (answer["proof"]["proven"] < 0.5, answer["after_rotate"]) == (True, None)
    assert overall["bound"] > 0.01
    assert overall["items_needed"] > overall["items"]
    assert overall["requests_needed"] > overall["items_needed"] > answer["requests"]
    printed = gated.run("power", "--delta", "0.01").out
    assert "too short" in printed
    assert "holds enough" not in printed


@pytest.mark.outside
def test_a_computed_dimensions_scores_give_its_noise_and_it_takes_no_judge_call(gated):
    gated.write("rules.py", STEADY)
    gated.configure(rubric={"steady": {"question": "Is it steady?", "python": "rules:steady"}}, judges={})
    before = gated.json("power")
    real_gate(gated, "new0")
    after = api.power(project=gated.root)
    assert before["assumptions"]["steady"].startswith("Assuming")
    assert after.assumptions["steady"].startswith("Measured on")
    likely = after.proof["likely"]
    assert likely["pairs"] < before["proof"]["likely"]["pairs"] / 2
    assert (likely["calls"]["judge"], likely["cost_usd"]) == (0, pytest.approx(0.002 * likely["calls"]["system"]))
    assert after.cells["tolerance"].to_list() == [0.075, 0.2, 0.2]


def test_code_is_priced_only_by_what_it_has_itself_reported(gated):
    assert gated.json("gate", "new1", "--dry-run")["cost_usd_by_role"]["system"] is None
    gated.configure(gate={"require_qualified_judge": False, "baseline": "old", "delta": 0.04})
    foreseen = gated.json("gate", "new0", "--dry-run")
    assert foreseen["cost_usd_by_role"]["system"] == pytest.approx(0.002 * foreseen["calls"]["system"])
    assert foreseen["calls"]["system"] > 0


def test_the_cost_is_unknown_while_a_judges_price_is(gated):
    assert gated.json("power")["proof"]["likely"]["cost_usd"] is None


def test_a_recorded_judge_is_not_told_to_wait_for_traffic(gated):
    gated.write("labels.jsonl", [{"id": "r1", "system": "old", "dimension": "d0", "label": "a1"}])
    gated.configure(judges={"j1": {"recorded": "labels.jsonl"}})
    answer = gated.json("power")
    assert "A recorded judge" in answer["notes"][-1]
    assert (answer["after_rotate"], {cell["requests_needed"] for cell in answer["cells"]}) == (None, {None})


@pytest.mark.parametrize("delta", ["0", "-0.1", "5", "nan"])
def test_a_tolerance_that_cannot_be_shown_is_an_error(gated_once, delta):
    assert "0.05" in gated_once.error("power", "--delta", delta)


@pytest.mark.outside
def test_the_rotation_that_power_advises_gives_the_proof_that_it_promised(tmp_path):
    folder = Project(1500, size=100, dimensions=1, labels=(0.5, 0.5)).write(Folder(tmp_path / "project"), reserve=0)
    assert not real_gate(folder, "new0")[0].proven
    answer = folder.json("power")
    rotation = answer["after_rotate"]
    assert answer["proof"]["proven"] < 0.5 < 0.9 < rotation["proof"]["proven"]
    assert not any(cell["requests_needed"] for cell in answer["cells"])
    size = rotation["settings"]["task_set.reserve"]
    assert f"`task_set.reserve: {size}`" in folder.run("power").out
    folder.configure(task_set={"size": 100, "strata": ["topic"], "reserve": size})
    folder.json("rotate")
    assert real_gate(folder, "new1")[0].proven
    assert folder.json("power")["proof"]["largest"]["pairs"] == pytest.approx(
        rotation["proof"]["largest"]["pairs"], rel=0.25
    )
