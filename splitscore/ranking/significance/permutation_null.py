"""The null distribution by permutation of the target within each stratum.

A permuted branch is a contiguous range of shuffled rows, so its sum is a difference of two prefix
sums, and all columns share the shuffles. The rows are sorted first, so that the result depends
neither on their order nor on whether a frequency table is expanded.
"""

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore.ranking.significance.shapes import Branches

SHUFFLED_VALUE_BUDGET, MAX_SHUFFLED_VALUES = 1 << 19, 1 << 24
MIN_RESAMPLES, MAX_RESAMPLES = 200, 2000
MIN_SHUFFLES = 8


def count_shuffles(value_count: float, stratum_count: int) -> int:
    """Return 0 if permuting `value_count` values, rows times dimensions, is not affordable.

    A single stratum needs fewer shuffles than resamples, because it is also rotated.
    """
    min_count = MIN_SHUFFLES if stratum_count == 1 else MIN_RESAMPLES
    count = min(max(int(SHUFFLED_VALUE_BUDGET / value_count), min_count), MAX_RESAMPLES)
    return count if count * value_count <= MAX_SHUFFLED_VALUES else 0


class PermutationNull:
    """Row `i` has the target vector `values[i]`, occurs `counts[i]` times, and is in a stratum."""

    def __init__(self, values: Float64Array, counts: Float64Array, strata: Int64Array) -> None:
        order = np.lexsort((*values.T.round(6), strata))
        rows = order.repeat(counts[order].astype(np.int64))
        stratum_count, rng = int(strata.max()) + 1, np.random.default_rng(0)
        shuffle_count = count_shuffles(len(rows) * values.shape[1], stratum_count)
        self.prefix_sums = np.zeros((shuffle_count, len(rows) + 1, values.shape[1]))
        shuffles = np.tile(rows.astype(np.int32), (shuffle_count, 1))
        for block in np.split(shuffles, np.flatnonzero(np.diff(strata[rows])) + 1, axis=1):
            rng.permuted(block, axis=1, out=block)
        np.cumsum(values[shuffles], axis=1, out=self.prefix_sums[:, 1:])
        self.rotations = np.zeros(shuffle_count, np.int64)
        if stratum_count == 1:
            self.rotations = rng.integers(len(rows), size=MAX_RESAMPLES)

    def resample_branches(self, offsets: Int64Array, sizes: Float64Array, count: int) -> Branches:
        """Return up to `count` permuted copies of one column's tables, one copy after another."""
        rotations, row_count = self.rotations[:count, None], self.prefix_sums.shape[1] - 1
        shuffles = np.arange(len(rotations))[:, None] % len(self.prefix_sums)
        wraps, edges = np.divmod(np.append(0, sizes.cumsum()).astype(int) + rotations, row_count)
        totals = self.prefix_sums[shuffles, edges] + wraps[..., None] * self.prefix_sums[0, -1]
        return Branches(
            np.append(0, np.tile(np.diff(offsets), len(rotations)).cumsum()),
            np.tile(sizes, len(rotations)),
            np.diff(totals, axis=1).reshape(-1, totals.shape[2]),
        )
