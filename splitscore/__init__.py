"""Rank the columns of a table, and fit exact ID3, C4.5 and CART trees.

The imports are lazy, so that the command line pays for none of them.
"""

lazy from importlib.util import find_spec

lazy from splitscore._version import __version__ as __version__
lazy from splitscore.api.compare import compare
lazy from splitscore.api.evaluate import evaluate
lazy from splitscore.api.fitted_tree import Tree, load
lazy from splitscore.api.rank import rank
lazy from splitscore.api.report import report
lazy from splitscore.api.select import select
lazy from splitscore.api.tree import tree
lazy from splitscore.errors import DataError, ReadingNote, SplitscoreError, UsageError
lazy from splitscore.estimators.selection import ColumnSelector as ColumnSelector
lazy from splitscore.estimators.selection import score_columns as score_columns
lazy from splitscore.estimators.trees import TreeClassifier as TreeClassifier
lazy from splitscore.estimators.trees import TreeRegressor as TreeRegressor

# Excludes the estimators, so that `import *` works without scikit-learn.
__all__ = [
    "DataError",
    "ReadingNote",
    "SplitscoreError",
    "Tree",
    "UsageError",
    "compare",
    "evaluate",
    "load",
    "rank",
    "report",
    "select",
    "tree",
]


def __dir__() -> list[str]:
    """List only the names that can be imported, because `help` resolves each of them."""
    estimators = ["ColumnSelector", "TreeClassifier", "TreeRegressor", "score_columns"]
    return ["__version__", *__all__, *(estimators if find_spec("sklearn") else ())]
