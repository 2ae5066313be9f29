from typing import get_args

from sklearn.utils.estimator_checks import parametrize_with_checks

from splitscore import ColumnSelector, TreeClassifier, TreeRegressor
from splitscore.options import AlgorithmName

TREE_ESTIMATORS = [
    *map(TreeClassifier, get_args(AlgorithmName)),
    *map(TreeRegressor, ["cart", "auto"]),
]


@parametrize_with_checks([*TREE_ESTIMATORS, ColumnSelector(k=2)])
def test_estimator_passes_sklearn_check(estimator, check):
    check(estimator)
