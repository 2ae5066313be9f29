"""Design effects of rows that are correlated within groups, or with nearby dates.

*Blocks* form a hierarchy: groups under the whole table, or date ranges that grow fourfold. Pairs of
rows are classed by the smallest block that they share. The design effect of a contrast is 1 plus
the sum, over pairs, of its autocorrelation times the target's.
"""

from functools import cached_property
from math import log

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore.data.column import Column
from splitscore.features.groups import sum_by_code
from splitscore.stats.distributions import compute_log_p_from_moments

MAX_CONTRASTS = 32
SIGNIFICANCE_LEVEL = 0.01
MAX_UNEXPLAINED_FRACTION = 0.25
MIN_LOCAL_Z_SCORE = 3.5


class BlockHierarchy:
    """Row `i` is in block `blocks[i]`, occurs `counts[i]` times and has `residuals[i]`."""

    def __init__(
        self, blocks: Int64Array, is_ordered: bool, counts: Float64Array, residuals: Float64Array
    ) -> None:
        self.counts, self.residuals, self.row_count = counts, residuals, float(counts.sum())
        block_count = int(blocks.max()) + 1
        if is_ordered and 2 * block_count > self.row_count:  # most dates have no pair of rows
            blocks, block_count = blocks // 4, (block_count + 3) // 4
        self.blocks, self.level_starts = blocks, []
        while block_count > 1:
            parent_count = max(block_count // 4, 1 + (block_count > 3)) if is_ordered else 1
            self.level_starts.append(np.arange(parent_count) * block_count // parent_count)
            block_count = parent_count
        self.block_sizes = self._sum_levels(sum_by_code(blocks, counts)[:, None])
        self.pair_counts = self._sum_pair_products(self.block_sizes, self.row_count)[:, 0]

    def _sum_levels(self, block_sums: Float64Array) -> list[Float64Array]:
        levels = [block_sums]
        for starts in self.level_starts:
            levels.append(np.add.reduceat(levels[-1], starts))
        return levels

    def _sum_vectors(self, vectors: Float64Array) -> list[Float64Array]:
        sums = [sum_by_code(self.blocks, self.counts * values) for values in vectors.T]
        return self._sum_levels(np.column_stack(sums))

    @staticmethod
    def _sum_pair_products(
        levels: list[Float64Array], squares: Float64Array | float
    ) -> Float64Array:
        """Return the sum of products over the pairs of distinct rows, by level and dimension."""
        totals = np.array([np.einsum("ij,ij->j", sums, sums) for sums in levels])
        return np.asarray(np.diff(totals - squares, axis=0, prepend=0))

    def compute_correlations(self, residuals: Float64Array) -> Float64Array:
        squares = self.counts @ residuals**2
        products = self._sum_pair_products(self._sum_vectors(residuals), squares).sum(axis=1)
        variance = max(squares.sum() / self.row_count, 1e-300)
        return np.asarray(products / self.pair_counts.clip(1) / variance)

    @cached_property
    def correlations(self) -> Float64Array:
        return self.compute_correlations(self.residuals)

    def is_dependent(self) -> bool:
        """Test for differences between blocks, by an analysis of variance at each level."""
        residuals = self.residuals
        variance = (self.counts @ residuals**2).mean() / self.row_count
        if variance < 1e-12 or not self.level_starts:
            return False
        levels = zip(self._sum_vectors(residuals)[:-1], self.block_sizes, strict=False)
        statistics = np.array([(sums**2 / sizes).sum() / variance for sums, sizes in levels])
        counts = np.array([len(sizes) - 1.0 for sizes in self.block_sizes[:-1]])
        degrees = counts * residuals.shape[1]
        variances = 2 * degrees * (1 - counts / self.row_count)
        log_p = compute_log_p_from_moments(degrees, variances, statistics)
        return bool(log_p.min() < log(SIGNIFICANCE_LEVEL / len(log_p)))

    def compute_design_effects(self, codes: Int64Array, is_ordinal: bool = False) -> Float64Array:
        """Return the design effect of each category against the rest, or of each threshold.

        Excess categories are pooled, to bound the size of the block-by-category table.
        """
        block_count = len(self.block_sizes[0])
        width = min(int(codes.max()) + 1, MAX_CONTRASTS, max(8 * len(codes) // block_count, 3))
        cells = np.bincount(self.blocks * width + codes % width, self.counts, block_count * width)
        table = cells.reshape(block_count, width)
        table = table.cumsum(axis=1)[:, :-1] if is_ordinal else table
        fractions = table.sum(axis=0) / self.row_count
        squares = self.row_count * fractions * (1 - fractions)
        levels = self._sum_levels(table - self.block_sizes[0] * fractions)
        covariances = self.correlations @ self._sum_pair_products(levels, squares)
        is_contrast = squares > 0
        return np.asarray(1 + covariances[is_contrast] / squares[is_contrast])

    def compute_unexplained_fraction(self, codes: Int64Array) -> float:
        """Return the fraction of the target's autocorrelation that remains given `codes`.

        A column that accounts for the drift leaves independent errors. Any drifting column removes
        some of it by chance, so the result is 1 unless it is below `MAX_UNEXPLAINED_FRACTION` by
        two standard errors.
        """
        sizes = sum_by_code(codes, self.counts).clip(1e-300)
        means = np.column_stack([sum_by_code(codes, self.counts * x) for x in self.residuals.T])
        errors = self.residuals - (means / sizes[:, None])[codes]
        # Blocks much shorter than a branch of `codes` keep their correlation if it is spurious.
        level_count = max(sum(len(x) >= 4 * len(sizes) for x in self.block_sizes), 1)
        pair_counts = self.pair_counts[:level_count]
        before, after = (
            correlations[:level_count] @ pair_counts / pair_counts.sum()
            for correlations in (self.correlations, self.compute_correlations(errors))
        )
        margin = 2 * np.sqrt(2 / pair_counts.sum())
        if before <= 0 or after + margin >= MAX_UNEXPLAINED_FRACTION * before:
            return 1.0
        return max(float((after - margin) / before), 0.0)

    def is_monotonic(self, column: Column) -> bool:
        """Return whether the known values only rise or only fall from block to block."""
        is_known = column.codes < column.cardinality
        blocks, codes = self.blocks[is_known], column.codes[is_known].astype(np.int64)
        return any(
            (np.diff(values[np.lexsort((values, blocks))]) >= 0).all() for values in (codes, -codes)
        )

    def has_local_effect(self, column: Column) -> bool:
        """Return whether the ranks of `column` correlate with the target among nearby dates.

        Each window of two blocks is centered, and is one cluster of the standard error.
        """
        windows, counts = self.blocks // 2, self.counts * (column.codes < column.cardinality)
        sizes = sum_by_code(windows, counts).clip(1e-300)
        feature, *targets = (
            values - (sum_by_code(windows, counts * values) / sizes)[windows]
            for values in (column.codes.astype(np.float64), *self.residuals.T)
        )
        return any(
            abs(products.sum()) > MIN_LOCAL_Z_SCORE * np.sqrt(products @ products)
            for products in (sum_by_code(windows, counts * feature * target) for target in targets)
        )
