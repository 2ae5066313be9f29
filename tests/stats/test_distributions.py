from math import erfc, exp, log, sqrt

import numpy as np
import pytest

from splitscore.stats.distributions import (
    apply_sidak_correction,
    compute_empirical_log_p,
    compute_log_p_from_moments,
)


@pytest.mark.parametrize("value", [0.01, 1, 4, 30, 1000])
def test_log_p_from_moments_matches_chi_squared(value):
    actual = compute_log_p_from_moments(
        np.array([1.0, 2, 4]), np.array([2.0, 4, 8]), np.array([value])
    )
    expected = [erfc(sqrt(value / 2)), exp(-value / 2), exp(-value / 2) * (1 + value / 2)]
    assert actual == pytest.approx([log(p) for p in expected], rel=1e-7, abs=1e-12)


def test_tail_decays_no_faster_than_chi_squared():
    # At scale 2, a variance of 4 gives an exponential distribution, shifted by 8 to a mean of 10.
    log_p = compute_log_p_from_moments(np.array([10.0]), np.array([4.0]), np.array([12.0, 108]))
    assert log_p == pytest.approx([-2, -50])


def test_sidak_correction_matches_formula_and_does_not_underflow():
    actual = apply_sidak_correction(np.array([log(0.1), -2000, 0]), np.full(3, 3.0))
    assert actual == pytest.approx([log(1 - 0.9**3), -2000 + log(3), 0])


def compute_p_from_chi_squared_resamples(statistic, max_resample):
    """Use 999 resamples: quantiles of chi-squared with 2 degrees of freedom, and `max_resample`."""
    resamples = np.append(max_resample, -2 * np.log(np.arange(2, 1000) / 1000))
    return exp(compute_empirical_log_p(resamples, statistic))


@pytest.mark.parametrize("statistic", [3, 20, 60])
def test_empirical_p_value_follows_fitted_tail_beyond_resamples(statistic):
    p_value = compute_p_from_chi_squared_resamples(statistic, max_resample=14)
    assert p_value == pytest.approx(exp(-statistic / 2), rel=0.5, abs=0)


def test_empirical_p_value_is_at_least_exceedance_rate():
    assert compute_p_from_chi_squared_resamples(60, max_resample=100) == pytest.approx(1 / 1000)
