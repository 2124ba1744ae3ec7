import pytest

from evalpipe_tests.simulations.classifier_designs import Design, coverage, verdicts

pytestmark = pytest.mark.outside


@pytest.mark.parametrize(
    ("design", "how"),
    [(Design(), {"correlation": 0.98}), (Design(miss=2000), {}), (Design(miss=2000), {"baseline_cut": 2 / 2002})],
)
def test_an_unchanged_classifier_is_rarely_blocked(design, how):
    """In these designs, thresholds that are chosen apart block more than a tenth."""
    assert verdicts(design, 100, **how)["promote"] >= 0.93


def test_a_clearly_worse_classifier_is_blocked():
    assert verdicts(Design(), 30, skill=1.8)["block"] >= 0.9


def test_intervals_hold_the_whole_population_after_oversampling():
    assert min(coverage(Design(), 60).values()) >= 0.93
