"""Reject tree options that the chosen algorithm or the dataset does not support."""

from splitscore.diagnostics import Option
from splitscore.errors import DataError, UsageError
from splitscore.options import TreeOptions
from splitscore.trees.algorithm_registry import ALGORITHMS
lazy from splitscore.data.dataset import Dataset


def validate_tree_options(options: TreeOptions) -> None:
    """Reject the options that belong to another algorithm. `TreeOptions` checks their ranges."""
    for algorithm in ALGORITHMS.values():
        for name in algorithm.exclusive_options:
            if algorithm.name != options.algo and getattr(options, name) is not None:
                raise UsageError(
                    "option-of-other-algorithm",
                    t"{Option(name)} belongs to {Option('algo', algorithm.name)}, "
                    t"not {options.algo}.",
                )


def validate_dataset(dataset: Dataset, options: TreeOptions) -> None:
    names = [name for name in ("balance", "cost", "positive") if getattr(options, name)]
    if dataset.task == "regression" and (names or not ALGORITHMS[options.algo].supports_regression):
        option = Option(names[0]) if names else Option("algo", options.algo)
        raise UsageError(
            "needs-classes",
            t"{option} needs classes, but {dataset.target.name!r} is a regression target. "
            t"Omit it, or add {Option('task', 'classification')}.",
        )
    if not dataset.candidate_features:
        raise DataError(
            "only-identifiers",
            t"{dataset.source}: every input column looks like an identifier, so there is nothing "
            t"to split on. {Option('keep_ids', True)} includes them.",
        )
