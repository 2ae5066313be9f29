"""CART's cost-complexity pruning, and the choice of `cp` by cross-validation.

`alpha` is the penalty per split in units of risk, and `cp` is `alpha` divided by the root's risk.
With a given `cp`, the risk of a classification node is its misclassified weight, as in rpart.
Otherwise it is the Gini risk, the squared error of the probabilities, which also values a split
whose children differ in their rates but not in their majority class.
"""

from collections.abc import Callable, Mapping
from functools import partial
from math import sqrt

import numpy as np

from splitscore._kernels.arrays import Float64Array
from splitscore._kernels.cost_complexity import ComplexityCalculator, sum_loss_differences
from splitscore.diagnostics import Diagnostic, Option
from splitscore.stats.frontier import WeightedRows
from splitscore.trees.folds import ExcludedFolds, Fold
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.model import CpTableRow
from splitscore.trees.training_data import TrainingData
from splitscore.trees.traversal import traverse_tree
from splitscore.trees.tree_arrays import find_unique_values

MAX_STANDARD_ERRORS = 0.25
"""How far a smaller tree's loss may exceed the best, in standard errors of the difference."""


def prune_at_cp(tree: GrownTree, cp: float) -> None:
    nodes = tree.arrays.nodes
    previous_alpha, tree.alpha = tree.alpha, cp * nodes.risk[tree.root]
    if tree.alpha != previous_alpha:
        ComplexityCalculator(nodes).compute_complexities(tree.root, tree.alpha)
    nodes.child_count[(nodes.root == tree.root) & (nodes.complexity <= tree.alpha)] = 0


def choose_cp(
    data: TrainingData,
    excluded: ExcludedFolds,
    tree: GrownTree,
    fold_trees: Mapping[Fold, GrownTree],
    min_cp: float,
) -> tuple[float, Diagnostic]:
    """Return the largest cp whose loss is close to the best, and a note on the choice.

    `tree` was grown without `excluded`, and each of `fold_trees` also without its own fold.
    """
    nodes = tree.arrays.nodes
    alphas = nodes.complexity[(nodes.root == tree.root) & (nodes.child_count > 0)]
    has_splits_below_min_cp = ((alphas > 0) & (alphas <= tree.alpha)).any()
    breakpoints = find_unique_values(alphas[alphas > tree.alpha]) / (nodes.risk[tree.root] or 1)
    # Each tree size is validated at the geometric mean of the cp interval that produces it.
    lower, upper = np.append(min_cp, breakpoints), np.append(breakpoints, np.inf)
    candidate_cps = np.sqrt(lower * upper)

    scorers, sample_size = [], 0.0
    for fold, fold_tree in fold_trees.items():
        held_out = data.get_sample(excluded, within=fold)
        scorers.append(_create_scorer(data, fold_tree, held_out, candidate_cps))
        sample_size += held_out.weights.sum()
    best = int(np.sum([score(0)[0] for score in scorers], axis=0).argmin())
    excesses, squares = np.sum([score(best) for score in scorers], axis=0) / sample_size
    if data.dataset.groups:  # A group counts as one independent observation.
        sample_size *= min(1, data.fold_assigner.unit_count / data.total_weight)
    standard_errors = np.sqrt((squares - excesses**2).clip(0) / sample_size)
    chosen = np.flatnonzero(excesses <= MAX_STANDARD_ERRORS * standard_errors)[-1]

    risk = "Gini risk" if data.target.class_count else "variance"
    if chosen == 0 and len(breakpoints) and has_splits_below_min_cp:
        hint = t"A larger tree may predict better; see {Option('max_leaves')}."
        message = t"Pruned by {risk} at complexity {min_cp:g}, the minimum tried. {hint}"
        return min_cp, Diagnostic("min-cp", message)
    cp = _round_within_interval(lower[chosen], upper[chosen])
    method = f"{fold.fold_count}-fold cross-validation" if len(fold_trees) > 1 else "held-out rows"
    return cp, Diagnostic(
        "chosen-cp", t"Pruned by {risk} at complexity {cp:g}, chosen by {method}."
    )


def build_cp_table(tree: GrownTree) -> list[CpTableRow]:
    """List the sizes to which a larger cp would prune `tree`, with their training errors."""
    nodes, internal = tree.arrays.nodes, tree.find_internal_nodes()
    root_risk = nodes.risk[tree.root] or 1
    if not len(internal):
        return [CpTableRow(max(float(nodes.complexity[tree.root] / root_risk), 0), 0, 1.0)]
    internal = internal[np.argsort(-nodes.complexity[internal], kind="stable")]
    left = nodes.first_child[internal]
    risk_decreases = nodes.risk[internal] - nodes.risk[left] - nodes.risk[left + 1]
    relative_errors = (1 - np.append(0, risk_decreases.cumsum()) / root_risk).clip(0)
    alphas = np.append(nodes.complexity[internal], tree.alpha or 0)
    split_counts = np.flatnonzero(np.diff(alphas, prepend=np.inf))
    fields = (alphas[split_counts] / root_risk).clip(0), split_counts, relative_errors[split_counts]
    return list(map(CpTableRow, *(field.tolist() for field in fields), strict=True))


def _create_scorer(
    data: TrainingData, tree: GrownTree, held_out: WeightedRows, cps: Float64Array
) -> Callable[[int], Float64Array]:
    """Return `sum_loss_differences` as a function of the index of the reference cp."""
    arrays, nodes = tree.arrays, tree.arrays.nodes
    end_nodes = traverse_tree(data.matrix, arrays, tree.root, held_out.row_indices).node_indices
    node_ids = np.flatnonzero(nodes.root[: nodes.count] == tree.root)
    values = np.empty((nodes.count, data.target.class_count or 1))
    values[node_ids] = arrays.compute_node_values(node_ids)
    squared_norms = np.empty(nodes.count)
    squared_norms[node_ids] = (values[node_ids] ** 2).sum(axis=1)
    targets = data.target.values[held_out.row_indices].astype(float)
    rows = end_nodes, targets, held_out.weights
    alphas = cps * (nodes.risk[tree.root] or 1)
    is_regression = not data.target.class_count
    return partial(sum_loss_differences, nodes, values, squared_norms, *rows, alphas, is_regression)


def _round_within_interval(lower: float, upper: float) -> float:
    """Return a number with few digits in [`lower`, `upper`)."""
    midpoint = sqrt(lower * min(upper, max(1.0, 4 * lower)))
    rounded = (float(f"{midpoint:.{digit_count}g}") for digit_count in range(1, 18))
    return next((number for number in rounded if lower < number < upper), float(lower))
