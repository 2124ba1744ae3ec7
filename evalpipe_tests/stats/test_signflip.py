import itertools

import numpy as np
import pytest
from scipy import stats

from evalpipe.stats.segments import Segments
from evalpipe.stats.signflip import draw_flips, flip_test


def run(drops, members=None):
    drops = np.array(drops, float).reshape(len(drops), -1)
    cells = Segments.of(members or [range(len(drops))])
    family = np.ones((len(cells.sizes), drops.shape[1]), bool)
    return flip_test(drops[cells.items], cells, family, 0.05, 0.25, draw_flips(len(drops), np.random.default_rng(0)))


@pytest.mark.parametrize(("falls", "rises"), [(1, 0), (5, 0), (9, 1), (3, 3), (30, 18), (170, 150)])
def test_equal_moves_give_the_sign_test(falls, rises):
    expected = stats.binomtest(falls, falls + rises, alternative="greater").pvalue
    found = run([0.01] * falls + [-0.01] * rises + [0] * 5).p_value.item()
    assert found == pytest.approx(expected, abs=1e-12 if falls + rises <= 12 else 0.015)


@pytest.mark.parametrize(("items", "tolerance"), [(11, 1e-12), (15, 0.015)])
def test_weighted_moves_agree_with_scipys_permutation_test(items, tolerance):
    generator = np.random.default_rng(items)
    drops = generator.pareto(1, items) * generator.choice([1, 1 / 3, -1 / 3], items)
    expected = stats.permutation_test(
        (drops,), np.sum, permutation_type="samples", alternative="greater", n_resamples=np.inf
    ).pvalue
    assert run(drops).p_value.item() == pytest.approx(expected, abs=tolerance)


def test_independent_cells_multiply_the_chance_and_copies_do_not():
    apart = run([0.1] * 16, [range(start, start + 4) for start in (0, 4, 8, 12)])
    copies = run([0.1] * 4, [range(4)] * 4)
    assert apart.family_p_value == pytest.approx(1 - (15 / 16) ** 4, abs=0.015)
    assert copies.family_p_value == pytest.approx(1 / 16, abs=0.01)


def test_over_every_pattern_of_signs_at_most_the_level_raises_an_alarm():
    sizes, members = np.array([5, 1, 1, 2, 1, 3, 1, 1]) / 15, [range(8), range(6), range(2, 8)]
    patterns = itertools.product([1, -1], repeat=8)
    assert 0.03 <= np.mean([(run(sizes * signs, members).family_p_value <= 0.05).any() for signs in patterns]) <= 0.05


def test_a_cell_in_which_nothing_moved_is_no_evidence():
    found = run([0] * 20)
    assert (found.p_value.item(), found.family_p_value.item(), found.critical) == (1, 1, 0)
