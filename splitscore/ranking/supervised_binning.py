"""`rank --bins`: the bins of one column that best separate the target, and their WoE.

The candidate edges are quantiles and the best thresholds. Dynamic programming finds the subset that
maximizes the likelihood-ratio statistic minus a penalty per bin, which is lower if the bins' means
are monotonic. Many categories are first ordered by their target, and then binned like a number.
"""

from dataclasses import replace

import numpy as np

from splitscore._kernels.arrays import Float64Array, Int64Array
from splitscore.data.column import Column
from splitscore.data.dataset import Dataset
from splitscore.execution import threads
from splitscore.features.binning import bin_column, find_equal_weight_edges, make_categorical
from splitscore.features.groups import sum_by_code, sum_category_weights
from splitscore.formatting import format_quantity
from splitscore.ranking import bin_summaries
from splitscore.ranking.residuals import winsorize_target
from splitscore.ranking.result import Binning, BinSummary, Ranking
from splitscore.ranking.significance.shapes import compute_proxies
from splitscore.ranking.strata import count_observations, find_supervised_edges

MAX_BINS = 10
QUANTILE_COUNT = 32
BIN_PENALTY, MONOTONIC_BIN_PENALTY = 4.0, 0.25
"""In units of chi-squared. Noise rarely forms a long monotonic sequence, so that costs less."""
MIN_RANGE_FRACTION, MIN_GROUP_FRACTION = 0.04, 0.005
MIN_BIN_ROWS = 20
"""A smaller category is pooled. Under 200 rows the limit is a tenth of the rows."""
MAX_LABEL_CATEGORIES = 4


def compute_binnings(dataset: Dataset, ranking: Ranking) -> dict[str, Binning]:
    """Bin the listed columns and the explained one, or the date parts that they were scored on."""
    columns = {column.name: column for column in dataset.columns}
    listed = {scores.name: scores for scores in ranking.top_columns}
    if ranking.explanation:
        listed.setdefault(ranking.explanation.column.name, ranking.explanation.column)

    def bin_scored_column(name: str) -> Binning:
        column = bin_summaries.derive_scored_column(columns[name], listed[name])
        return compute_binning(dataset, column, ranking.target.positive_index)

    return dict(zip(listed, threads.map_streaming(bin_scored_column, listed), strict=True))


def compute_binning(dataset: Dataset, column: Column, class_index: int | None) -> Binning:
    """Bin `column`. Rates and WoE refer to the class at `class_index`."""
    if column.is_continuous:
        edges = np.arange(1, column.cardinality + 1)
        if column.cardinality > 2:
            edges = _find_edges(_clip_outliers(dataset), column, MIN_RANGE_FRACTION)
        bins = bin_summaries.summarize_ranges(dataset, column, edges, class_index)
    else:
        bins = _bin_categories(dataset, column, class_index)
    if dataset.task == "regression" or dataset.target.cardinality != 2 or class_index is None:
        return Binning(column.name, bins)
    table = np.array([summary.class_weights for summary in bins])
    fractions = (table / table.sum(axis=0))[:, [1 - class_index, class_index]]
    # Half a row of the rarer class. Adding it to both fractions keeps the sign of the WoE.
    smoothing = 0.5 * table.sum() / count_observations(dataset) / table.sum(axis=0).min()
    lacks_class = (table == 0).any(axis=1, keepdims=True)
    woe = np.diff(np.log(fractions + smoothing * lacks_class)).ravel()
    terms = np.diff(fractions).ravel() * woe
    bins = [
        summary._replace(woe=value, information_value=term)
        for summary, value, term in zip(bins, woe.tolist(), terms.tolist(), strict=True)
    ]
    return Binning(column.name, bins, float(terms.sum()))


