"""The `max_leaves` limit: exact pruning to a leaf budget, by dynamic programming."""

from collections.abc import Callable
from itertools import islice

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int32Array, Int64Array
from splitscore._kernels.max_plus import convolve_max_plus
from splitscore.diagnostics import Diagnostic, Option
from splitscore.trees.builder.split_strategy import RejectionMasks
from splitscore.trees.builder.tree_level import TreeLevel
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.tree_arrays import TreeArrays


def reject_oversized_splits(
    level: TreeLevel, nodes: Int32Array, max_leaves: int | None
) -> RejectionMasks:
    """Reject multiway splits whose branches, with those of the ancestors, exceed `max_leaves`."""
    if max_leaves is None:
        return {}
    arrays, node_ids = level.arrays, level.node_ids[nodes]
    branch_counts = np.where(level.matrix.is_continuous, 2, level.matrix.missing_codes)
    other_branches = arrays.nodes.growth_bound  # The branches that leave the path to each node.
    if level.depth:
        parents = arrays.nodes.parent[node_ids]
        sibling_counts = branch_counts[arrays.splits.column[arrays.nodes.split_index[parents]]] - 1
        other_branches[node_ids] = other_branches[parents] + sibling_counts
    is_oversized = branch_counts[:, None] > max_leaves - other_branches[node_ids]
    return {"it has more branches than --max-leaves allows": is_oversized}


def apply_max_leaves(tree: GrownTree, max_leaves: int, branch_counts: Int64Array) -> None:
    """Prune `tree` if it has more than `max_leaves` leaves, and record that in its notes."""
    leaf_count = tree.count_leaves(branch_counts)
    if leaf_count <= max_leaves:
        return
    tree.unpruned_leaf_count = tree.unpruned_leaf_count or leaf_count
    limit = Option("max_leaves", max_leaves)
    tree.notes.append(Diagnostic("pruned-to-max-leaves", t"Pruned to fit {limit}."))
    prune_to_max_leaves(
        tree.arrays, tree.root, max_leaves, lambda ids: tree.count_branches(ids, branch_counts)
    )


def prune_to_max_leaves(
    arrays: TreeArrays,
    root: int,
    max_leaves: int,
    count_branches: Callable[[Int64Array], Int32Array | Int64Array],
) -> None:
    """Keep the smallest of the subtrees with minimum squared error and at most `max_leaves` leaves.

    A split with `k` branches has a *cost* of `k - 1` additional leaves.
    """
    nodes = arrays.nodes
    candidates = np.concatenate(list(islice(arrays.iter_levels(root), max_leaves)))
    bottom_up = candidates[nodes.child_count[candidates] > 0][::-1]
    costs = dict(zip(bottom_up.tolist(), (count_branches(bottom_up) - 1).tolist(), strict=True))
    # `error_decreases[node][budget]` is the maximum decrease with `budget` additional leaves.
    error_decreases: dict[int, Float64Array] = {}
    # `allocations[node][child][budget]` is the part of the remaining budget that goes to `child`.
    allocations: dict[int, dict[int, Int32Array]] = {}
    for node, cost in costs.items():
        if cost >= max_leaves:
            continue
        start, stop = nodes.first_child[node], nodes.first_child[node] + nodes.child_count[node]
        errors = arrays.compute_squared_errors(np.array([node, *range(start, stop)]))
        decreases = errors[:1] - errors[1:].sum()
        allocations[node] = {}
        for child in range(start, stop):
            if child in error_decreases:
                decreases, allocations[node][child] = convolve_max_plus(
                    decreases, error_decreases.pop(child), max_leaves - cost
                )
        error_decreases[node] = np.append(np.zeros(cost), decreases)

    kept, pending = [], []
    if root in error_decreases:
        decreases = error_decreases[root]
        pending.append((root, int((decreases >= decreases.max() * (1 - 1e-9)).argmax())))
    while pending:
        node, budget = pending.pop()
        if budget >= costs[node]:
            kept.append(node)
            budget -= costs[node]
            for child, allocation in reversed(allocations[node].items()):
                pending.append((child, allocation[budget]))
                budget -= allocation[budget]
    child_counts = nodes.child_count[kept]
    nodes.child_count[arrays.find_reachable_nodes(root)] = 0
    nodes.child_count[kept] = child_counts
