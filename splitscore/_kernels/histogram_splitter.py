"""Binary splits of binned features that minimize the squared error of a multi-output target.

`bins` has one byte per row and feature. The last bin of each feature holds its missing values.
A row's `statistics` are its weight, then its weighted outputs, then optionally its size, which
`min_size` constrains in place of the weight. A node owns a contiguous slice of `rows`, and one
row of `histograms` holds its statistics by bin. A split is a feature and a table of `MAX_BINS`
bytes that gives the branch, 0 or 1, of each bin.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import (
    Float64Buffer,
    Index,
    Int32Array,
    Int32Buffer,
    UInt8Array,
    UInt8Buffer,
)

from splitscore._kernels import constants

INFINITY = cython.declare(cython.double, np.inf)
MAX_BINS = cython.declare(Index, constants.MAX_BINS)
# Histogram subtraction leaves rounding errors of about this relative weight in an empty bin.
EMPTY_BIN_TOLERANCE = cython.declare(cython.double, 1e-11)


class HistogramSplitter:
    def __init__(
        self,
        bins: Any,
        bin_counts: Any,
        is_categorical: Any,
        statistics: Any,
        output_count: Index,
        max_depth: Index,
    ) -> None:
        self.bins, self.is_categorical = bins.ravel(), is_categorical.astype(np.uint8)
        self.feature_count, self.output_count = bins.shape[1], output_count
        self.statistics, self.statistic_count = statistics.ravel(), statistics.shape[1]
        self.size_index = (output_count + 1) % self.statistic_count
        self.bin_offsets = np.append(0, np.cumsum(bin_counts)).astype(np.int32)
        self.features = np.arange(self.feature_count, dtype=np.int32)
        self.rows = np.arange(len(statistics), dtype=np.int32)
        self.right_rows = np.empty(len(statistics), np.int32)
        # Histogram 0 is the root's. The children of a node at depth d use 2d + 1 and 2d + 2.
        self.histograms = np.empty((2 * max_depth + 1, sum(bin_counts) * self.statistic_count))
        self.totals, self.left_totals = np.empty((2, self.statistic_count))
        self.bin_order, self.sort_keys = np.empty(MAX_BINS, np.int32), np.empty(MAX_BINS)
        self.l2_penalty = self.min_size = self.category_penalty = self.category_smoothing = 0.0

    def build_histogram(self, histogram: Index, start: Index, stop: Index) -> None:
        cells: Float64Buffer = self.histograms[histogram]
        statistics: Float64Buffer = self.statistics
        bins: UInt8Array = self.bins
        offsets: Int32Array = self.bin_offsets
        features: Int32Array = self.features
        width: Index = self.statistic_count
        for j in range(features.shape[0]):
            for cell in range(offsets[features[j]] * width, offsets[features[j] + 1] * width):
                cells[cell] = 0.0
        for i in range(start, stop):
            first_bin: Index = self.rows[i] * self.feature_count
            first_statistic: Index = self.rows[i] * width
            if width == 2:  # Boosting with one output; constant bounds make it twice as fast.
                weight: float = statistics[first_statistic]
                output: float = statistics[first_statistic + 1]
                for j in range(features.shape[0]):
                    first_cell: Index = offsets[features[j]] + bins[first_bin + features[j]]
                    cells[2 * first_cell] += weight
                    cells[2 * first_cell + 1] += output
                continue
            for j in range(features.shape[0]):
                first_cell = (offsets[features[j]] + bins[first_bin + features[j]]) * width
                for k in range(width):
                    cells[first_cell + k] += statistics[first_statistic + k]

    def sum_histogram(self, histogram: Index) -> None:
        """Set `totals` to the node's statistics, which `find_best_split` requires."""
        feature: Index = self.features[0]
        for k in range(self.statistic_count):
            self.totals[k] = 0.0
            for cell in range(self.bin_offsets[feature], self.bin_offsets[feature + 1]):
                self.totals[k] += self.histograms[histogram, cell * self.statistic_count + k]

    def find_best_split(self, histogram: Index, feature: Index) -> float:
        """Return the largest penalized decrease in squared error, or -inf if no split is valid."""
        self.order_bins(histogram, feature)
        width: Index = self.statistic_count
        first_cell: Index = self.bin_offsets[feature] * width
        missing_cell: Index = (self.bin_offsets[feature + 1] - 1) * width
        weight: float = self.totals[0]
        # A continuous feature is scanned twice, with its missing values on either side.
        scan_count: Index = 1
        if not self.is_categorical[feature]:
            scan_count += self.histograms[histogram, missing_cell] > EMPTY_BIN_TOLERANCE * weight
        best_score: float = -INFINITY
        for scan in range(scan_count):
            for k in range(width):
                self.left_totals[k] = scan * self.histograms[histogram, missing_cell + k]
            for position in range(self.ordered_bin_count - 1 - scan):
                cell: Index = first_cell + self.bin_order[position] * width
                for k in range(width):
                    self.left_totals[k] += self.histograms[histogram, cell + k]
                left_size: float = self.left_totals[self.size_index]
                if min(left_size, self.totals[self.size_index] - left_size) < self.min_size:
                    continue
                left_squares: float = 0.0
                right_squares: float = 0.0
                for k in range(1, self.output_count + 1):
                    right_sum: float = self.totals[k] - self.left_totals[k]
                    left_squares += self.left_totals[k] * self.left_totals[k]
                    right_squares += right_sum * right_sum
                left_weight: float = self.left_totals[0] + self.l2_penalty
                right_weight: float = weight - self.left_totals[0] + self.l2_penalty
                score: float = left_squares * right_weight + right_squares * left_weight
                if score > best_score * left_weight * right_weight:
                    best_score = score / (left_weight * right_weight)
                    self.best_position, self.is_missing_left = position, scan
        for k in range(1, self.output_count + 1):
            best_score -= self.totals[k] * self.totals[k] / (weight + self.l2_penalty)
        if self.is_categorical[feature]:  # Under the null, the gain grows with the cardinality.
            best_score -= self.category_penalty * max(self.ordered_bin_count - 2, 0)
        return best_score

    def order_bins(self, histogram: Index, feature: Index) -> None:
        """List the non-empty bins in `bin_order`: by index, or for categories by mean output."""
        first_bin: Index = self.bin_offsets[feature]
        output: Index = self.find_sort_output(histogram, feature)
        mean: float = self.totals[output] / self.totals[0]
        min_weight: float = EMPTY_BIN_TOLERANCE * self.totals[0]
        count: Index = 0
        for index in range(self.bin_offsets[feature + 1] - first_bin):
            cell: Index = (first_bin + index) * self.statistic_count
            weight: float = self.histograms[histogram, cell]
            if weight <= min_weight:
                continue
            position: Index = count
            if self.is_categorical[feature]:  # Insertion sort.
                key: float = self.histograms[histogram, cell + output] - weight * mean
                key /= weight + self.category_smoothing
                while position > 0 and self.sort_keys[position - 1] > key:
                    self.sort_keys[position] = self.sort_keys[position - 1]
                    self.bin_order[position] = self.bin_order[position - 1]
                    position -= 1
                self.sort_keys[position] = key
            self.bin_order[position] = index
            count += 1
        self.ordered_bin_count = count

    def find_sort_output(self, histogram: Index, feature: Index) -> Index:
        """Return the statistic index of the output that varies most between the categories."""
        best_output: Index = 1
        if self.output_count == 1 or not self.is_categorical[feature]:
            return best_output
        best_variation: float = 0.0
        for k in range(1, self.output_count + 1):
            variation: float = 0.0
            for index in range(self.bin_offsets[feature], self.bin_offsets[feature + 1]):
                cell: Index = index * self.statistic_count
                weight: float = self.histograms[histogram, cell]
                if weight > EMPTY_BIN_TOLERANCE * self.totals[0]:
                    excess: float = self.histograms[histogram, cell + k]
                    excess -= weight * self.totals[k] / self.totals[0]
                    variation += excess * excess / (weight + self.category_smoothing)
            if variation > best_variation:
                best_variation, best_output = variation, k
        return best_output

    def write_branches(
        self, histogram: Index, feature: Index, branches: UInt8Buffer, split: Index
    ) -> None:
        """Write the feature's best split as table number `split` of `branches`."""
        self.find_best_split(histogram, feature)
        first_bin: Index = self.bin_offsets[feature]
        missing_bin: Index = self.bin_offsets[feature + 1] - first_bin - 1
        table: Index = split * MAX_BINS
        left_weight: float = 0.0
        for position in range(self.best_position + 1):
            cell: Index = (first_bin + self.bin_order[position]) * self.statistic_count
            left_weight += self.histograms[histogram, cell]
        # Empty bins take the heavier branch, or for a continuous feature the nearer one.
        last_left: Index = self.bin_order[self.best_position]
        first_right: Index = self.bin_order[self.best_position + 1]
        if first_right == missing_bin:
            last_left = missing_bin - 1
        for index in range(missing_bin + 1):
            if self.is_categorical[feature] or index == missing_bin:
                branches[table + index] = 2 * left_weight < self.totals[0]
            else:
                branches[table + index] = 2 * index > last_left + first_right
        for position in range(self.ordered_bin_count):
            branches[table + self.bin_order[position]] = position > self.best_position
        if self.is_missing_left:
            branches[table + missing_bin] = 0

    def split_node(
        self,
        histogram: Index,
        depth: Index,
        start: Index,
        stop: Index,
        feature: Index,
        branches: UInt8Buffer,
        split: Index,
    ) -> Index:
        """Partition the node's rows, build both child histograms, and return the boundary."""
        rows: Int32Buffer = self.rows
        right_rows: Int32Buffer = self.right_rows
        boundary: Index = start
        for i in range(start, stop):
            row: Index = rows[i]
            index = cython.cast(Index, self.bins[row * self.feature_count + feature])
            branch = cython.cast(Index, branches[split * MAX_BINS + index])
            rows[boundary] = right_rows[i - boundary] = row
            boundary += 1 - branch
        for i in range(boundary, stop):
            rows[i] = right_rows[i - boundary]

        # Count the smaller child, and obtain the larger one by subtraction.
        smaller: Index = 2 * depth + 1
        larger: Index = smaller + 1
        if boundary - start <= stop - boundary:
            self.build_histogram(smaller, start, boundary)
        else:
            smaller, larger = larger, smaller
            self.build_histogram(smaller, boundary, stop)
        for j in range(self.features.shape[0]):
            first_cell: Index = self.bin_offsets[self.features[j]] * self.statistic_count
            stop_cell: Index = self.bin_offsets[self.features[j] + 1] * self.statistic_count
            for cell in range(first_cell, stop_cell):
                self.histograms[larger, cell] = (
                    self.histograms[histogram, cell] - self.histograms[smaller, cell]
                )
        return boundary
