"""Formatting of scores and significance, shared by the text, Markdown and HTML rankings."""

from collections.abc import Callable, Sequence
from math import floor, log10

from splitscore.formatting import create_mean_formatter, format_fixed, format_percent
from splitscore.ranking.result import BinSummary, FeaturePair, RankedColumn, Ranking, TargetSummary


def format_score(score: float, target: TargetSummary) -> str:
    """Format bits to 4 decimals, or a variance to the decimals that give the target's 5 digits."""
    if target.task != "regression" or not target.impurity:
        return format_fixed(score)
    if not 1e-3 <= target.impurity < 1e12:
        return f"{score:.2e}" if score else "0"
    return format_fixed(score, max(4 - floor(log10(target.impurity)), 0))


def create_target_formatter(target: TargetSummary) -> Callable[[float], str]:
    """Return the formatter for a rate, or for a mean of a regression target."""
    if target.mean is None:
        return format_percent
    return create_mean_formatter(target.mean, target.impurity)


def format_interval(summary: BinSummary, format_mean: Callable[[float], str]) -> str:
    return " to ".join(map(format_mean, summary.interval or ())) or "-"


def format_contributions(bins: Sequence[BinSummary]) -> list[str]:
    """Format each bin's contribution as a percentage of the gain of `bins`."""
    gain = sum(summary.contribution for summary in bins)
    is_zero = gain <= 1e-12 * sum(summary.impurity for summary in bins)
    return [format_percent(None if is_zero else summary.contribution / gain) for summary in bins]


def find_significance_cutoff(results: Sequence[RankedColumn | FeaturePair]) -> int:
    """Return the index after the last statistically significant result, or 0 if there is none."""
    return max((i + 1 for i, result in enumerate(results) if result.is_significant), default=0)


def count_tested_columns(ranking: Ranking) -> int:
    """Count the columns that were tested for significance: not identifiers, and not constants."""
    return sum(
        not column.is_excluded and all(flag.kind != "constant" for flag in column.flags)
        for column in ranking.columns
    )


def describe_shape(column: RankedColumn) -> str:
    """Name what the adjusted gain was measured on, or return "" for the textbook split."""
    return column.date_part or (f"{column.bin_count} bins" if column.bin_count else "")
