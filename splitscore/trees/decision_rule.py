"""Turn class probabilities into a predicted class, under the misclassification costs."""

from collections.abc import Sequence
from math import inf

import numpy as np

from splitscore._kernels.argmax import argmax_with_tolerance
from splitscore._kernels.arrays import Float64Array, Float64Matrix
from splitscore.data.column_names import find_class, find_matching_names
from splitscore.diagnostics import Option
from splitscore.errors import UsageError
from splitscore.options import TreeOptions

MIN_COST, MAX_COST = 1e-6, 1e9


def choose_classes(
    probabilities: Float64Matrix, class_costs: Sequence[float], tie_tolerance: float
) -> Float64Array:
    """Return the index of the class that minimizes the expected cost, for each row."""
    scores = probabilities * class_costs if class_costs else probabilities
    return np.asarray(argmax_with_tolerance(scores, tie_tolerance, 0.0).clip(0), float)


def compute_class_costs(
    classes: Sequence[str], class_totals: Float64Array, options: TreeOptions
) -> list[float]:
    """Return the cost of missing a row of each class, or nothing if no option sets them."""
    if not (options.balance or options.cost):
        return []
    costs = class_totals.mean() / class_totals if options.balance else np.ones(len(classes))
    for entry in options.cost:
        # An entry is one pair, whose class may contain commas, or several pairs.
        is_one_pair = find_matching_names(classes, entry.rpartition("=")[0])
        for pair in [entry] if is_one_pair else entry.split(","):
            label, _, text = pair.rpartition("=")
            try:
                cost = float(text) if label else inf
            except ValueError:
                cost = inf
            if not MIN_COST <= cost <= MAX_COST:
                raise UsageError(
                    "invalid-option-value",
                    t"{Option('cost')} takes CLASS=X, with X from {MIN_COST:g} to {MAX_COST:g}, "
                    t"not {pair!r}.",
                )
            costs[classes.index(find_class(classes, label.strip(), Option("cost")))] *= cost
    return list(costs.tolist())
