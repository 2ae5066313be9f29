"""Shrink each node's class probabilities towards its parent's, unless the evidence is strong."""

import numpy as np
from numpy.typing import ArrayLike

from splitscore.trees.tree_arrays import TreeArrays

HALF_SHRINKAGE_CHI_SQUARED = 8.0
"""About the statistic of the best of many unrelated splits. It keeps half of its difference."""


def shrink_probabilities(arrays: TreeArrays, roots: ArrayLike) -> None:
    nodes, levels = arrays.nodes, arrays.iter_levels(roots)
    probabilities = arrays.compute_node_values(np.arange(len(nodes.weight)))
    next(levels)
    for level in levels:
        priors = probabilities[nodes.parent[level]]
        differences = probabilities[level] - priors
        variances = (1 - (priors**2).sum(axis=1)).clip(1e-12)
        chi_squared = nodes.weight[level] * (differences**2).sum(axis=1) / variances
        factors = chi_squared / (chi_squared + HALF_SHRINKAGE_CHI_SQUARED)
        probabilities[level] = priors + factors[:, None] * differences
    nodes.probabilities = probabilities
