"""Tables of the target by bin: those of `rank --bins`, and the columns that `--explain` shares."""

from collections.abc import Iterator, Sequence

from splitscore.formatting import format_count, format_fixed
from splitscore.ranking.result import Binning, BinSummary, Ranking, TargetSummary
from splitscore.reporting.ranking.blocks import Block, Paragraph, Table, TableColumn
from splitscore.reporting.ranking.score_formatting import create_target_formatter, format_interval
from splitscore.reporting.terminal import truncate_text

MAX_LABEL_WIDTH = 16
MAX_RATE_COLUMNS = 6


def build_mean_columns(target: TargetSummary, bins: Sequence[BinSummary]) -> list[TableColumn]:
    """Return the 95% interval and then, next to its bar, the rate or mean."""
    format_mean, header = create_target_formatter(target), "mean"
    if target.positive_class is not None:
        header = f"% {truncate_text(target.positive_class, MAX_LABEL_WIDTH)}"
    return [
        TableColumn("95% interval", [format_interval(b, format_mean) for b in bins], ">", 1),
        TableColumn(header, [format_mean(b.mean) for b in bins]),
    ]


def compute_bar_fractions(bins: Sequence[BinSummary]) -> list[float]:
    """Bars start at zero, or at the lowest mean if that is negative."""
    means = [b.mean for b in bins]
    low, high = min(*means, 0), max(means)
    return [(mean - low) / (high - low or 1) for mean in means]


def describe_bins(ranking: Ranking) -> Iterator[Block]:
    target, explanation = ranking.target, ranking.explanation
    columns = [c for c in ranking.top_columns if not c.is_excluded]
    yield Paragraph(f"{target.name} by bin", "bold")
    note = "Bins are fitted to the target, so they overstate small differences."
    if len(target.class_weights) == 2:
        note += (
            f" WoE is ln(fraction of all {target.positive_class} rows / fraction of the other "
            "rows), and IV is the bin's term of the information value."
        )
    if ranking.conditioning:
        note += " Each column is binned alone, without the given columns."
    yield Paragraph(note, "dim", is_continuation=True)
    for column in [explanation.column] if explanation else columns:
        yield _build_binning_table(target, ranking.binnings[column.name])
        if (information_value := ranking.binnings[column.name].information_value) is not None:
            text = f"Information value of {column.name}: {format_fixed(information_value)}"
            yield Paragraph(text, "bold" * column.is_significant, is_continuation=True)


def _build_binning_table(target: TargetSummary, binning: Binning) -> Table:
    bins, classes = binning.bins, [*target.class_weights]
    columns = [
        TableColumn(binning.name, [b.label for b in bins], "<"),
        TableColumn("rows", [format_count(b.weight) for b in bins]),
    ]
    if binning.information_value is not None:
        columns.append(TableColumn("WoE", [format_fixed(b.woe, 3) for b in bins]))
        columns.append(TableColumn("IV", [format_fixed(b.information_value) for b in bins]))
    elif classes:
        format_rate = create_target_formatter(target)
        others = [k for k in range(len(classes)) if k != target.positive_index]
        others.sort(key=lambda k: -target.class_weights[classes[k]])
        for drop_priority, k in enumerate(others[:MAX_RATE_COLUMNS], 2):
            header = f"% {truncate_text(classes[k], MAX_LABEL_WIDTH)}"
            rates = [format_rate(b.class_weights[k] / b.weight) for b in bins]
            columns.append(TableColumn(header, rates, ">", drop_priority))
    columns += build_mean_columns(target, bins)
    return Table(columns, bar_fractions=compute_bar_fractions(bins))
