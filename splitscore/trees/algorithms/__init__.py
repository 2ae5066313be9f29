"""One module per algorithm, each loaded only on request. `algorithm_registry` describes them."""

from collections.abc import Sequence
from importlib import import_module
from typing import Protocol, cast

from splitscore.options import AlgorithmName, TreeOptions
from splitscore.trees.builder.split_strategy import SplitStrategy
from splitscore.trees.folds import ExcludedFolds
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.training_data import TrainingData


class AlgorithmImplementation(Protocol):
    """The functions that the module of an algorithm defines."""

    def create_strategy(self, data: TrainingData, options: TreeOptions) -> SplitStrategy: ...

    def fit_trees(
        self, data: TrainingData, options: TreeOptions, training_sets: Sequence[ExcludedFolds]
    ) -> list[GrownTree]:
        """Return one grown and pruned tree for each of `training_sets`."""


def load_implementation(name: AlgorithmName) -> AlgorithmImplementation:
    return cast(AlgorithmImplementation, import_module(f"{__name__}.{name}"))