def find_optimal_partition(scores: Float64Array, max_bins: int) -> tuple[float, list[int]]:
    """Return the highest total score of at most `max_bins` consecutive ranges, and their ends.

    `scores[i, j]` is the score of the range from `i` to `j - 1`, or -inf if it is not allowed.
    """
    totals, starts = [scores[0]], []
    for _ in range(max_bins - 1):
        candidates = totals[-1][:, None] + scores
        starts.append(candidates.argmax(axis=0))
        totals.append(candidates.max(axis=0))
    ends, final_totals = [len(scores) - 1], np.array(totals)[:, -1]
    for best_starts in reversed(starts[: final_totals.argmax()]):
        ends.append(int(best_starts[ends[-1]]))
    return float(final_totals.max()), ends[::-1]


def _clip_outliers(dataset: Dataset) -> Dataset:
    """An outlier in a regression target would otherwise inflate the variance and hide all edges."""
    frequencies = None if dataset.has_relative_weights else dataset.weights
    target = winsorize_target(dataset.target, frequencies)
    return dataset if target is dataset.target else replace(dataset, target=target)


def _get_min_weight(dataset: Dataset, total_weight: float) -> float:
    return total_weight * min(MIN_BIN_ROWS / count_observations(dataset), 0.1) * (1 - 1e-9)


def _sum_target(dataset: Dataset, binned: Column) -> tuple[Float64Array, Float64Array, float]:
    """Return each code's weight and target sums, and the factor from proxies to chi-squared."""
    weights = bin_summaries.get_row_weights(dataset)
    sizes = sum_by_code(binned.codes, weights)
    scale = float(weights.sum() / (weights**2).sum()) if dataset.has_relative_weights else 1.0
    if dataset.task == "classification":
        return sizes, bin_summaries.sum_class_weights(dataset, binned), scale
    values = bin_summaries.get_target_values(dataset, None)
    values -= np.average(values, weights=weights)
    variance = float(np.average(values**2, weights=weights)) or 1
    return sizes, sum_by_code(binned.codes, weights * values)[:, None], scale / variance


def _find_edges(
    dataset: Dataset, column: Column, min_fraction: float, reliability: float | None = None
) -> Int64Array:
    """If the codes are sorted by target, `reliability` is the statistic's non-noise fraction."""
    edges = find_equal_weight_edges(column, dataset.weights, QUANTILE_COUNT)
    if len(edges) < column.cardinality:  # A step in the target rarely lies on a quantile.
        steps = find_supervised_edges(column, dataset.target, dataset.weights, depth=2)
        edges = np.array(sorted({*edges.tolist(), *steps.tolist()}))
    sizes, sums, scale = _sum_target(dataset, bin_column(column, edges))
    min_weight = max(min_fraction * sizes.sum(), _get_min_weight(dataset, sizes.sum()))
    cumulative = np.zeros((len(edges) + 1, 1 + sums.shape[1]))
    np.column_stack([sizes, sums])[: len(edges)].cumsum(axis=0, out=cumulative[1:])
    ranges = cumulative - cumulative[:, None]
    is_valid, scores = ranges[..., 0] >= min_weight, np.full(ranges.shape[:2], -np.inf)
    valid = ranges[is_valid]
    proxies = compute_proxies(valid[:, 0], valid[:, 1:], dataset.task == "classification")
    scores[is_valid] = proxies * scale * (1 if reliability is None else reliability)
    # Each further class adds a degree of freedom, which Akaike's criterion charges 2.
    penalty = BIN_PENALTY + 2 * max(sums.shape[1] - 2, 0)
    total, ends = find_optimal_partition(scores - penalty, MAX_BINS)
    best_edges, best_total = edges[np.array(ends) - 1], total + penalty  # The first bin is free.
    if reliability is None and sums.shape[1] <= 2:
        for direction in (1, -1):
            indices = _find_isotonic_boundaries(ranges[..., 0], direction * ranges[..., -1])
            allowed = scores[np.ix_(indices, indices)] - MONOTONIC_BIN_PENALTY
            total, ends = find_optimal_partition(allowed, MAX_BINS)
            if total + MONOTONIC_BIN_PENALTY > best_total:
                best_edges, best_total = edges[indices[ends] - 1], total + MONOTONIC_BIN_PENALTY
    return best_edges


