"""Gradient boosting with early stopping, on binned features.

The loss is squared error for a regression target, logistic for one output and softmax for more.
Each tree is complete and stored as a heap: node 1 is the root and node `i` has the children `2i`
and `2i + 1`. A node that is not split sends every row to its first child.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.libc.math import exp
from cython.cimports.splitscore._kernels.arrays import (
    Float64Buffer,
    Float64MatrixBuffer,
    Index,
    Int32Buffer,
    UInt8Array,
)
from cython.cimports.splitscore._kernels.histogram_splitter import HistogramSplitter

from splitscore._kernels import constants

INFINITY = cython.declare(cython.double, np.inf)
MAX_BINS = cython.declare(Index, constants.MAX_BINS)
DEPTH = cython.declare(Index, constants.BOOSTING_DEPTH)
LEAF_COUNT = cython.declare(Index, 1 << DEPTH)
MAX_LOGIT_STEP = cython.declare(cython.double, 4.0)
LOSS_TOLERANCE = cython.declare(cython.double, 1e-4)
# The best split of m unrelated categories gains about 2m/pi times the dispersion.
CATEGORY_PENALTY = cython.declare(cython.double, 0.6)
# The second index of `node_sums`. `gains` uses the first two.
GRADIENT = cython.declare(Index, 0)
HELD_OUT_GRADIENT = cython.declare(Index, 1)
HESSIAN = cython.declare(Index, 2)


class GradientBooster(HistogramSplitter):
    def fit(
        self,
        targets: Any,
        weights: Any,
        is_held_out: Any,
        initial_score: Any,
        is_classification: bool,
        feature_subsets: cython.int[:, ::1],
        l2_rows: float,
        learning_rate: float,
        early_stopping_rounds: Index,
    ) -> Any:
        """Fit up to one tree per row of `feature_subsets`, with an L2 penalty of `l2_rows` rows.

        Stop after `early_stopping_rounds` trees that do not lower the held-out loss.
        Return each feature's first-order loss decrease on the training and the held-out rows.
        `held_out_losses[t]` is then the held-out squared error of the first `t` trees, and
        `dispersion` the variance of the gradients divided by the mean Hessian.
        """
        self.targets, self.weights, self.is_held_out = targets, weights, is_held_out
        self.is_classification, self.learning_rate = is_classification, learning_rate
        training_rows = np.flatnonzero(is_held_out == 0).astype(np.int32)
        self.rows, self.training_count = training_rows, len(training_rows)
        self.scores = np.tile(initial_score, (len(targets), 1))
        self.hessians, self.predictions = np.ones(targets.shape), np.empty(self.output_count)
        self.leaves = np.empty(len(targets), np.int32)
        self.node_sums = np.empty((2 * LEAF_COUNT, 3, self.output_count))
        max_tree_count: Index = feature_subsets.shape[0]
        self.split_features = np.zeros(max_tree_count * LEAF_COUNT, np.int32)
        self.branches = np.zeros(max_tree_count * LEAF_COUNT * MAX_BINS, np.uint8)
        self.leaf_values = np.zeros((max_tree_count * LEAF_COUNT, self.output_count))
        self.gains = gains = np.zeros((max_tree_count, 2, self.feature_count))
        history = np.full(max_tree_count, np.nan)
        losses: Float64Buffer = history
        min_loss: float = INFINITY
        min_decrease: float = 0.0
        with cython.nogil:
            for tree in range(max_tree_count):
                loss: float = self.compute_gradients()
                losses[tree] = loss
                if tree == 0:
                    min_decrease = LOSS_TOLERANCE * loss
                if loss < min_loss - min_decrease:
                    min_loss, self.tree_count = loss, tree
                if tree - self.tree_count >= early_stopping_rounds:
                    break
                self.l2_penalty = l2_rows * self.mean_hessian
                self.min_size = self.l2_penalty / 4
                self.category_smoothing = self.l2_penalty / 2
                self.category_penalty = CATEGORY_PENALTY * self.dispersion
                self.features = feature_subsets[tree]
                self.build_histogram(0, 0, self.training_count)
                self.grow_node(tree, 1, 0, 0, 0, self.training_count)
                self.find_leaves(tree, self.bins, self.leaves)
                self.fit_leaf_values(tree)
                self.add_leaf_values(tree, self.leaves, self.scores)
        self.held_out_losses = history[~np.isnan(history)]
        return gains[: self.tree_count].sum(axis=0)

    def add_scores(self, bins: Any, scores: Float64MatrixBuffer) -> None:
        """Add the output of the fitted trees to the raw `scores` of the rows of `bins`."""
        flat_bins: UInt8Array = bins.ravel()
        leaves: Int32Buffer = np.empty(len(bins), np.int32)
        with cython.nogil:
            for tree in range(self.tree_count):
                self.find_leaves(tree, flat_bins, leaves)
                self.add_leaf_values(tree, leaves, scores)

    def compute_gradients(self) -> float:
        """Set `statistics` to the Hessians and negative gradients; return the held-out error."""
        loss: float = 0.0
        gradient_squares: float = 0.0
        hessian_sum: float = 0.0
        for row in range(self.targets.shape[0]):
            normalizer: float = self.output_count == 1
            if self.is_classification:
                for k in range(self.output_count):
                    self.predictions[k] = exp(self.scores[row, k])
                    normalizer += self.predictions[k]
            weight: float = self.weights[row]
            error: float = 0.0
            hessian: float = 0.0
            for k in range(self.output_count):
                prediction: float = self.scores[row, k]
                if self.is_classification:
                    prediction = self.predictions[k] / normalizer
                    self.hessians[row, k] = prediction * (1 - prediction)
                residual: float = self.targets[row, k] - prediction
                self.statistics[row * self.statistic_count + 1 + k] = weight * residual
                error += weight * residual * residual
                hessian += weight * self.hessians[row, k]
            self.statistics[row * self.statistic_count] = hessian
            loss += self.is_held_out[row] * error
            gradient_squares += (1 - self.is_held_out[row]) * weight * error
            hessian_sum += (1 - self.is_held_out[row]) * hessian
        self.mean_hessian = hessian_sum / self.training_count
        self.dispersion = gradient_squares / hessian_sum
        return loss

    def grow_node(
        self, tree: Index, node: Index, depth: Index, histogram: Index, start: Index, stop: Index
    ) -> None:
        self.sum_histogram(histogram)
        best_gain: float = 1e-9 * self.dispersion
        feature: Index = -1
        for j in range(self.features.shape[0]):
            gain: float = self.find_best_split(histogram, self.features[j])
            if gain > best_gain:
                best_gain, feature = gain, self.features[j]
        if feature < 0:
            return
        split: Index = tree * LEAF_COUNT + node
        self.split_features[split] = feature
        self.write_branches(histogram, feature, self.branches, split)
        if 2 * depth + 3 < self.histograms.shape[0]:  # The children are above `max_depth`.
            boundary: Index = self.split_node(
                histogram, depth, start, stop, feature, self.branches, split
            )
            self.grow_node(tree, 2 * node, depth + 1, 2 * depth + 1, start, boundary)
            self.grow_node(tree, 2 * node + 1, depth + 1, 2 * depth + 2, boundary, stop)

    def find_leaves(self, tree: Index, bins: UInt8Array, leaves: Int32Buffer) -> None:
        first_split: Index = tree * LEAF_COUNT
        for row in range(leaves.shape[0]):
            leaves[row] = 1
        # One pass per depth keeps the loads of consecutive rows independent.
        for _ in range(DEPTH):
            for row in range(leaves.shape[0]):
                split: Index = first_split + leaves[row]
                index: Index = bins[row * self.feature_count + self.split_features[split]]
                leaves[row] += leaves[row] + self.branches[split * MAX_BINS + index]

    def fit_leaf_values(self, tree: Index) -> None:
        """Take a Newton step in each leaf, and attribute the loss decrease to the features."""
        self.node_sums[:, :, :] = 0.0
        for row in range(self.leaves.shape[0]):
            node: Index = self.leaves[row]
            is_held_out: Index = self.is_held_out[row]
            weight: float = (1 - is_held_out) * self.weights[row]
            for k in range(self.output_count):
                gradient: float = self.statistics[row * self.statistic_count + 1 + k]
                self.node_sums[node, GRADIENT + is_held_out, k] += gradient
                self.node_sums[node, HESSIAN, k] += weight * self.hessians[row, k]
        for node in range(2 * LEAF_COUNT - 1, 1, -1):
            for kind in range(3):
                for k in range(self.output_count):
                    self.node_sums[node // 2, kind, k] += self.node_sums[node, kind, k]
        l2_penalty: float = self.l2_penalty / self.output_count
        for node in range(2, 2 * LEAF_COUNT):
            parent: Index = node // 2
            feature: Index = self.split_features[tree * LEAF_COUNT + parent]
            for k in range(self.output_count):
                step: float = self.node_sums[node, GRADIENT, k]
                step /= self.node_sums[node, HESSIAN, k] + l2_penalty
                parent_step: float = self.node_sums[parent, GRADIENT, k]
                parent_step /= self.node_sums[parent, HESSIAN, k] + l2_penalty
                change: float = self.learning_rate * (step - parent_step)
                for kind in range(HELD_OUT_GRADIENT + 1):
                    self.gains[tree, kind, feature] += change * self.node_sums[node, kind, k]
                if self.is_classification:
                    step = max(-MAX_LOGIT_STEP, min(step, MAX_LOGIT_STEP))
                if node >= LEAF_COUNT:
                    self.leaf_values[(tree - 1) * LEAF_COUNT + node, k] = self.learning_rate * step

    def add_leaf_values(
        self, tree: Index, leaves: Int32Buffer, scores: Float64MatrixBuffer
    ) -> None:
        for k in range(self.output_count):
            for row in range(leaves.shape[0]):
                scores[row, k] += self.leaf_values[(tree - 1) * LEAF_COUNT + leaves[row], k]
