"""The impurity of class distributions. `_kernels/split_scanner.py` computes impurity decreases."""

import numpy as np
from numpy.typing import ArrayLike

from splitscore._kernels.arrays import Float64Array


def compute_entropy(class_weights: ArrayLike) -> Float64Array:
    """Return the entropy in bits along the last axis, which is 0 where all weights are 0."""
    probabilities = _normalize_weights(class_weights)
    return np.asarray(0 - (probabilities * np.log2(probabilities.clip(1e-300))).sum(axis=-1))


def compute_gini(class_weights: ArrayLike) -> Float64Array:
    """Return the Gini impurity along the last axis. Each total weight must be positive."""
    return np.asarray(1 - np.square(_normalize_weights(class_weights)).sum(axis=-1))


def _normalize_weights(class_weights: ArrayLike) -> Float64Array:
    weights = np.asarray(class_weights, np.float64)
    return np.asarray(weights / weights.sum(axis=-1, keepdims=True).clip(1e-300))
