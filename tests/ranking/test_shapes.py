import numpy as np
import pytest

from splitscore.ranking.significance.independence_test import count_branches
from splitscore.ranking.significance.permutation_null import PermutationNull
from splitscore.ranking.significance.shapes import ShapeGrid
from splitscore.ranking.strata import Strata
from tests.ranking.simulation import encode_array, rank_arrays


@pytest.mark.parametrize("seed", range(12))
def test_quantile_bins_match_reference_implementation(seed):
    rng = np.random.default_rng(seed)
    x = np.where(rng.random(300) < 0.1, np.nan, rng.lognormal(size=300).round(seed % 4))
    y, weights = rng.integers(3, size=300), rng.integers(1, 5, 300).astype(float)
    grid, column = ShapeGrid(weights.sum(), 1, 1), encode_array("x", x, True)
    actual = count_branches(Strata(encode_array("y", y, False), weights), grid, [column])

    totals = np.bincount(column.codes, weights)[: column.cardinality]
    bins = (grid.quantiles * totals.sum()).searchsorted(totals.cumsum() - totals / 2)
    expected = np.zeros((len(grid.quantiles) + 2, 3))
    np.add.at(expected, (np.append(bins, -1)[column.codes], y), weights)
    assert actual.sums == pytest.approx(expected)
    assert actual.sizes == pytest.approx(expected.sum(axis=1))


def test_permuted_branch_sums_are_hypergeometric():
    null = PermutationNull(np.eye(2), np.array([3000.0, 7000]), np.zeros(2, int))
    branches = null.resample_branches(np.array([0, 2]), np.array([50.0, 9950]), 2000)
    assert branches.sums.sum(axis=1) == pytest.approx(branches.sizes)
    counts = branches.sums[::2, 0]
    assert (counts.mean(), counts.var()) == pytest.approx((15, 50 * 0.21), rel=0.1)


def test_u_shape_is_scored_by_bins_and_step_by_threshold():
    rng = np.random.default_rng(0)
    u, step = rng.uniform(-1, 1, (2, 3000))
    y = rng.random(3000) < 0.1 + 0.4 * (abs(u) > 0.5) + 0.3 * (step > 0.3)
    first, second = rank_arrays((y, False), [(u, True), (step, True)])
    assert (first.name, first.bin_count, second.bin_count) == ("x0", 4, None)
    assert first.gain < second.gain == second.shape_gain < first.adjusted_gain


@pytest.mark.parametrize("outlier", [900, -1e12])
def test_outlier_changes_textbook_gain_but_not_order(outlier):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(6, 300))
    y = np.append(outlier, x[5, 1:] + rng.normal(size=299))
    x[0, 0] = 9
    first, *others = rank_arrays((y, True), [(values, True) for values in x])
    assert (first.name, first.is_significant) == ("x5", True)
    assert not any(column.is_significant for column in others)
    assert max(column.gain for column in others) == pytest.approx(y.var(), rel=0.01)
