"""Log p-values of a chi-squared-like statistic, from its null moments or from resamples."""

from math import inf, log

import numpy as np

from splitscore._kernels.arrays import Float64Array
from splitscore._kernels.gamma_tail import compute_gamma_log_tails

EPSILON = 1e-9
MIN_EXCEEDANCES = 10  # an empirical p-value is extrapolated below this count


def evaluate_gamma(
    mean: Float64Array, variance: Float64Array, statistic: Float64Array
) -> tuple[Float64Array, Float64Array]:
    """Return the log survival function and log density of a gamma with this mean and variance.

    The far tail of a gain decays no faster than that of chi-squared, whose scale is 2. A smaller
    scale would overstate strong effects, so it is raised to 2, with a shift that keeps the mean.
    """
    variance = np.maximum(variance, EPSILON)
    scale = np.maximum(variance / np.maximum(mean, EPSILON), 2)
    shape = variance / scale**2
    shape, x = np.broadcast_arrays(shape, np.maximum(shape + (statistic - mean) / scale, 1e-300))
    log_survival, log_density = np.empty((2, x.size))
    compute_gamma_log_tails(shape.flatten(), x.flatten(), log_survival, log_density)
    return log_survival.reshape(x.shape), log_density.reshape(x.shape) - np.log(scale)


def compute_log_p_from_moments(
    mean: Float64Array, variance: Float64Array, statistic: Float64Array
) -> Float64Array:
    log_p = evaluate_gamma(mean, variance, statistic)[0]
    return np.where((variance <= EPSILON * (1 + mean)) | (statistic <= 0), 0.0, log_p)


def compute_empirical_log_p(resamples: Float64Array, statistic: float) -> float:
    """Count the exceedances of `statistic` in `resamples`.

    Below `MIN_EXCEEDANCES`, extrapolate along a gamma tail with the moments of `resamples`, but
    never to less than the observed count.
    """
    count = np.count_nonzero(resamples >= statistic * (1 - 1e-9) - 1e-9)
    log_count = log(count + 1)
    if count < MIN_EXCEEDANCES:
        points = np.array([statistic, np.sort(resamples)[-MIN_EXCEEDANCES]])
        mean, variance = np.array([[resamples.mean()], [resamples.var()]])
        log_p, anchor_log_p = evaluate_gamma(mean, variance, points)[0]
        log_count = max(log(MIN_EXCEEDANCES) + log_p - anchor_log_p, log(count) if count else -inf)
    return log_count - log(len(resamples) + 1)


def apply_sidak_correction(log_p: Float64Array, test_counts: Float64Array) -> Float64Array:
    """Return the log p-value of the best of `test_counts` tests: log(1 - (1 - p) ** count)."""
    log_complements = np.log1p(-np.exp(log_p.clip(-30, -1e-15)))
    corrected = np.log(-np.expm1(test_counts * log_complements))
    return np.where(log_p < -30, log_p + np.log(test_counts), np.maximum(corrected, log_p))
