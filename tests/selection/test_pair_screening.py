"""The blocked matrix products agree with a loop over every pair."""

from itertools import combinations

import numpy as np
import pytest

from splitscore.selection.pair_screening import find_interacting_pairs, find_median_codes


@pytest.mark.parametrize("seed", range(3))
def test_strongest_pair_matches_reference(seed):
    rng = np.random.default_rng(seed)
    indicators, weights = rng.random((270, 300)) < 0.5, rng.uniform(0.5, 2, 300)
    target = (indicators[seed * 128] ^ indicators[269]) + rng.normal(0, 0.5, 300)
    values = [(row - row.mean()) / row.std() for row in indicators]
    residuals = weights * (target - np.average(target, weights=weights))
    expected = max(
        combinations(range(270), 2),
        key=lambda pair: abs(values[pair[0]] * values[pair[1]] @ residuals),
    )
    assert find_interacting_pairs(indicators, target[:, None], weights)[0] == expected


def test_median_threshold_splits_skewed_columns():
    codes = np.array([[0, 0, 0, 0, 1], [0, 1, 1, 1, 1], [4, 3, 2, 1, 0]])
    assert find_median_codes(codes).tolist() == [1, 1, 2]
