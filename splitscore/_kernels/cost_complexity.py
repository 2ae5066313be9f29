"""Cost-complexity pruning that matches rpart's results, and the validation loss at each alpha.

rpart prunes during depth-first growth, with a bound that depends on the subtrees already grown.
splitscore grows trees level by level under a looser bound, and then applies the exact rule here.
"""

from typing import Any

import cython
import numpy as np
from cython.cimports.splitscore._kernels.arrays import (
    Float64Array,
    Float64Buffer,
    Float64Matrix,
    Float64MatrixBuffer,
    Index,
    Int32Array,
)


class ComplexityCalculator:
    def __init__(self, nodes: Any) -> None:
        self.first_child, self.child_count = nodes.first_child, nodes.child_count
        self.risk, self.complexity = nodes.risk, nodes.complexity

    def compute_complexities(self, root: Index, alpha: float) -> None:
        """Set each node's `complexity`: the smallest penalty per split that prunes the node."""
        self.alpha = alpha
        self.evaluate_subtree(root, self.risk[root])
        self.clip_complexities(root, self.complexity[root])

    def evaluate_subtree(self, node: Index, bound: float) -> None:
        """Set the node's complexity, and the `subtree_` attributes after pruning at `alpha`."""
        risk: float = self.risk[node]
        self.complexity[node] = self.alpha
        if self.child_count[node] and min(risk, bound) > self.alpha:
            left: Index = self.first_child[node]
            right: Index = left + 1
            self.evaluate_subtree(left, min(risk, bound) - self.alpha)
            left_risk: float = self.subtree_risk
            left_splits: float = self.subtree_split_count
            estimate: float = max((risk - left_risk) / (left_splits + 1), risk - self.risk[left])
            self.evaluate_subtree(right, min(bound, estimate) - self.alpha)
            right_risk: float = self.subtree_risk
            right_splits: float = self.subtree_split_count

            # Collapse each child that is pruned before this node, lowest complexity first.
            gain: float = (risk - left_risk - right_risk) / (left_splits + right_splits + 1)
            child: Index = left if self.complexity[left] < self.complexity[right] else right
            for _ in range(2):
                if gain <= self.complexity[child]:
                    break
                if child == left:
                    left_risk, left_splits = self.risk[left], 0
                else:
                    right_risk, right_splits = self.risk[right], 0
                gain = (risk - left_risk - right_risk) / (left_splits + right_splits + 1)
                child = left + right - child
            self.complexity[node] = gain
            if gain > self.alpha:
                self.subtree_risk = left_risk + right_risk
                self.subtree_split_count = left_splits + right_splits + 1
                return
        self.subtree_risk, self.subtree_split_count = risk, 0

    def clip_complexities(self, node: Index, max_complexity: float) -> None:
        """Limit each complexity in the subtree to that of the node's parent."""
        self.complexity[node] = min(self.complexity[node], max_complexity)
        for i in range(self.child_count[node]):
            self.clip_complexities(self.first_child[node] + i, self.complexity[node])


def sum_loss_differences(
    nodes: Any,
    node_values: Float64Matrix,
    squared_norms: Float64Array,
    terminal_nodes: Int32Array,
    targets: Float64Array,
    weights: Float64Array,
    alphas: Float64Array,
    is_regression: cython.bint,
    reference: Index,
) -> Any:
    """Compare each row's squared error at the ascending `alphas` with that at `alphas[reference]`.

    Return the weighted sums of the differences (row 0) and of their squares (row 1).
    """
    result = np.zeros((2, alphas.shape[0]))
    sums: Float64MatrixBuffer = result
    losses: Float64Buffer = np.empty(alphas.shape[0])
    parent: Int32Array = nodes.parent
    complexity: Float64Array = nodes.complexity
    with cython.nogil:
        for row in range(terminal_nodes.shape[0]):
            node: Index = terminal_nodes[row]
            for i in range(alphas.shape[0]):
                while parent[node] != node and complexity[parent[node]] <= alphas[i]:
                    node = parent[node]
                if is_regression:
                    error: float = node_values[node, 0] - targets[row]
                    losses[i] = error * error
                else:
                    label: Index = cython.cast(cython.int, targets[row])
                    losses[i] = squared_norms[node] - 2 * node_values[node, label] + 1
            for i in range(alphas.shape[0]):
                difference: float = losses[i] - losses[reference]
                sums[0, i] += weights[row] * difference
                sums[1, i] += weights[row] * difference * difference
    return result
