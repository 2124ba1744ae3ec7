"""`--delta` and `--delta-group` hold for one run, and loosen nothing unseen."""

import json

import pytest

from evalpipe import api
from evalpipe.gate.run.gate_requests import ask
from evalpipe.shadow.run import shadow
from evalpipe_tests import gating, launching
from evalpipe_tests.releasing import release

WIDE = ("--delta", "0.6", "--delta-group", "0.7")


def decide(project, candidate):
    return gating.decide(ask(project, candidate, None, None, None))


@pytest.mark.parametrize("value", ["5", "-0.1", "nan", "inf"])
def test_a_delta_off_the_scale_is_refused_with_an_example(frozen, value):
    assert "from 0 to 1, as in --delta-group 0.05" in frozen.error("gate", "good", "--delta-group", value)


@pytest.mark.parametrize("value", [True, "0.1"])
def test_the_api_takes_only_a_number(frozen, value):
    with pytest.raises(api.EvalpipeError, match="as a number from 0 to 1"):
        api.gate("good", delta=value, project=frozen.root)


def test_the_shadow_sensor_does_not_act_on_a_promote_on_looser_terms(frozen):
    assert decide(frozen.project, "uneven")["verdict"] == "block"
    wide = decide(frozen.project.with_deltas(0.6, 0.7), "uneven")
    assert wide["verdict"] == "promote"
    assert wide["loosened_for_the_run"] == [
        "gate.delta went from auto to 0.6",
        "gate.delta_group went from auto to 0.7",
    ]
    assert decide(frozen.project, "good")["verdict"] == "promote"
    assert [watch.system.name for watch in shadow.promoted(frozen.project)] == ["good"]


@pytest.mark.outside
def test_a_wider_delta_undoes_no_tags_verdict_and_is_named_against_the_baselines_release(frozen):
    wide = frozen.project.with_deltas(0.6, 0.7)
    assert release(frozen.project, "uneven", "r1")["verdict"] == "block"
    assert release(wide, "uneven", "r1")["verdict"] == "block"
    assert release(frozen.project, "good", "r2")["verdict"] == "promote"
    [loosening] = decide(wide, "also_good")["loosened_rules"]
    assert (loosening["release"], loosening["changes"][0]) == ("r2", "gate.delta went from auto to 0.6")


@pytest.mark.outside
def test_the_deltas_are_stored_with_their_own_decision_from_a_command_or_from_the_ui(frozen):
    assert "looser terms than evalpipe.yaml" in frozen.json("gate", "uneven", *WIDE)["notes"][0]
    frozen.json("gate", "uneven", status=1)
    config = launching.gate_config(delta=0.55, delta_group=0.75)
    assert launching.launch(frozen, "gate", launching.cell(frozen, "uneven"), config=config)[0].success
    rows = frozen.sql("select verdict, policy::varchar as policy from decisions order by decided_at")
    stored = [(row["verdict"], json.loads(row["policy"])["delta"]) for row in rows]
    assert stored == [("promote", 0.6), ("block", "auto"), ("promote", 0.55)]
