from dataclasses import replace

import numpy as np
import pytest

from evalpipe.stats.correction import corrected_score
from evalpipe_tests.simulations.correction_designs import BIASED, CORRELATED, width

pytestmark = pytest.mark.outside


@pytest.mark.parametrize("name", BIASED)
def test_the_corrected_interval_covers_the_peoples_score_under_a_biased_judge(name):
    design = BIASED[name]
    rows = design.corrected(600)
    assert abs(design.population[1].mean() - design.truth) > 0.03
    assert abs(rows[:, 0].mean() - design.truth) < 0.02
    assert design.coverage(rows) >= 0.93


def test_a_judge_that_correlates_at_08_halves_the_labels():
    assert 0.79 <= CORRELATED.correlation <= 0.8
    rows, alone = CORRELATED.corrected(1000), replace(CORRELATED, labels=2 * CORRELATED.labels).people_alone(1000)
    assert CORRELATED.error(rows) <= CORRELATED.error(alone)
    assert width(rows) <= width(alone)
    assert CORRELATED.coverage(rows) >= 0.93


def test_the_extra_labels_claimed_are_what_people_alone_would_need():
    rows = CORRELATED.corrected(1000)
    alone = replace(CORRELATED, labels=CORRELATED.labels + round(rows[:, 3].mean())).people_alone(1000)
    assert CORRELATED.error(rows) == pytest.approx(CORRELATED.error(alone), rel=0.1)
    assert BIASED["judge no better than chance"].corrected(200)[:, 3].mean() < 2


def test_the_score_is_a_weighted_regression_read_at_the_judges_mean():
    weights, judge, labelled, people, chances = next(BIASED["four anchors, enriched"].draws(1))
    line = np.polyfit(judge[labelled], people[labelled], 1, w=np.sqrt(weights / chances)[labelled])
    found = corrected_score(weights, judge, labelled, people, chances, 4)
    assert found.score == pytest.approx(np.polyval(line, weights @ judge))
