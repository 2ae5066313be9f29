"""Versions of the target on which columns are tested: winsorized, and as residual vectors."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore.data.column import Column
from splitscore.features.groups import sum_by_code, sum_category_weights

TAIL_FRACTION, MIN_WINSORIZED_ROWS = 0.025, 10
MAX_RESIDUAL_CLASSES = 16  # rarer classes are pooled, to bound memory


def winsorize_target(target: Column, frequencies: Float64Array | None) -> Column:
    """Clip values that lie outside the central range by more than its width.

    Return `target` itself if none does. The `values` of a clipped target are not unique.
    """
    if not target.is_continuous or target.cardinality < 3:
        return target
    counts = sum_category_weights(target, frequencies)
    if counts.sum() < MIN_WINSORIZED_ROWS:
        return target
    # In a zero-inflated target, the mode would otherwise fill the whole central range.
    cumulative = np.minimum(counts, counts.sum() - counts.max()).cumsum()
    tail = max(TAIL_FRACTION * cumulative[-1], 1)
    low = target.values[cumulative.searchsorted(tail, "right")]
    high = target.values[cumulative.searchsorted(cumulative[-1] - tail)]
    values = target.values.clip(2 * low - high, 2 * high - low)
    return (
        target if low >= high or (values == target.values).all() else replace(target, values=values)
    )


def compute_residuals(
    target: Column, weights: Float64Array, strata: Int64Array, covariates: Sequence[Column] = ()
) -> Float64Array:
    """Return the target, or class indicators, minus a weighted linear fit within each stratum.

    Continuous `covariates` vary within their bins. Without the fit, a near duplicate of one would
    detect the trend that remains there. The dimensions are whitened, and may be fewer or none.
    """
    if target.is_continuous:
        vectors = [target.values[target.codes]]
    else:
        ranks = (-sum_by_code(target.codes, weights)).argsort(kind="stable").argsort()
        codes = ranks.clip(max=MAX_RESIDUAL_CLASSES - 1)[target.codes]
        vectors = [1.0 * (codes == code) for code in range(1, int(codes.max(initial=1)) + 1)]
    basis: list[Float64Array] = []

    def orthogonalize_vector(values: Float64Array) -> Float64Array:
        residuals = values - values.min()
        tolerance = 1e-12 * residuals.max()
        for vector in basis:
            norms = sum_by_code(strata, weights * vector**2).clip(1e-300)
            residuals -= (sum_by_code(strata, weights * vector * residuals) / norms)[
                strata
            ] * vector
        return np.where(abs(residuals) > tolerance, residuals, 0)

    basis.append(np.ones(len(weights)))
    for column in covariates:
        if column.is_continuous and column.cardinality > 2:
            values = np.append(column.values, column.values[0]) / abs(column.values).max()
            basis.append(orthogonalize_vector(values[column.codes]))
    return whiten_vectors(np.column_stack([*map(orthogonalize_vector, vectors)]), weights)


def whiten_vectors(vectors: Float64Array, weights: Float64Array) -> Float64Array:
    """Transform centered rows to unit covariance. Zero variance leaves one dimension of zeros."""
    variances, axes = np.linalg.eigh(vectors.T * weights @ vectors / weights.sum())
    is_kept = variances > 1e-12 * variances[-1]
    if not is_kept.any():
        return np.zeros((len(vectors), 1))
    matrix = axes[:, is_kept] / np.sqrt(variances[is_kept])
    # Rotating back removes the arbitrary signs of the eigenvectors.
    return np.asarray(vectors @ (matrix @ axes.T if is_kept.all() else matrix))
