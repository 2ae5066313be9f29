"""The mean and variance of a statistic over all permutations of the target, by formula."""

from collections.abc import Callable
from math import erf

import numpy as np

from splitscore._kernels.arrays import Float64Array
from splitscore._kernels.marginals import histogram_marginals
from splitscore.ranking.significance.shapes import Branches
from splitscore.stats.distributions import EPSILON

type MomentFunction = Callable[[Branches], Float64Array]
"""Returns a row of means and a row of variances, with one value for each table."""

WINDOW_SIZE = 80  # cell counts around the expected count: 7 standard deviations in each direction


def _make_size_grid(row_count: int) -> Float64Array:
    """Return every small branch size, then steps of 10%, symmetrically up to `row_count`."""
    half = row_count // 2
    small = np.arange(min(half, 24) + 1)
    large = np.geomspace(small[-1], half, 2 + int(10 * np.log(half / small[-1]))).round()
    return np.array(sorted({*small, *large, *(row_count - small), *(row_count - large)}), float)


def make_g_moments(class_sizes: Float64Array) -> MomentFunction:
    """G is a sum over cells. Its mean is exact, and so is the variance of its linear component.

    The residual of each cell is assumed to correlate with other cells as a quadratic term would.
    """
    n = class_sizes.sum()
    grid = _make_size_grid(int(n))
    cell_moments = [_compute_cell_moments(grid, size, n) for size in class_sizes]
    mean, slope, residual_std = np.stack(cell_moments, axis=2)
    mean = mean.sum(axis=1)
    slope -= (slope @ class_sizes / n)[:, None]
    category_odds, class_odds = (
        grid / np.maximum(n - grid, 1),
        class_sizes / (n - class_sizes).clip(1),
    )

    def sum_residual_variance(std: Float64Array) -> Float64Array:
        return np.asarray(std**2 @ (1 - class_odds**2) + (std @ class_odds) ** 2)

    variance = grid * (slope**2 @ class_sizes) / (n - 1)
    variance += sum_residual_variance(residual_std) * (1 - category_odds**2)

    def compute_moments(branches: Branches) -> Float64Array:
        histograms = np.zeros((len(branches.offsets) - 1, len(grid)))
        histogram_marginals(branches.offsets, branches.sizes, grid, histograms)
        linear_term = ((histograms * grid) @ slope) ** 2 @ class_sizes / (n * (n - 1))
        residual_term = sum_residual_variance((histograms * category_odds) @ residual_std)
        return np.array([histograms @ mean, histograms @ variance - linear_term + residual_term])

    return compute_moments


def _compute_cell_moments(sizes: Float64Array, class_size: float, n: float) -> Float64Array:
    """Return the mean of `2 x ln(x / expected)`, its slope on `x`, and the residual deviation.

    `x` is the count of one class in a category of each of `sizes`, in a table of `n` rows.
    """
    expected = np.maximum(sizes * class_size / n, EPSILON)
    variance = expected * (1 - class_size / n) * (n - sizes) / (n - 1)
    dispersion, skew = variance / expected, (1 - 2 * class_size / n) * (1 - 2 * sizes / n)
    series_mean = dispersion + dispersion * (dispersion / 2 - skew / 3) / expected
    moments = np.array([series_mean, np.full(len(sizes), 2.0), np.sqrt(2) * dispersion])

    # Where the counts are small, sum over the hypergeometric distribution.
    is_small = variance < (WINDOW_SIZE / 14) ** 2
    size, expected = sizes[is_small, None], expected[is_small, None]
    min_count = np.maximum(size + class_size - n, 0).clip(np.round(expected) - WINDOW_SIZE // 2)
    x = min_count + np.arange(WINDOW_SIZE)
    numerators = ((size - x + 1).clip(0) * (class_size - x + 1).clip(0))[:, 1:]
    pmf = np.ones_like(x)
    pmf[:, 1:] = np.cumprod(numerators / (x * (n - size - class_size + x))[:, 1:], axis=1)
    pmf /= pmf.sum(axis=1, keepdims=True)
    terms = 2 * x * np.log(np.maximum(x, EPSILON) / expected)
    mean = (pmf * terms).sum(axis=1)
    terms -= mean[:, None]
    slope = (pmf * terms * (x - expected)).sum(axis=1) / np.maximum(variance[is_small], EPSILON)
    residuals = terms - slope[:, None] * (x - expected)
    moments[:, is_small] = mean, slope, np.sqrt((pmf * residuals**2).sum(axis=1))
    return moments


def make_quadratic_moments(
    n: Float64Array, scatter: Float64Array, fourth_powers: Float64Array
) -> MomentFunction:
    """Both moments of the between-branch sum of squares are exact, as for Mantel's statistic.

    Each stratum has `n` centered residual vectors, their `scatter` matrix, and the sum of the
    `fourth_powers` of their norms.
    """

    def compute_invariants(
        trace: Float64Array, square_trace: Float64Array, diagonal_squares: Float64Array
    ) -> tuple[Float64Array, Float64Array, Float64Array]:
        dispersion = n * (n + 1) * diagonal_squares - (n - 1) * (trace**2 + 2 * square_trace)
        return trace, (n - 1) * square_trace - trace**2, dispersion

    first, second, third = compute_invariants(
        np.einsum("sii->s", scatter), (scatter**2).sum(axis=(1, 2)), fourth_powers
    )
    first = first / (n - 1).clip(1)
    second = second * 2 * (n > 2) / ((n - 1) ** 2 * (n + 1) * (n - 2)).clip(1)
    third = third * (n > 3) / ((n + 1) * n * (n - 1) * (n - 2) * (n - 3)).clip(1)

    def compute_moments(branches: Branches) -> Float64Array:
        is_used = 1.0 * (branches.sizes > 0)
        count = branches.sum_by_table(is_used).reshape(-1, len(n))
        inverses = branches.sum_by_table(is_used / branches.sizes.clip(1)).reshape(-1, len(n))
        a, b, c = compute_invariants(count - 1, count - 1, inverses - (2 * count - 1) / n)
        return np.array([a * first, b * second + c * third]).reshape(2, -1)

    return compute_moments


def count_threshold_tests(
    statistics: Float64Array, hazard_rates: Float64Array, log_odds_steps: Float64Array
) -> Float64Array:
    """Return the number of independent tests that each threshold search is equivalent to.

    Along the log odds the standardized contrast is an Ornstein-Uhlenbeck process. This is its rate
    of upcrossings, with Siegmund's correction for observing it at discrete steps.
    """
    x = np.geomspace(1e-3, 100, 100)
    cdf = (1 + np.array([erf(value) for value in x / np.sqrt(8)])) / 2
    overshoot = (2 * cdf - 1) / x / (x / 2 * cdf + np.exp(-(x**2) / 8) / np.sqrt(2 * np.pi))
    crossings = np.interp(statistics[:, None] * log_odds_steps, x**2, x**2 * overshoot, left=0)
    return np.asarray(1 + hazard_rates * crossings.sum(axis=1))
