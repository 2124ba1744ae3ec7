from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from evalpipe.config.rules import Policy
from evalpipe.gate.evidence import Pairs
from evalpipe.gate.groups import Groups
from evalpipe.gate.noise import Noise
from evalpipe.gate.power import detectable_cells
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


def detectable(items, slices, pairs, policy, wanted=None):
    cells, assumptions = detectable_cells(Groups(items, slices), pairs, policy, wanted or policy)
    return SimpleNamespace(cells=cells, assumptions=assumptions)


def coin_flips(count, applicable=None):
    applicable = np.ones(count, bool) if applicable is None else applicable
    flips = np.random.default_rng(0).integers(0, 2, (2, count)).astype(float)
    return {"tone": Pairs(*(np.ma.MaskedArray(row, ~applicable) for row in flips), applicable)}


def test_the_sizing_of_a_fixed_test_states_what_the_gate_states():
    evidence, policy = REFERENCE.evidence(np.random.default_rng(0)), Policy(delta=0.05)
    evidence = replace(evidence, pairs={name: replace(one, needs_proof=False) for name, one in evidence.pairs.items()})
    found = detectable(evidence.items, evidence.slices, evidence.pairs, policy)
    assert [one.detectable for one in found.cells] == [one.detectable for one in decide(evidence, policy).cells]
    assert found.assumptions["d0"] == "Measured on 304 pairs already judged."
    assert {one.delta for one in found.cells} == {0.05, 0.25}


def test_noise_before_any_pair_is_close_from_scores_and_cautious_from_the_scale():
    evidence = REFERENCE.evidence(np.random.default_rng(0))
    groups, columns = Groups(evidence.items, evidence.slices), evidence.pairs.values()
    measured = [Noise.of_pairs(groups, pairs) for pairs in columns]
    from_scores = [Noise.of_scores(groups, Scores(pairs.baseline, pairs.applicable)) for pairs in columns]
    errors = [np.mean([noise.variance_in(None) for noise in each]) ** 0.5 for each in (measured, from_scores)]
    assert errors[1] == pytest.approx(errors[0], rel=0.1)
    assert errors[0] < Noise.of_scale(4).variance_in(None) ** 0.5 < 1.4 * errors[0]
    assert "correlate at 0.5" in from_scores[0].assumption
    assert "evenly over 4 anchors" in Noise.of_scale(4).assumption


@pytest.mark.parametrize(("variance", "step"), [(0.01, 1), (0.25, 1), (0.074, 1 / 3), (0.3, 1 / 3)])
def test_generated_changes_have_the_measured_noise_and_no_drift(variance, step):
    changes = Noise({None: variance}, step, "").draw(stratum("all", 1) * 50_000, np.random.default_rng(0))
    assert (changes.mean(), changes.var()) == (pytest.approx(0, abs=0.01), pytest.approx(variance, rel=0.1))


def test_the_detectable_drop_needs_the_items_that_there_are():
    arguments = stratum("all", 200), {}, coin_flips(200), Policy()
    (stated,) = detectable(*arguments).cells
    assert detectable(*arguments, Policy(delta=stated.detectable)).cells[0].items_needed == pytest.approx(200, abs=3)


def test_a_group_too_small_to_gate_is_told_what_it_needs():
    items = stratum("en", 60, 0.9) + stratum("tr", 4, 0.1) + stratum("de", 4, 0.1)
    found = detectable(items, {}, coin_flips(68, np.arange(68) < 64), Policy())
    assert (cell(found, "tr").gated, cell(found, "tr").detectable) == (False, None)
    assert cell(found, "tr").items_needed > 10
    assert cell(found, "de").items_needed is None
