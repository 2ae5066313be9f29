"""Find pairs of columns whose joint gain exceeds the sum of their individual gains."""

from collections.abc import Sequence
from itertools import combinations
from math import comb, isnan, isqrt, log
from typing import Any

import numpy as np

from splitscore.data.column import Column
from splitscore.data.dataset import Dataset
from splitscore.features import binning
from splitscore.ranking.feature_scores import score_features
from splitscore.ranking.result import FeaturePair, PairSearch
from splitscore.ranking.sampling_design import SamplingDesign
from splitscore.ranking.strata import count_observations
from splitscore.stats.distributions import compute_log_p_from_moments
from splitscore.stats.multiple_testing import apply_holm_correction

MAX_PAIRS, MAX_SCORED_ROWS = 20_000, 300_000_000
MAX_SCREENED_COLUMNS, MAX_SCREENING_PRODUCTS = 5000, 60_000_000_000
DEFAULT_TOP = 10

type IndexPairs = list[tuple[int, int]]


class CrossedColumns(Sequence[Column]):
    """The joint column of each pair, built on access because they would not all fit in memory."""

    def __init__(self, columns: Sequence[Column], pairs: IndexPairs) -> None:
        self.columns, self.pairs = columns, pairs

    def __len__(self) -> int:
        return len(self.pairs)

    def __getitem__(self, index: Any) -> Any:
        return binning.cross_features(*(self.columns[member] for member in self.pairs[index]))


def search_pairs(
    dataset: Dataset,
    design: SamplingDesign,
    columns: Sequence[Column],
    top: int | None,
) -> PairSearch:
    """Return the `top` strongest interactions among `columns`, which are sorted best first."""
    row_count, weights, strata = count_observations(dataset), dataset.weights, design.strata
    bin_count = 2 if row_count < 400 else 4
    max_categories = min(max(isqrt(int(row_count) // 5), 4), 30)
    pairs, hypothesis_count, method = _select_pairs(dataset, columns)
    if not pairs:
        return PairSearch([], 0, "There are fewer than two columns to pair.")
    binned = [
        binning.bin_column(
            c, binning.find_equal_weight_edges(c, weights, bin_count if c.cardinality > 8 else 8)
        )
        if c.is_continuous
        else binning.pool_rare_categories(c, weights, max_categories)
        for c in columns[:MAX_SCREENED_COLUMNS]
    ]
    single, joint = (
        np.array(
            [(c.shape_gain, c.adjusted_gain, c.log10_p, c.gain) for c in score_features(design, x)],
            float,
        )
        for x in (binned, CrossedColumns(binned, pairs))
    )
    members = np.array(pairs).T
    excess_gain, interaction = (joint[:, :2] - single[members, :2].sum(axis=0)).T

    # Under the null hypothesis the excess gain is chi-squared, with additional variance from the
    # random correlation of two informative columns.
    design_effects = np.array([*map(design.compute_observation_weight, binned)])
    effective_size = strata.total_weight / design_effects[members].min(axis=0)
    scale = strata.chi_squared_scale * effective_size
    mean = np.maximum((excess_gain - interaction) * scale, 1)
    extra_variance = 4 * (single[members, 1].clip(0) * scale).prod(axis=0) / effective_size
    log_p = compute_log_p_from_moments(mean, 2 * mean + extra_variance, excess_gain * scale)
    log10_p = [None if isnan(x) else x for x in np.maximum(log_p / log(10), joint[:, 2]).tolist()]

    is_significant = apply_holm_correction(log10_p, hypothesis_count)
    file_index = {column.name: index for index, column in enumerate(dataset.columns)}
    order = np.argsort(-(interaction / (strata.tie_tolerance or 1)).round(), kind="stable")
    results = []
    for i in order[: top or DEFAULT_TOP]:
        first, second = sorted((columns[m].name for m in pairs[i]), key=file_index.__getitem__)
        scores = joint[i, 3].item(), interaction[i].item(), log10_p[i], is_significant[i]
        results.append(FeaturePair((first, second), *scores))
    method += (
        f" Numeric columns are split into {bin_count} bins, "
        f"and categorical columns keep up to {max_categories} categories."
    )
    return PairSearch(results, hypothesis_count, method)


def _select_pairs(dataset: Dataset, columns: Sequence[Column]) -> tuple[IndexPairs, int, str]:
    """Return the pairs to score, the number of candidate pairs, and a description of the method."""
    max_pairs = min(max(MAX_SCORED_ROWS // dataset.row_count, 200), MAX_PAIRS)
    pair_count = comb(len(columns), 2)
    if pair_count <= max_pairs:
        pairs = list(combinations(range(len(columns)), 2))
        return pairs, pair_count, f"Every pair was tested, {pair_count:,} in all."
    top_count = isqrt(max_pairs)
    screened = columns[:MAX_SCREENED_COLUMNS][: isqrt(MAX_SCREENING_PRODUCTS // dataset.row_count)]
    candidates = _screen_pairs(dataset, screened, max_pairs // 2)
    pairs = sorted({*combinations(range(top_count), 2), *candidates})
    scope = "all" if len(screened) == len(columns) else "the top"
    method = (
        f"Of {pair_count:,} pairs, {len(pairs):,} were tested: those of the top {top_count} "
        f"columns, and the best in a screening of {scope} {len(screened):,}, split at the median."
    )
    return pairs, max(comb(len(screened), 2), len(pairs)), method


def _screen_pairs(dataset: Dataset, columns: Sequence[Column], max_pairs: int) -> IndexPairs:
    """Return the pairs whose product correlates most with the target, all split at the median."""
    weights = dataset.weights
    indicators = [
        column.codes >= binning.find_equal_weight_edges(column, weights, 2)[0]
        for column in (dataset.target, *columns)
    ]
    means = np.array([np.average(bits, weights=weights) for bits in indicators], np.float32)
    deviations = np.sqrt(means * (1 - means)).clip(0.05)
    products = np.zeros((len(columns), len(columns)), np.float32)
    batch_size = (1 << 23) // len(columns)
    for start in range(0, dataset.row_count, batch_size):
        rows = slice(start, start + batch_size)
        z = (np.array([bits[rows] for bits in indicators]) - means[:, None]) / deviations[:, None]
        if weights is not None:
            z[0] *= weights[rows]
        products += (z[1:] * z[0]) @ z[1:].T
    strength = np.triu(np.abs(products, out=products), 1).ravel()
    cutoff = np.partition(strength, -max_pairs)[-max_pairs]
    return [divmod(index, len(columns)) for index in np.flatnonzero(strength > cutoff).tolist()]
