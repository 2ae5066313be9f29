"""C4.5's pruning: collapse splits that reduce no training error, then prune by estimated error."""

from collections.abc import Sequence
lazy from statistics import NormalDist

import numpy as np

from splitscore._kernels.error_pruning import ErrorBasedPruner
from splitscore.stats.frontier import WeightedRows
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.training_data import TrainingData
from splitscore.trees.tree_arrays import TreeArrays

DEFAULT_CONFIDENCE = 0.25
_DEFAULT_Z_SCORE = 0.6744897501960817
"""The normal quantile at `1 - DEFAULT_CONFIDENCE`, precomputed to avoid importing `statistics`."""


def collapse_subtrees(arrays: TreeArrays, root_count: int) -> None:
    """Replace by a leaf each subtree that has no fewer training errors than the leaf."""
    nodes = arrays.nodes
    subtree_errors = np.where(nodes.child_count, 0, nodes.risk)
    for node_ids in reversed(list(arrays.iter_levels(np.arange(root_count)))[1:]):
        np.add.at(subtree_errors, nodes.parent[node_ids], subtree_errors[node_ids])
    nodes.child_count[subtree_errors >= nodes.risk - 0.001] = 0


def prune_by_estimated_error(
    data: TrainingData,
    trees: Sequence[GrownTree],
    samples: Sequence[WeightedRows],
    confidence: float,
) -> None:
    """Prune `trees`, which share one `TreeArrays`, with subtree raising on their `samples`."""
    confidence = float(np.float32(confidence))  # Weka stores it in single precision.
    is_default = confidence == DEFAULT_CONFIDENCE
    z_score = _DEFAULT_Z_SCORE if is_default else -NormalDist().inv_cdf(confidence)
    pruner = ErrorBasedPruner(data.matrix, trees[0].arrays, data.target, confidence, z_score)
    for tree, sample in zip(trees, samples, strict=True):
        tree.unpruned_leaf_count = tree.count_leaves(data.branch_counts)
        pruner.prune_tree(tree.root, sample)
