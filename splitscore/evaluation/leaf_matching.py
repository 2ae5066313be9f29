"""Find the leaves of the final tree in a tree that was fitted without the held-out rows.

The final tree was fitted on those rows too, so its own leaves have optimistic rates on them. A
node of the other tree that selects nearly the same rows has an unbiased rate.
"""

import numpy as np

from splitscore._kernels.arrays import Int32Array
from splitscore.evaluation.validation_fold import ValidationFold
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.traversal import traverse_tree

MIN_JACCARD_INDEX = 0.8
MAX_NODE_PAIR_COUNT = 1_000_000
"""Larger trees are not matched, as no report lists all their leaves."""


def match_leaves(tree: GrownTree, fold: ValidationFold, fold_node_ids: Int32Array) -> Int32Array:
    """Return for each held-out row the model index of the leaf that its node matches, or -1.

    `fold_node_ids` has the node of `fold.tree` at which each held-out row ends.
    """
    nodes, fold_nodes = (t.arrays.find_reachable_nodes(t.root) for t in (tree, fold.tree))
    shape = len(fold_nodes), len(nodes)
    if shape[0] * shape[1] > MAX_NODE_PAIR_COUNT:
        return np.full_like(fold_node_ids, -1)
    row_indices, weights = fold.held_out
    node_ids = traverse_tree(fold.matrix, tree.arrays, tree.root, row_indices).node_indices
    indices, fold_indices = np.zeros(nodes.max() + 1, int), np.zeros(fold_nodes.max() + 1, int)
    indices[nodes], fold_indices[fold_nodes] = np.arange(len(nodes)), np.arange(len(fold_nodes))
    cells = fold_indices[fold_node_ids] * len(nodes) + indices[node_ids]
    shared = np.bincount(cells, weights, shape[0] * shape[1]).reshape(shape)

    # In breadth-first order, the children of each node follow those of the node before it.
    child_counts = fold.tree.arrays.nodes.child_count[fold_nodes]
    parents = [0, *np.arange(len(fold_nodes)).repeat(child_counts).tolist()]
    for index in range(len(parents) - 1, 0, -1):
        shared[parents[index]] += shared[index]
    union = shared.sum(axis=1, keepdims=True) + shared[0] - shared
    jaccard = shared / np.where(union > 0, union, 1)
    is_leaf = tree.arrays.nodes.child_count[nodes] == 0
    leaves = np.flatnonzero(is_leaf & (jaccard.max(axis=0) >= MIN_JACCARD_INDEX))
    matches = np.full(len(fold_nodes), -1, np.int32)
    matches[jaccard.argmax(axis=0)[leaves]] = leaves
    for index, parent in enumerate(parents):
        if matches[index] < 0:
            matches[index] = matches[parent]
    return np.asarray(matches[fold_indices[fold_node_ids]], np.int32)
