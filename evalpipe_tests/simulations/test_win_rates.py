"""Planted pairwise judges on generated pairs, with no store."""

import numpy as np
import pytest

from evalpipe.pairwise.bias import behaviour_of
from evalpipe.pairwise.pair import Pair, judged_pair
from evalpipe.pairwise.win_rates import win_cells, winner_of
from evalpipe.tasksets.item import Item

pytestmark = pytest.mark.outside

ITEMS = [Item(f"i{n}", "", stratum=f"s={n % 4}", weight=(8.0, 4.0, 2.0, 1.0)[n % 4]) for n in range(200)]


def pairs_by(rng, *, merit=0.0, a_longer=0.0, length=0.0, first=0.0):
    """A judge that sees A's `merit` through noise, and is swayed so much by length and by being shown `first`."""
    margin = rng.normal(a_longer, 0.5, len(ITEMS))
    lead = rng.normal(merit, 1, len(ITEMS)) + length * margin
    a_first, b_first = (side * lead + first + rng.normal(0, 0.5, len(ITEMS)) > 0 for side in (1, -1))
    return [
        judged_pair(*("first" if one else "second" for one in both), (round(500 * np.exp(ratio)), 500))
        for ratio, *both in zip(margin, a_first, b_first, strict=True)
    ]


def runs(count, **judge):
    rng = np.random.default_rng(0)
    return [pairs_by(rng, **judge) for _ in range(count)]


def overall(pairs):
    return win_cells(ITEMS, {}, "d", pairs)[0]


def named(pairs):
    return [bias.kind for bias in behaviour_of(pairs).biases]


@pytest.mark.parametrize(
    ("judge", "kind"),
    [({"first": 0.4}, "prefers_first"), ({"first": -0.4}, "prefers_second"), ({"length": 2}, "prefers_longer")],
)
def test_a_judge_that_only_leans_is_still_named(judge, kind):
    assert np.mean([named(pairs) == [kind] for pairs in runs(60, **judge)]) >= 0.9


def test_a_fair_judge_of_equal_systems_is_rarely_accused_and_rarely_finds_a_winner():
    fair = runs(200)
    assert np.mean([bool(named(pairs)) for pairs in fair]) <= 0.03
    assert np.mean([bool(winner_of(overall(pairs), ("a", "b"), prefers_longer=False)[0]) for pairs in fair]) <= 0.07


def test_length_control_removes_a_lead_that_is_length_and_keeps_one_that_is_merit():
    wordy = [overall(pairs) for pairs in runs(100, a_longer=0.4, length=3)]
    assert np.mean([cell.win_rate for cell in wordy]) > 0.72
    assert np.mean([cell.length_controlled for cell in wordy]) == pytest.approx(0.5, abs=0.02)
    assert np.mean([low <= 0.5 <= high for low, high in (cell.length_controlled_interval for cell in wordy)]) >= 0.93
    better = [overall(pairs) for pairs in runs(40, a_longer=0.4, merit=0.7)]
    assert np.mean([cell.length_controlled - cell.win_rate for cell in better]) == pytest.approx(0, abs=0.02)


def test_length_is_not_controlled_when_one_system_is_always_longer():
    cell = overall([Pair("a", ("first", "second"), (900 + n, 500)) for n in range(200)])
    assert (cell.win_rate, cell.length_controlled) == (1, None)
    assert winner_of(cell, ("a", "b"), prefers_longer=True)[0] is None
    assert winner_of(cell, ("a", "b"), prefers_longer=False)[0] == "a"
    assert winner_of(cell, ("a", "b"), prefers_longer=False, favoured=["a"])[0] is None


def test_the_win_rate_follows_traffic_and_a_tie_is_half():
    cells = win_cells(ITEMS, {}, "d", [Pair(("a", "tie", "b", "b")[n % 4]) for n in range(200)])
    assert [cell.win_rate for cell in cells] == pytest.approx([10 / 15, 1, 0.5, 0, 0])


@pytest.mark.parametrize("lack", ["missing", "unanswered"])
def test_there_is_no_winner_on_the_pairs_that_are_left(lack):
    cell = overall([Pair("a" if n >= 20 else lack) for n in range(200)])
    assert winner_of(cell, ("a", "b"), prefers_longer=False)[0] is None
