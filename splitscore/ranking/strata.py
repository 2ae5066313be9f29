"""Partition the rows into strata, and score columns within each stratum."""

from collections.abc import Callable, Sequence
from copy import copy
from functools import cached_property, reduce
from math import log

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore._kernels.contingency import ContingencyTables
from splitscore.data.column import CodeArray, Column
from splitscore.data.dataset import Dataset
from splitscore.features.binning import bin_column, cross_features, find_tapered_edges
from splitscore.stats import split_search
from splitscore.stats.code_matrix import build_code_matrix
from splitscore.stats.frontier import Frontier, TargetArray, WeightedRows
from splitscore.stats.split_search import TIE_TOLERANCE, SplitConfig, SplitScores, scan_tables


def count_observations(dataset: Dataset) -> float:
    """Return the number of rows, with frequency weights expanded."""
    if dataset.weights is None or dataset.has_relative_weights:
        return dataset.row_count
    return float(dataset.weights.sum())


class Strata:
    """A frontier with one node for each value in `codes`, in ascending order, or a single node."""

    def __init__(
        self, target: Column, weights: Float64Array | None, codes: CodeArray | None = None
    ) -> None:
        self.target, self.row_count = target, len(target.codes)
        rows = WeightedRows.from_row_count(self.row_count, weights)
        target_array = TargetArray.from_column(target)
        if codes is None:
            self.frontier = Frontier.from_row_sets(target_array, [rows])
        else:
            order, counts = codes.argsort(kind="stable").astype(np.int32), np.bincount(codes)
            offsets = np.append(0, counts[counts > 0].cumsum())
            self.frontier = Frontier(target_array, order, rows.weights[order], offsets)
        self.total_weight = float(self.frontier.node_weights.sum())
        self.tie_tolerance = TIE_TOLERANCE * (self.impurity if target.is_continuous else 1)
        self.gini_config = SplitConfig(absolute_tolerance=self.tie_tolerance, relative_tolerance=0)
        self.gain_config = self.gini_config._replace(use_entropy=not target.is_continuous)

    def __len__(self) -> int:
        return len(self.frontier)

    def replace_target(self, values: Float64Array) -> Strata:
        """Return a copy whose `map_tables` sums `values`, centered within each stratum."""
        result, old = copy(self), self.frontier
        target = TargetArray(np.ascontiguousarray(values))
        result.frontier = Frontier(target, old.row_indices, old.weights, old.node_offsets)
        return result

    def map_tables[T](
        self, columns: Sequence[Column], function: Callable[[ContingencyTables], T]
    ) -> list[T]:
        """Count each column in each stratum, and apply `function` to each batch of tables."""
        indices = (np.arange(count, dtype=np.int32) for count in (len(self), len(columns)))
        pairs = split_search.make_node_column_pairs(*indices)
        matrix = build_code_matrix(columns, self.row_count)
        return split_search.map_contingency_tables(matrix, self.frontier, *pairs, function)

    def score_column(self, column: Column, config: SplitConfig) -> SplitScores:
        batches = self.map_tables([column], lambda table: scan_tables(table, self.frontier, config))
        return SplitScores(*np.concatenate(batches, axis=1))

    def compute_gain(self, column: Column) -> float:
        scores = self.score_column(column, self.gain_config)
        return float(get_total_decrease(scores).sum()) / self.total_weight

    def compute_impurities(self, config: SplitConfig) -> Float64Array:
        """Return each stratum's variance, or the gain of a class target on itself."""
        if self.target.is_continuous:
            return self.impurities
        decreases = self.score_column(self.target, config).weighted_impurity_decrease
        impurities = decreases / self.frontier.node_weights
        return np.where(impurities > 1e-13, impurities, 0)

    @cached_property
    def impurities(self) -> Float64Array:
        """Each stratum's entropy or variance."""
        if self.target.is_continuous:
            return self.frontier.summary[:, 2] / self.frontier.node_weights
        return self.compute_impurities(self.gain_config)

    @cached_property
    def impurity(self) -> float:
        return self._average_over_strata(self.impurities)

    @cached_property
    def gini(self) -> float | None:
        if self.target.is_continuous:
            return None
        return self._average_over_strata(self.compute_impurities(self.gini_config))

    def _average_over_strata(self, values: Float64Array) -> float:
        return float((values * self.frontier.node_weights).sum() / self.total_weight)

    @property
    def stratum_by_entry(self) -> Int64Array:
        return np.arange(len(self)).repeat(self.frontier.entry_counts)

    @cached_property
    def stratum_by_row(self) -> Int64Array:
        indices = np.empty(self.row_count, np.int64)
        indices[self.frontier.row_indices] = self.stratum_by_entry
        return indices

    @property
    def chi_squared_scale(self) -> float:
        """The factor that converts a weighted impurity decrease to the test statistic."""
        return 1 / (self.impurity or 1) if self.target.is_continuous else 2 * log(2)


def get_total_decrease(scores: SplitScores) -> Float64Array:
    """Return the weighted impurity decrease when missing values have a branch of their own."""
    return scores.weighted_impurity_decrease + scores.missing_impurity_decrease


def find_supervised_edges(
    column: Column, target: Column, weights: Float64Array | None, depth: int
) -> Int64Array:
    """Split a continuous column at its best threshold, recursively to `depth`; return bin edges."""
    edges = [column.cardinality]
    for level in range(depth):
        codes = bin_column(column, np.array(edges)).codes if level else None
        strata = Strata(target, weights, codes)
        scores = strata.score_column(column, strata.gain_config)
        new_edges = scores.upper_code[scores.weighted_impurity_decrease > 0]
        edges = sorted([*edges, *new_edges.astype(int).tolist()])
    return np.array(edges)


def stratify_by_columns(dataset: Dataset, columns: Sequence[Column]) -> Strata:
    """Partition the rows by `columns`. More rows allow finer bins of a continuous column."""
    row_count = count_observations(dataset)
    dimensions = 1 + sum(column.is_continuous and column.cardinality > 2 for column in columns)

    def discretize_column(column: Column) -> Column:
        if not column.is_continuous or column.cardinality <= max(row_count ** (1 / dimensions), 2):
            return column
        # With fewer bins, a correlated column would gain from the variation within the bins.
        bin_count = round(row_count ** (0.9 / dimensions))
        tapered = find_tapered_edges(column, dataset.weights, bin_count, row_count)
        # Any correlated column would also detect a step in the target that lies inside a bin.
        supervised = find_supervised_edges(column, dataset.target, dataset.weights, depth=1)
        return bin_column(column, np.array(sorted({*tapered, *supervised})))

    joint = reduce(cross_features, map(discretize_column, columns))
    return Strata(dataset.target, dataset.weights, joint.codes)
