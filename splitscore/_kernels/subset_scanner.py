"""Search for the best binary partition of a categorical column's categories."""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import Index
from cython.cimports.splitscore._kernels.contingency import ContingencyTables
from cython.cimports.splitscore._kernels.split_scanner import (
    WEIGHT_TOLERANCE,
    SplitScanner,
    compute_proxy,
    compute_term,
)

MAX_EXHAUSTIVE_CATEGORIES = cython.declare(Index, 15)


class SubsetScanner(SplitScanner):
    """Reorders a table's cells so that the left subset is first, and sets their `cell_sides`.

    Before reordering, category `i` of the table has the cells `offsets[i]:offsets[i + 1]`.
    """

    def __init__(self, tables: ContingencyTables, frontier: Any, config: Any) -> None:
        super().__init__(tables, frontier, config)
        size = np.diff(tables.table_offsets).max(initial=0) + 1
        self.offsets, self.order = np.empty((2, size), np.int32)
        self.scratch_codes, self.scratch_labels = np.empty((2, size), np.int32)
        self.means, self.scratch_weights, self.scratch_targets = np.empty((3, size))
        self.is_left = np.empty(size, np.uint8)
        size = MAX_EXHAUSTIVE_CATEGORIES
        self.gram_matrix = np.empty((size, size))
        self.category_weights, self.known_products, self.left_products = np.empty((3, size))

    def score_categorical(
        self, table: Index, start: Index, stop: Index, weight: float, proxy: float
    ) -> None:
        self.index_categories(start, stop)
        if self.category_count < 2:
            return
        if self.class_count <= 2:
            # The best subset is a prefix of the categories sorted by mean (Breiman et al., 1984).
            self.sort_categories(0)
            self.reorder_cells(start)
            self.find_best_threshold(start, stop, weight, proxy, self.min_leaf, 0.0)
        else:
            self.candidate_count = 0
            if self.category_count <= MAX_EXHAUSTIVE_CATEGORIES and not self.use_entropy:
                self.search_exhaustively(weight, proxy)
            else:
                self.search_greedily(weight, proxy)
            index: Index = 0
            self.best_boundary = start
            for side in range(2):
                for category in range(self.category_count):
                    if self.is_left[category] == (side == 0):
                        self.order[index] = category
                        index += 1
                        if side == 0:
                            cell_count: Index = self.offsets[category + 1] - self.offsets[category]
                            self.best_boundary += cell_count
            self.reorder_cells(start)
            for label in range(self.class_count):
                self.left_totals[label] = 0
        self.record_binary_split(table, start, weight)
        if self.candidate_count:
            for cell in range(start, stop):
                self.tables.cell_sides[cell] = cell >= self.best_boundary

    def index_categories(self, start: Index, stop: Index) -> None:
        """Set `offsets` and `category_count`."""
        count: Index = 1
        self.offsets[0] = start
        for cell in range(start + 1, stop):
            self.offsets[count] = cell
            count += self.tables.cell_codes[cell] != self.tables.cell_codes[cell - 1]
        self.offsets[count], self.category_count = stop, count

    def sort_categories(self, label: Index) -> None:
        """Set `order` by ascending probability of `label`, or mean target, and then by code."""
        for i in range(self.category_count):
            weight: float = 0.0
            total: float = 0.0
            for cell in range(self.offsets[i], self.offsets[i + 1]):
                weight += self.tables.cell_weights[cell]
                total += self.tables.cell_targets[cell] * (self.tables.cell_labels[cell] == label)
            self.means[i], self.order[i] = total / weight, i
        # Shellsort, because NumPy's sort needs the GIL and a few dozen categories are typical.
        step: Index = 1
        while step * 32 < self.category_count:
            step = 3 * step + 1
        while step > 0:
            for i in range(step, self.category_count):
                category: Index = self.order[i]
                mean: float = self.means[i]
                j: Index = i
                while j >= step and (
                    self.means[j - step] > mean
                    or (self.means[j - step] == mean and self.order[j - step] > category)
                ):
                    self.order[j], self.means[j] = self.order[j - step], self.means[j - step]
                    j -= step
                self.order[j], self.means[j] = category, mean
            step //= 3

    def reorder_cells(self, start: Index) -> None:
        """Permute the table's cells so that their categories follow `order`."""
        cell_count: Index = 0
        for i in range(self.category_count):
            for cell in range(self.offsets[self.order[i]], self.offsets[self.order[i] + 1]):
                self.scratch_codes[cell_count] = self.tables.cell_codes[cell]
                self.scratch_labels[cell_count] = self.tables.cell_labels[cell]
                self.scratch_weights[cell_count] = self.tables.cell_weights[cell]
                self.scratch_targets[cell_count] = self.tables.cell_targets[cell]
                cell_count += 1
        for i in range(cell_count):
            self.tables.cell_codes[start + i] = self.scratch_codes[i]
            self.tables.cell_labels[start + i] = self.scratch_labels[i]
            self.tables.cell_weights[start + i] = self.scratch_weights[i]
            self.tables.cell_targets[start + i] = self.scratch_targets[i]

    def search_exhaustively(self, weight: float, proxy: float) -> None:
        """Evaluate Gini for every subset, in Gray-code order so that each step moves one category.

        Treat each category's class weights as a vector. A side's term sum is the squared norm of
        its vectors' sum, so with their Gram matrix a step's cost is independent of `class_count`.
        """
        self.reset_sides()
        for i in range(self.category_count):
            self.category_weights[i] = self.known_products[i] = self.left_products[i] = 0
            for cell in range(self.offsets[i], self.offsets[i + 1]):
                label: Index = self.tables.cell_labels[cell]
                self.left_totals[label] += self.tables.cell_targets[cell]
                self.category_weights[i] += self.tables.cell_targets[cell]
                self.known_products[i] += self.tables.cell_targets[cell] * self.known_totals[label]
            for j in range(i + 1):
                product: float = 0.0
                for cell in range(self.offsets[j], self.offsets[j + 1]):
                    label = self.tables.cell_labels[cell]
                    product += self.tables.cell_targets[cell] * self.left_totals[label]
                self.gram_matrix[i, j] = self.gram_matrix[j, i] = product
            for cell in range(self.offsets[i], self.offsets[i + 1]):
                self.left_totals[self.tables.cell_labels[cell]] = 0

        category_count: Index = self.category_count
        best_subset: Index = 0
        for step in range(1, 1 << (category_count - 1)):
            i = 0
            while not step >> i & 1:
                i += 1
            subset: Index = step ^ (step >> 1)
            sign: float = 1.0 if subset >> i & 1 else -1.0
            change: float = 2 * sign * self.left_products[i] + self.gram_matrix[i, i]
            self.left_terms += change
            self.right_terms += change - 2 * sign * self.known_products[i]
            self.left_weight += sign * self.category_weights[i]
            for j in range(category_count):
                self.left_products[j] += sign * self.gram_matrix[i, j]
            if self.update_best_split(weight, proxy):
                best_subset = subset
        for i in range(category_count):
            self.is_left[i] = best_subset >> i & 1

    def search_greedily(self, weight: float, proxy: float) -> None:
        """Take the best prefix by any class's probability, then improve it by local search."""
        best_label: Index = 0
        best_length: Index = 0
        for label in range(self.class_count):
            if self.known_totals[label] < weight / 32 and self.candidate_count > 0:
                continue  # A rare class seldom gives the best order, and there may be hundreds.
            self.sort_categories(label)
            self.reset_sides()
            for i in range(self.category_count - 1):
                self.move_category(self.order[i])
                if self.update_best_split(weight, proxy):
                    best_label, best_length = label, i + 1
        self.sort_categories(best_label)
        self.reset_sides()
        for i in range(best_length):
            self.move_category(self.order[i])
        has_improved: cython.bint = self.candidate_count > 0
        while has_improved:
            has_improved = False
            for i in range(self.category_count):
                self.move_category(i)
                if self.update_best_split(weight, proxy):
                    has_improved = True
                else:
                    self.move_category(i)

    def reset_sides(self) -> None:
        """Assign every category to the right side."""
        self.left_weight = self.left_terms = self.right_terms = 0.0
        for label in range(self.class_count):
            self.left_totals[label] = 0
            self.right_terms += compute_term(self.use_entropy, self.known_totals[label])
        for i in range(self.category_count):
            self.is_left[i] = False

    def move_category(self, category: Index) -> None:
        """Move `category` to the other side."""
        sign: float = -1.0 if self.is_left[category] else 1.0
        self.is_left[category] = not self.is_left[category]
        entropy: cython.bint = self.use_entropy
        for cell in range(self.offsets[category], self.offsets[category + 1]):
            label: Index = self.tables.cell_labels[cell]
            change: float = sign * self.tables.cell_targets[cell]
            left: float = self.left_totals[label]
            right: float = self.known_totals[label] - left
            self.left_terms += compute_term(entropy, left + change) - compute_term(entropy, left)
            self.right_terms += compute_term(entropy, right - change) - compute_term(entropy, right)
            self.left_totals[label] += change
            self.left_weight += change

    def update_best_split(self, weight: float, proxy: float) -> bool:
        """Record the current partition, and return True, if it is valid and the best so far."""
        right: float = weight - self.left_weight
        if min(self.left_weight, right) <= max(self.min_leaf - WEIGHT_TOLERANCE, 1e-12 * weight):
            return False
        decrease: float = compute_proxy(self.use_entropy, self.left_terms, self.left_weight)
        decrease = decrease + compute_proxy(self.use_entropy, self.right_terms, right) - proxy
        if self.candidate_count > 0 and (
            decrease <= self.best_decrease * (1 + self.relative_tolerance) + 1e-13 * weight
        ):
            return False
        self.candidate_count = 1
        self.best_decrease, self.best_left_weight = max(decrease, 0.0), self.left_weight
        return True
