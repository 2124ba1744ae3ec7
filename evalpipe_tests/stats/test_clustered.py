import numpy as np
import pytest
import statsmodels.api as sm
from scipy.stats import chi2_contingency
from statsmodels.stats.proportion import confint_proportions_2indep, proportion_confint

from evalpipe.stats import clustered
from evalpipe_tests.simulations.online_designs import sums_of


def independent(events, count):
    return clustered.rate(sums_of(np.arange(count) < events, np.arange(count)))


def test_a_mean_has_the_cluster_robust_error_of_statsmodels():
    rng = np.random.default_rng(0)
    session = rng.integers(0, 80, 400)
    values = rng.normal(size=80)[session] + rng.normal(size=400)
    fit = sm.OLS(values, np.ones(400)).fit(cov_type="cluster", cov_kwds={"groups": session}, use_t=True)
    found = clustered.ratio(sums_of(values, session))
    assert (found.value, found.error) == pytest.approx((fit.params[0], fit.bse[0]))
    assert found.interval == pytest.approx(tuple(fit.conf_int()[0]))


@pytest.mark.parametrize("events", [0, 3, 900])
def test_with_one_request_a_session_the_intervals_are_wilsons_and_newcombes(events):
    one, other = independent(events, 5000), independent(40, 4000)
    assert one.interval == pytest.approx(proportion_confint(events, 5000, method="wilson"), rel=2e-3, abs=1e-12)
    newcombe = confint_proportions_2indep(40, 4000, events, 5000, method="newcomb")
    assert clustered.difference_interval(one, other) == pytest.approx(newcombe, rel=2e-3)


def test_the_distance_between_rates_is_that_of_the_g_test():
    g = chi2_contingency([[2, 8998], [10, 990]], correction=False, lambda_="log-likelihood").statistic
    assert clustered.rate_distance(independent(2, 9000), independent(10, 1000)) == pytest.approx(g**0.5, rel=1e-3)


def test_ten_violations_in_one_session_are_one_piece_of_evidence():
    apart, together = (
        clustered.rate(sums_of(np.arange(1000) < 10, session)) for session in (np.arange(1000), np.arange(1000) // 10)
    )
    none, needed = independent(0, 9000), clustered.boundary(0.005, 200, 99)
    assert clustered.rate_distance(none, together) < needed < clustered.rate_distance(none, apart)
