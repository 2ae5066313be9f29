"""Convert the two codes around a split point into a threshold that also routes unseen values."""

from collections.abc import Iterator, Sequence

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore.data.column import Column
from splitscore.trees.tree_arrays import SplitArrays, TreeArrays


def compute_midpoints(column: Column, low: Float64Array, high: Float64Array) -> Float64Array:
    """Return thresholds with `low < threshold <= high`, for the condition `value < threshold`."""
    midpoints = low / 2 + high / 2
    if column.column_type == "date":
        midpoints = np.ceil(midpoints)
    return np.where(midpoints > low, midpoints, high)


def set_midpoint_thresholds(arrays: TreeArrays, columns: Sequence[Column]) -> None:
    splits = arrays.splits
    for column, ids in _group_threshold_splits(splits, columns):
        low, high = column.values[splits.low_code[ids]], column.values[splits.high_code[ids]]
        splits.threshold[ids] = compute_midpoints(column, low, high)
        splits.threshold_code[ids] = column.values.searchsorted(splits.threshold[ids]) - 1


def set_observed_thresholds(arrays: TreeArrays, columns: Sequence[Column]) -> None:
    """Set C4.5's thresholds for `value <= threshold`: the largest value up to the midpoint."""
    splits = arrays.splits
    for column, ids in _group_threshold_splits(splits, columns):
        values, high_codes = column.values, splits.high_code[ids]
        midpoints = values[splits.low_code[ids]] / 2 + values[high_codes] / 2
        codes = np.minimum(values.searchsorted(midpoints, "right"), high_codes) - 1
        splits.threshold_code[ids], splits.threshold[ids] = codes, values[codes]


def _group_threshold_splits(
    splits: SplitArrays, columns: Sequence[Column]
) -> Iterator[tuple[Column, Int64Array]]:
    """Yield each column with the ids of its threshold splits."""
    ids = np.flatnonzero(splits.entry_count[: splits.count] == 0)
    ids = ids[splits.column[ids].argsort()]
    for group in np.split(ids, np.flatnonzero(np.diff(splits.column[ids])) + 1):
        if len(group):
            yield columns[splits.column.item(group[0])], group
