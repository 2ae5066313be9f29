"""Minimum description length (MDL) discretization for ID3 (Fayyad and Irani, 1993)."""

import cython
from cython.cimports.libc.math import log2, pow
from cython.cimports.splitscore._kernels.arrays import Index
from cython.cimports.splitscore._kernels.split_scanner import (
    BRANCH_WEIGHT,
    DECREASE,
    SplitScanner,
    xlogx,
)

from splitscore._kernels import constants

MAX_DEPTH = cython.declare(Index, constants.MAX_MDL_DEPTH)


class MdlScanner(SplitScanner):
    """Bins a continuous column, and sets `cell_sides` to 1 in the cell after each threshold."""

    def score_continuous(
        self, table: Index, start: Index, stop: Index, known_weight: float, proxy: float
    ) -> None:
        self.scores[BRANCH_WEIGHT, table] = known_weight
        self.split_range(table, start, stop, 0)

    def split_range(self, table: Index, start: Index, stop: Index, depth: Index) -> None:
        """Split the cells `start:stop` recursively while the gain exceeds the MDL cost."""
        proxy: float = self.summarize_range(start, stop)
        weight: float = self.range_weight
        class_count: float = self.range_class_count
        self.scores[BRANCH_WEIGHT, table] = min(self.scores[BRANCH_WEIGHT, table], weight)
        if depth == MAX_DEPTH or class_count < 2:
            return
        tolerance: float = self.absolute_tolerance * weight
        self.find_best_threshold(start, stop, weight, proxy, self.min_leaf, tolerance)
        if self.candidate_count == 0:
            return
        boundary: Index = self.best_boundary
        # The first threshold has no cost, because a column may be informative only in a subtree.
        if depth > 0:
            cost: float = log2(max(weight - 1, 1.0)) + class_count * proxy / weight
            cost += class_count * log2(3.0) + log2(1 - 2 * pow(3.0, -class_count))
            if self.best_decrease <= cost:  # The remaining terms can only increase the cost.
                return
            side_proxy: float = self.summarize_range(start, boundary)
            cost -= self.range_class_count * side_proxy / self.range_weight
            side_proxy = self.summarize_range(boundary, stop)
            if self.best_decrease <= cost - self.range_class_count * side_proxy / self.range_weight:
                return
        self.scores[DECREASE, table] += self.best_decrease
        self.tables.cell_sides[boundary] = 1
        self.split_range(table, start, boundary, depth + 1)
        self.split_range(table, boundary, stop, depth + 1)

    def summarize_range(self, start: Index, stop: Index) -> float:
        """Set `known_totals` and the `range_` attributes, and return the cells' impurity proxy."""
        for label in range(self.class_count):
            self.known_totals[label] = 0
        for cell in range(start, stop):
            self.known_totals[self.tables.cell_labels[cell]] += self.tables.cell_weights[cell]
        term_sum: float = 0.0
        self.range_weight = self.range_class_count = 0.0
        for label in range(self.class_count):
            term_sum += xlogx(self.known_totals[label])
            self.range_weight += self.known_totals[label]
            self.range_class_count += self.known_totals[label] > 0
        return term_sum - xlogx(self.range_weight)
