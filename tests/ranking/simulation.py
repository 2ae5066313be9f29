"""Generators and assertions for simulations of p-values. A column is (values, is_continuous)."""

import numpy as np

from splitscore.data.column import Column, get_code_dtype
from splitscore.data.dataset import Dataset
from splitscore.options import RankOptions
from splitscore.ranking.rank import rank_dataset

NOISE = {
    "binary": lambda rng, n: (rng.integers(0, 2, n), False),
    "high cardinality": lambda rng, n: (rng.integers(0, n * 3 // 8, n), False),
    "discrete": lambda rng, n: (rng.integers(0, 6, n), True),
    "continuous": lambda rng, n: (rng.random(n), True),
    "ties and NaN": lambda rng, n: (
        np.where(rng.random(n) < 0.3, np.nan, rng.normal(size=n).round(1)),
        True,
    ),
}
TARGETS = {
    "balanced": lambda rng, n: (np.arange(n) % 2, False),
    "rare": lambda rng, n: (np.arange(n) % 20 // 19, False),
    "multiclass": lambda rng, n: (np.arange(n) % 12, False),
    "normal": lambda rng, n: (rng.normal(size=n), True),
    "skewed": lambda rng, n: (rng.lognormal(size=n), True),
}


def encode_array(name, values, is_continuous):
    """A faster `tables.make_column`, for an array of numbers with optional NaNs."""
    unique, codes = np.unique(values, return_inverse=True)
    missing_count = int(np.isnan(values).sum())
    unique = unique[~np.isnan(unique)].astype(float)
    codes = codes.astype(get_code_dtype(len(unique)))
    if is_continuous:
        return Column(name, "numeric", codes, missing_count, values=unique)
    return Column(name, "categorical", codes, missing_count, categories=[str(v) for v in unique])


def rank_arrays(target, columns, given=(), **dataset_fields):
    features = [encode_array(f"x{i}", *column) for i, column in enumerate(columns)]
    table = Dataset("table", encode_array("y", *target), features, **dataset_fields)
    return rank_dataset(table, RankOptions(given=given)).columns


def assert_calibrated(columns):
    """The upper bounds allow about three standard errors for 400 columns."""
    gain, adjusted, p = np.array([(c.gain, c.adjusted_gain, c.p_value) for c in columns]).T
    assert 0.005 <= (p < 0.05).mean() <= 0.09
    # The shapes of a numeric column overlap, so the correction for their number is conservative.
    assert -0.75 * adjusted.std() < adjusted.mean() < 0.2 * adjusted.std() + 0.03 * gain.mean()
    assert sum(column.is_significant for column in columns) <= 1


def make_permutations(rng, column, count=400):
    return [(rng.permutation(column[0]), column[1]) for _ in range(count)]