def _find_isotonic_boundaries(sizes: Float64Array, sums: Float64Array) -> Int64Array:
    """Return the boundaries of the increasing isotonic regression, given each range's totals.

    At such a boundary, every range that ends there has a lower mean than every one that starts.
    """
    is_range = sizes > 0
    means = sums / np.where(is_range, sizes, 1)
    highest_before = means.max(axis=0, where=is_range, initial=-np.inf)
    return np.flatnonzero(highest_before < means.min(axis=1, where=is_range, initial=np.inf))


def _group_categories(dataset: Dataset, column: Column, kept: Int64Array) -> list[Int64Array]:
    """Partition the codes in `kept` into groups with similar targets."""

    def renumber_codes(codes: Int64Array) -> Column:
        """Return a numeric column of indices into `codes`, in which other rows are missing."""
        indices = np.full(column.cardinality + 1, len(codes))
        indices[codes] = np.arange(len(codes))
        result = make_categorical(indices[column.codes], len(codes))
        missing_count = int(np.count_nonzero(result.codes == len(codes)))
        values = np.arange(len(codes), dtype=float)
        return replace(result, column_type="numeric", values=values, missing_count=missing_count)

    sizes, sums, scale = _sum_target(dataset, renumber_codes(kept))
    sizes, sums = sizes[: len(kept), None], sums[: len(kept)]
    deviations = sums / sizes - sums.sum(axis=0) / sizes.sum()
    # The first principal component; for two classes or a mean, the optimal order.
    direction = np.linalg.svd(deviations * sizes**0.5, full_matrices=False).Vh[0]
    ordered = kept[np.argsort(deviations @ direction, kind="stable")]
    use_entropy = dataset.task == "classification"
    statistic = compute_proxies(sizes[:, 0], sums, use_entropy).sum()
    statistic -= compute_proxies(sizes.sum(axis=0), sums.sum(axis=0)[None], use_entropy)[0]
    null_mean = (len(kept) - 1) * max(sums.shape[1] - 1, 1)
    reliability = 1 - null_mean / max(statistic * scale, null_mean)
    edges = _find_edges(dataset, renumber_codes(ordered), MIN_GROUP_FRACTION, reliability)
    return np.split(ordered, edges[:-1])


def _bin_categories(dataset: Dataset, column: Column, class_index: int | None) -> list[BinSummary]:
    kept = np.arange(column.cardinality)
    if len(kept) > MAX_BINS:
        min_weight = _get_min_weight(dataset, bin_summaries.get_row_weights(dataset).sum())
        kept = np.flatnonzero(sum_category_weights(column, dataset.weights) >= min_weight)
    groups = (
        _group_categories(_clip_outliers(dataset), column, kept)
        if len(kept) > MAX_BINS
        else kept[:, None]
    )
    members = [[column.categories[code] for code in sorted(group)] for group in groups]
    labels = [
        ", ".join(names)
        if len(names) <= MAX_LABEL_CATEGORIES
        else f"{', '.join(names[: MAX_LABEL_CATEGORIES - 1])} and "
        f"{len(names) - MAX_LABEL_CATEGORIES + 1:,} more"
        for names in members
    ]
    if rare_count := column.cardinality - len(kept):
        labels.append(f"({format_quantity(rare_count, 'rare category', 'rare categories')})")
    indices = np.append(np.full(column.cardinality, len(members)), len(labels))
    for index, group in enumerate(groups):
        indices[group] = index
    binned = make_categorical(indices[column.codes], len(labels) + (column.missing_count > 0))
    bins = bin_summaries.summarize_bins(dataset, column.name, binned, labels, class_index)
    grouped = [b._replace(categories=names) for b, names in zip(bins, members, strict=False)]
    if len(kept) > MAX_BINS:
        grouped.sort(key=lambda summary: -summary.mean)
    return grouped + bins[len(members) :]
