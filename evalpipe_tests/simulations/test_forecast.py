"""The forecast of a gate against real gates. power_figures.py measures more projects, with more gates."""

from statistics import fmean

import pytest

from evalpipe_tests.simulations.power_figures import USUAL, measure

pytestmark = pytest.mark.outside


def test_the_likely_pairs_are_close_to_what_real_gates_use(tmp_path):
    found = measure(USUAL, tmp_path, gates=8)
    assert found.after.likely.pairs == pytest.approx(fmean(found.pairs), rel=0.25)
    assert fmean(found.pairs) < found.before.likely.pairs
    assert max(found.pairs) <= found.after.largest.pairs
