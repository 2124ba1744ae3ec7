"""A call that the log does not hold never makes a candidate look better."""

import numpy as np
import pytest

from evalpipe.gate.evidence import Pairs
from evalpipe.gate.unlogged_calls import doubts, without_net_gain
from evalpipe.tasksets.output import Output

STRAY = Output("Sorry.", trajectory=[{"name": "pay", "arguments": {}, "result": "None.", "unlogged": True}])


def outputs(strays):
    return {f"i{number}": STRAY if number in strays else Output("Done.") for number in range(100)}


@pytest.mark.parametrize(
    ("candidate", "baseline", "is_doubted"),
    [(range(7), (), True), (range(6), (), False), (range(20), range(20, 40), False), (range(51), range(51), True)],
)
def test_clearly_more_of_them_or_too_many_are_a_doubt(candidate, baseline, is_doubted):
    assert bool(list(doubts(outputs(candidate), outputs(baseline)))) == is_doubted


def test_their_pairs_never_add_up_to_a_gain_and_are_never_turned_into_a_loss():
    generator = np.random.default_rng(0)
    for _ in range(200):
        pairs, unlogged = Pairs.of(*generator.integers(0, 4, (2, 30)) / 3), generator.random(30) < 0.4
        changes = without_net_gain(pairs, unlogged).changes
        assert changes[unlogged].sum() == pytest.approx(min(pairs.changes[unlogged].sum(), 0), abs=1e-9)
        assert (changes == pairs.changes)[~unlogged | (pairs.changes <= 0)].all()
