"""The histogram kernels, against exhaustive search on the rows."""

from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from splitscore._kernels.boosting import GradientBooster
from splitscore._kernels.lookahead import LookaheadSearch, compute_gain_curves

BIN_COUNT = 5  # The last bin is the missing value.


def iter_splits(column, is_categorical):
    """Yield a mask of the left rows for every binary split of `column`."""
    if is_categorical:
        subsets = (s for size in range(1, BIN_COUNT) for s in combinations(range(BIN_COUNT), size))
        masks = (np.isin(column, subset) for subset in subsets)
    else:
        masks = (
            (column <= threshold) | (is_missing_left & (column == BIN_COUNT - 1))
            for threshold in range(BIN_COUNT - 1)
            for is_missing_left in (False, True)
        )
    return (mask for mask in masks if 0 < mask.sum() < len(mask))


def compute_gain(targets, weights, mask, l2_penalty=0.0):
    def score_rows(rows):
        return ((weights[rows] @ targets[rows]) ** 2).sum() / (weights[rows].sum() + l2_penalty)

    return score_rows(mask) + score_rows(~mask) - score_rows(np.ones_like(mask))


def compute_reference_curve(bins, is_categorical, targets, weights, depth):
    """Return the best gain by leaf count, over the best split of every feature in every node."""
    curve = {1: 0.0}
    best_splits = []
    for column, flag in zip(bins.T, is_categorical, strict=True):
        gains = [(compute_gain(targets, weights, mask), mask) for mask in iter_splits(column, flag)]
        if gains and depth:
            best_splits.append(max(gains, key=lambda pair: pair[0]))
    max_gain = max((gain for gain, _ in best_splits), default=0)
    for gain, mask in best_splits:
        if gain > 0.3 * max_gain:
            left, right = (
                compute_reference_curve(bins[m], is_categorical, targets[m], weights[m], depth - 1)
                for m in (mask, ~mask)
            )
            for i in left:
                for j in right:
                    curve[i + j] = max(curve.get(i + j, 0), gain + left[i] + right[j])
    return curve


def draw_rows(seed, row_count, output_count):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, BIN_COUNT, (row_count, 3), np.uint8)
    # Sorting the categories by their mean is exact for one output only.
    is_categorical = np.array([False, False, output_count == 1])
    targets = rng.normal(size=(row_count, output_count)) + bins[:, :1] % 2
    return bins, is_categorical, targets, rng.uniform(0.5, 2, row_count)


@given(st.integers(0, 10**6), st.integers(8, 60), st.integers(1, 3))
def test_lookahead_matches_exhaustive_search(seed, row_count, output_count):
    bins, is_categorical, targets, weights = draw_rows(seed, row_count, output_count)
    statistics = np.column_stack([weights, targets * weights[:, None], np.ones(row_count)])
    search = LookaheadSearch(bins, [BIN_COUNT] * 3, is_categorical, statistics, output_count, 2)
    parents, _, gains, _, leaf_counts = search.find_candidate_splits(
        np.full(2, 3, np.int32), 4, 100, 0.0, 0.0, 0.5, 0.0
    )
    actual = compute_gain_curves(parents, gains, np.append(0, leaf_counts.cumsum()))
    expected = compute_reference_curve(bins, is_categorical, targets, weights, 2)
    assert actual[: leaf_counts[0]] == pytest.approx([expected[k] for k in sorted(expected)])


def fit_reference_tree(bins, residuals, hessians, is_training, l2_penalty, depth):
    """Return each row's Newton step from a greedy tree on continuous features."""
    weights, candidates = hessians[is_training], []
    steps = residuals[is_training, None] / weights[:, None]
    for column in bins.T if depth else ():
        for threshold in range(BIN_COUNT - 2):
            mask = (column <= threshold)[is_training]
            if min(weights[mask].sum(), weights[~mask].sum()) >= l2_penalty / 4:
                candidates.append(
                    (compute_gain(steps, weights, mask, l2_penalty), column <= threshold)
                )
    gain, mask = max(candidates, key=lambda pair: pair[0], default=(0, None))
    result = np.full(len(bins), residuals[is_training].sum() / (weights.sum() + l2_penalty))
    for rows in (mask, ~mask) if gain > 1e-9 else ():
        arrays = bins[rows], residuals[rows], hessians[rows], is_training[rows]
        result[rows] = fit_reference_tree(*arrays, l2_penalty, depth - 1)
    return result


@pytest.mark.parametrize("is_classification", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_boosting_matches_reference_on_training_rows(seed, is_classification):
    rng = np.random.default_rng(seed)
    bins = rng.integers(0, BIN_COUNT - 1, (300, 2), np.uint8)
    targets = bins[:, 0] * (bins[:, 1] > 1) + rng.normal(size=300) / 2
    targets = (targets > 1).astype(float) if is_classification else targets
    weights, is_training = rng.uniform(0.5, 2, 300), np.arange(300) % 3 > 0
    booster = GradientBooster(bins, [BIN_COUNT] * 2, np.zeros(2, bool), np.empty((300, 2)), 1, 4)
    feature_subsets = np.tile(np.arange(2, dtype=np.int32), (4, 1))
    inputs = targets[:, None].copy(), weights, (~is_training).view(np.uint8), np.zeros(1)
    booster.fit(*inputs, is_classification, feature_subsets, 10.0, 0.15, 12)
    booster.add_scores(bins, actual := np.zeros((300, 1)))

    expected = np.zeros(300)
    for _ in range(3):  # The fourth tree has no held-out loss, so it is discarded.
        predictions = 1 / (1 + np.exp(-expected)) if is_classification else expected
        hessians = weights * (predictions * (1 - predictions) if is_classification else 1)
        residuals, l2_penalty = weights * (targets - predictions), 10 * hessians[is_training].mean()
        steps = fit_reference_tree(bins, residuals, hessians, is_training, l2_penalty, 4)
        expected = expected + 0.15 * steps
    assert actual[is_training, 0] == pytest.approx(expected[is_training])
