"""`rank --explain`: the arithmetic from one column's contingency table to each of its scores."""

from collections.abc import Iterable, Iterator, Sequence

from splitscore.formatting import (
    format_count,
    format_fixed,
    format_p_value,
    format_threshold,
)
from splitscore.ranking.result import BinSummary, Explanation, RankedColumn, TargetSummary
from splitscore.reporting.ranking.bin_tables import (
    MAX_LABEL_WIDTH,
    build_mean_columns,
    compute_bar_fractions,
)
from splitscore.reporting.ranking.blocks import Block, DefinitionList, Paragraph, Table, TableColumn
from splitscore.reporting.ranking.score_formatting import (
    describe_shape,
    format_contributions,
    format_score,
)
from splitscore.reporting.terminal import truncate_text

MAX_TERMS = 6
MAX_UNSORTED_BRANCHES = 8

type Bins = Sequence[BinSummary]
type Steps = list[tuple[str, str]]
"""The name and the formula of each intermediate result."""


def explain_scores(target: TargetSummary, explanation: Explanation) -> Iterator[Block]:
    column, branches, gini_branches, ranges, date_part_branches, thresholds = explanation
    yield Paragraph(f"How the scores of {column.name} alone are calculated", "bold")
    if len(branches) > MAX_UNSORTED_BRANCHES:
        branches = sorted(branches, key=lambda b: (b.category_count > 1, -b.contribution))
        note = "The categories that differ most, by their part of the gain, come first."
        yield Paragraph(note, "dim", is_continuation=True)
    yield _build_bin_table(target, column.name, branches)
    steps = _explain_gain(target, column, branches)
    if target.task == "classification" and not gini_branches:
        steps += _explain_gini(target, column, branches)
    yield DefinitionList([*steps, _explain_adjusted_gain(target, column)])
    if gini_branches:
        yield Paragraph("Gini is lowest at a different threshold:")
        yield _build_bin_table(target, column.name, gini_branches)
        yield DefinitionList(_explain_gini(target, column, gini_branches))
    if ranges:
        yield Paragraph(f"{target.name} by range of {column.name}:")
        yield _build_bin_table(target, column.name, ranges)
    if date_part_branches:
        yield Paragraph(f"{target.name} by {column.date_part} of {column.name}:")
        yield _build_bin_table(target, column.date_part or "", date_part_branches)
    if len(thresholds) > 1:
        yield Paragraph("Every candidate threshold:")
        yield _build_threshold_table(target, explanation)


def _build_threshold_table(target: TargetSummary, explanation: Explanation) -> Table:
    column, candidates = explanation.column, explanation.thresholds
    labels = [
        f"<= {format_threshold(c.threshold, c.max_below_threshold, column.value_type)}"
        + " (best)" * (c.threshold == column.threshold)
        for c in candidates
    ]
    columns = [
        TableColumn(column.name, labels, "<"),
        TableColumn("rows", [format_count(c.weight_below) for c in candidates]),
        TableColumn("gain", [format_score(c.gain, target) for c in candidates]),
    ]
    if target.task == "classification":
        columns.insert(2, TableColumn("Gini gain", [format_fixed(c.gini_gain) for c in candidates]))
    return Table(columns, bar_fractions=[c.gain / column.gain for c in candidates if column.gain])


def _build_bin_table(target: TargetSummary, column_name: str, bins: Bins) -> Table:
    columns = [
        TableColumn(column_name, [b.label for b in bins], "<"),
        TableColumn("rows", [format_count(b.weight) for b in bins]),
    ]
    labels = [truncate_text(label, MAX_LABEL_WIDTH) for label in target.class_weights]
    totals = [*target.class_weights.values()]
    for drop_priority, k in enumerate(sorted(range(len(labels)), key=lambda k: -totals[k]), 2):
        counts = [format_count(b.class_weights[k]) for b in bins]
        columns.append(TableColumn(labels[k], counts, drop_priority=drop_priority))
    impurities = [format_score(b.impurity, target) for b in bins]
    columns.append(TableColumn("entropy" if labels else "variance", impurities))
    if labels:
        columns.append(TableColumn("Gini", [format_fixed(b.gini) for b in bins], ">", 1))
    columns.append(TableColumn("of gain", format_contributions(bins)))
    columns += build_mean_columns(target, bins)
    return Table(columns, bar_fractions=compute_bar_fractions(bins))


def _format_fractions(weights: Sequence[float]) -> list[str]:
    total = format_count(sum(weights))
    return [f"{format_count(weight)}/{total}" for weight in weights]


def _join_terms(terms: Sequence[str], operator: str) -> str:
    shown_terms = terms if len(terms) <= MAX_TERMS else [*terms[: MAX_TERMS - 2], "…"]
    return f" {operator} ".join(shown_terms)


def _format_entropy_formula(weights: Sequence[float]) -> str:
    return "-" + _join_terms([f"{p}×log2({p})" for p in _format_fractions(weights)], "-")


def _format_weighted_mean(bins: Bins, values: Iterable[str]) -> str:
    fractions = _format_fractions([b.weight for b in bins])
    return _join_terms([f"{p}×{value}" for p, value in zip(fractions, values, strict=True)], "+")


def _explain_gain(target: TargetSummary, column: RankedColumn, branches: Bins) -> Steps:
    scores = target.impurity, target.impurity - column.gain, column.gain
    before, after, gain = (format_score(score, target) for score in scores)
    mean = _format_weighted_mean(branches, (format_score(b.impurity, target) for b in branches))
    if target.task == "regression":
        return [
            ("variance before", before),
            ("variance after", f"{mean} = {after}"),
            ("variance reduction", f"{before} - {after} = {gain}"),
        ]
    split_formula = _format_entropy_formula([b.weight for b in branches])
    split_info = format_fixed(column.split_info)
    ratio = "undefined" if column.gain_ratio is None else format_fixed(column.gain_ratio)
    class_formula = _format_entropy_formula([*target.class_weights.values()])
    return [
        ("entropy before", f"{class_formula} = {before}"),
        ("entropy after", f"{mean} = {after}"),
        ("information gain", f"{before} - {after} = {gain}"),
        ("split information", f"{split_formula} = {split_info}"),
        ("gain ratio", f"{gain} / {split_info} = {ratio}"),
    ]


def _explain_gini(target: TargetSummary, column: RankedColumn, branches: Bins) -> Steps:
    before, after = format_fixed(target.gini), format_fixed(column.gini_index)
    squares = [f"({p})²" for p in _format_fractions([*target.class_weights.values()])]
    mean = _format_weighted_mean(branches, (format_fixed(b.gini) for b in branches))
    return [
        ("Gini before", f"1 - {_join_terms(squares, '-')} = {before}"),
        ("Gini index", f"{mean} = {after}"),
        ("Gini gain", f"{before} - {after} = {format_fixed(column.gini_gain)}"),
    ]


def _explain_adjusted_gain(target: TargetSummary, column: RankedColumn) -> tuple[str, str]:
    scores = column.shape_gain, column.shape_gain - column.adjusted_gain, column.adjusted_gain
    gain, null_gain, adjusted_gain = (format_score(score, target) for score in scores)
    if shape := describe_shape(column):
        gain += f" by {shape}"
    p_value = format_p_value(column.log10_p)
    return (
        "adjusted gain",
        f"{gain} - {null_gain} expected by chance = {adjusted_gain} (p: {p_value})",
    )
