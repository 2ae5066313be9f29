"""Search for the best tree of every size among several candidate splits per node.

The candidates form an AND-OR graph, which dynamic programming then solves. Node 0
is the root, and candidate split `s` has the child nodes `2s + 1` and `2s + 2`. A node's gain curve
holds the largest decrease in squared error with 1, 2, ... leaves.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Index,
    Int32Array,
    Int64Array,
)
from cython.cimports.splitscore._kernels.histogram_splitter import HistogramSplitter

from splitscore._kernels import constants

INFINITY = cython.declare(cython.double, np.inf)
# An alternative to a node's best split must reach this fraction of its gain.
MIN_RELATIVE_GAIN = cython.declare(cython.double, 0.3)


class LookaheadSearch(HistogramSplitter):
    def find_candidate_splits(
        self,
        widths: Int32Array,
        max_leaves: Index,
        max_split_count: Index,
        min_gain: float,
        category_penalty: float,
        min_leaf_size: float,
        min_split_size: float,
    ) -> tuple[Any, Any, Any, Any, Any]:
        """Expand up to `widths[d]` splits in each node at depth `d`.

        Return each split's parent node, feature, gain and branch table, and each node's largest
        leaf count.
        """
        self.widths, self.max_leaves, self.min_gain = widths, max_leaves, min_gain
        self.category_penalty = category_penalty
        self.min_size, self.min_split_size = min_leaf_size, min_split_size
        self.parents = parents = np.empty(max_split_count, np.int32)
        self.split_features = features = np.empty(max_split_count, np.int32)
        self.gains = gains = np.empty(max_split_count)
        branches = np.zeros((max_split_count, constants.MAX_BINS), np.uint8)
        self.branches, self.split_count = branches.ravel(), 0
        self.max_leaf_counts = leaf_counts = np.empty(2 * max_split_count + 1, np.int32)
        self.feature_gains = np.empty((widths.shape[0], self.feature_count))
        with cython.nogil:
            self.build_histogram(0, 0, self.rows.shape[0])
            self.expand_node(0, 0, 0, 0, self.rows.shape[0])
        used = slice(self.split_count)
        leaf_counts = leaf_counts[: 2 * self.split_count + 1]
        return parents[used], features[used], gains[used], branches[used], leaf_counts

    def expand_node(
        self, node: Index, depth: Index, histogram: Index, start: Index, stop: Index
    ) -> None:
        self.max_leaf_counts[node] = 1
        self.sum_histogram(histogram)
        if depth == self.widths.shape[0] or self.totals[self.size_index] < self.min_split_size:
            return
        for j in range(self.feature_count):
            self.feature_gains[depth, j] = self.find_best_split(histogram, j)
        # Where alternatives are compared, a split with no gain may expose an interaction.
        min_gain: float = self.min_gain if self.widths[depth] == 1 else -self.min_gain
        for _ in range(self.widths[depth]):
            feature: Index = 0
            for j in range(self.feature_count):
                if self.feature_gains[depth, j] > self.feature_gains[depth, feature]:
                    feature = j
            gain: float = self.feature_gains[depth, feature]
            if gain <= min_gain or self.split_count == self.gains.shape[0]:
                return
            min_gain = max(min_gain, MIN_RELATIVE_GAIN * gain)
            self.feature_gains[depth, feature] = -INFINITY
            split: Index = self.split_count
            self.split_count += 1
            self.parents[split], self.split_features[split], self.gains[split] = node, feature, gain
            self.sum_histogram(histogram)
            self.write_branches(histogram, feature, self.branches, split)
            boundary: Index = self.split_node(
                histogram, depth, start, stop, feature, self.branches, split
            )
            left: Index = 2 * split + 1
            self.expand_node(left, depth + 1, 2 * depth + 1, start, boundary)
            self.expand_node(left + 1, depth + 1, 2 * depth + 2, boundary, stop)
            leaf_count: Index = self.max_leaf_counts[left] + self.max_leaf_counts[left + 1]
            leaf_count = min(leaf_count, self.max_leaves - depth)
            self.max_leaf_counts[node] = max(self.max_leaf_counts[node], leaf_count)


def compute_gain_curves(parents: Int32Array, gains: Float64Array, offsets: Int64Array) -> Any:
    """Return the concatenated gain curves. Node `i` has the entries `offsets[i]:offsets[i + 1]`."""
    result = np.full(offsets[offsets.shape[0] - 1], -np.inf)
    curves: Float64Buffer = result
    with cython.nogil:
        for node in range(offsets.shape[0] - 1):
            curves[offsets[node]] = 0.0
        for split in range(parents.shape[0] - 1, -1, -1):  # Descendants come later.
            start: Index = offsets[parents[split]]
            stop: Index = offsets[parents[split] + 1]
            left: Index = offsets[2 * split + 1]
            right: Index = offsets[2 * split + 2]
            for i in range(right - left):
                for j in range(min(offsets[2 * split + 3] - right, stop - start - i - 1)):
                    gain: float = gains[split] + curves[left + i] + curves[right + j]
                    curves[start + i + j + 1] = max(curves[start + i + j + 1], gain)
    return result
