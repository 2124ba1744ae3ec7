import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.errors import EvalpipeError
from evalpipe.gate.groups import Groups
from evalpipe.gate.power import Scale, Wanted, noise_of, power
from evalpipe.gate.rule import decide
from evalpipe.gate.scoring import score_cells
from evalpipe.stats.scores import Scores
from evalpipe_tests.gate.cases import cell, stratum
from evalpipe_tests.simulations.gate_designs import REFERENCE


def test_the_score_weighs_strata_by_traffic_however_many_were_judged():
    items = stratum("en", 10, 0.9) + stratum("tr", 30, 0.1)
    overall, english, turkish = score_cells(items, {}, {"tone": Scores.of([1] * 5 + [None] * 5 + [0.5] * 30)})
    assert (overall.score, overall.items, overall.total) == (0.95, 35, 40)
    assert (english.group, english.weight, english.score) == ("en", pytest.approx(0.9), 1)
    assert english.interval == pytest.approx((0.025 ** (1 / 5), 1))
    assert turkish.interval[0] < 0.5 < turkish.interval[1]


def test_a_cell_with_no_judgment_has_no_score():
    (overall,) = score_cells(stratum("all", 3), {}, {"tone": Scores.of([None] * 3)})
    assert (overall.score, overall.interval, overall.items, overall.total) == (None, None, 0, 3)


def power_of(items, slices, seen, policy, delta=None):
    return power(noise_of(Groups(items, slices), seen), Wanted(policy, delta))


def test_power_from_pairs_states_what_the_gate_states():
    evidence, policy = REFERENCE.evidence(np.random.default_rng(0)), Policy(delta=0.05)
    found = power_of(evidence.items, evidence.slices, evidence.pairs, policy)
    assert [one.detectable for one in found.cells] == [one.detectable for one in decide(evidence, policy).cells]
    assert found.assumptions["d0"] == "Measured on 304 pairs already judged."
    assert {one.delta for one in found.cells} == {0.05, 0.25}


def test_power_before_any_pair_is_close_from_scores_and_cautious_from_the_scale():
    evidence = REFERENCE.evidence(np.random.default_rng(0))
    scores = {name: Scores(pairs.baseline, pairs.applicable) for name, pairs in evidence.pairs.items()}
    scales = {name: Scale(4, pairs.applicable) for name, pairs in evidence.pairs.items()}
    found = [power_of(evidence.items, evidence.slices, seen, Policy()) for seen in (evidence.pairs, scores, scales)]
    measured, from_scores, from_scale = (np.mean([one.detectable for one in each.cells]) for each in found)
    assert from_scores == pytest.approx(measured, rel=0.1)
    assert measured < from_scale < 1.4 * measured
    assert "correlate at 0.5" in found[1].assumptions["d0"]
    assert "evenly over 4 anchors" in found[2].assumptions["d0"]


def test_the_detectable_drop_needs_the_items_that_there_are():
    arguments = stratum("all", 200), {}, {"tone": Scale(2, np.ones(200, bool))}, Policy()
    (stated,) = power_of(*arguments).cells
    assert power_of(*arguments, delta=stated.detectable).cells[0].items_needed == pytest.approx(200, abs=3)


def test_a_group_too_small_to_gate_is_told_what_it_needs():
    items = stratum("en", 60, 0.9) + stratum("tr", 4, 0.1) + stratum("de", 4, 0.1)
    found = power_of(items, {}, {"tone": Scale(3, np.arange(68) < 64)}, Policy())
    assert (cell(found, "tr").gated, cell(found, "tr").detectable) == (False, None)
    assert cell(found, "tr").items_needed > 10
    assert cell(found, "de").items_needed is None


@pytest.mark.parametrize("delta", [0, -0.1, 5, float("nan")])
def test_a_wanted_drop_off_the_scale_is_an_error(delta):
    with pytest.raises(EvalpipeError, match="not a drop"):
        Wanted(Policy(), delta)
