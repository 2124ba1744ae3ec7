import numpy as np
import pytest

from evalpipe_tests.simulations.rotation_designs import Traffic, errors

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("traffic", [Traffic(fashions=True), Traffic(growing=True, sessions=True)])
def test_the_weighted_score_follows_the_traffic_through_rotations(traffic):
    """Repeated inputs score 0.6 less than the others, so this is their share to within 2.5 points."""
    assert np.abs(np.mean([errors(traffic, seed)[1:] for seed in range(2)], axis=0)).max() < 0.015
