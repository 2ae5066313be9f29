"""The Findings section: the conclusion, warnings and summary cards of the first screen."""

from collections.abc import Sequence

from splitscore.formatting import format_list, format_percent, format_quantity
from splitscore.ranking.result import BinSummary, Ranking, TargetProfile, TargetSummary
from splitscore.reporting.html.charts import describe_top_rows
from splitscore.reporting.html.markup import (
    SMALL_SAMPLE_ROWS,
    escape_text,
    render_count,
    render_name,
    render_row,
    render_table,
    render_warnings,
)
from splitscore.reporting.html.rules import render_conditions
from splitscore.reporting.ranking.score_formatting import (
    count_tested_columns,
    create_target_formatter,
)
from splitscore.reporting.tree import performance
from splitscore.reporting.tree.segment_stats import (
    MAX_HEADLINE_CATEGORIES,
    SegmentFormatter,
    describe_omitted_leaves,
)
from splitscore.reporting.tree.summary import format_stored_messages
from splitscore.trees.model import Model
from splitscore.trees.rules.segments import (
    Segment,
    find_purest_segments,
    list_conditions,
    list_headline_segments,
)

MAX_LISTED_LEAKS = 3
_CARD = '<div class="card"><h3>{}</h3><p class="metric">{}</p><p>{}</p></div>'
_CONCLUSION = '<p class="verdict {}"><strong>{}</strong> {}</p>'
_CONCLUSION_TITLES = {
    "better": "The tree beats guessing.",
    "inconclusive": "The tree is not clearly better than guessing.",
    "worse": "The tree is worse than guessing.",
}


def render_findings(ranking: Ranking, profiles: Sequence[TargetProfile], model: Model) -> str:
    significant = [profile for profile in profiles if profile.column.is_significant]
    leaks = {
        c.name: flag.reason for c in ranking.columns for flag in c.flags if flag.kind == "leak"
    }
    split_columns = {node.column for node in model.nodes if node.split}
    cards = _render_top_columns(ranking, [profile.column.name for profile in significant])
    if significant:
        cards += _render_contrast(ranking.target, significant[0])
    conclusion = _render_conclusion(model, uses_leak=not split_columns.isdisjoint(leaks))
    # The model's own warnings cover the leaks that the tree splits on.
    unused_leaks = {name: reason for name, reason in leaks.items() if name not in split_columns}
    warnings = format_stored_messages(model, model.training.warnings, None)
    return (
        f"{conclusion}{render_warnings(warnings)}{_render_extreme_segments(model)}"
        f'{render_warnings(_describe_leaks(unused_leaks))}<div class="cards">{cards}</div>'
    )


def _describe_leaks(reasons: dict[str, str]) -> list[str]:
    sentences = [f"{name} looks like a leak: {reason}." for name, reason in reasons.items()]
    if len(sentences) > MAX_LISTED_LEAKS:
        sentences[MAX_LISTED_LEAKS:] = [
            f"See Flags for {len(sentences) - MAX_LISTED_LEAKS:,} more."
        ]
    sentences.append("A column recorded after the target cannot be used to predict it.")
    return [" ".join(sentences)] if reasons else []


def _render_top_columns(ranking: Ranking, names: Sequence[str]) -> str:
    title, target = "Strongest predictor", render_name(ranking.target.name)
    tested = [column for column in ranking.columns if not column.is_excluded]
    omitted = [column for column in tested if column.name not in names]
    has_flags = any(flag.kind in ("leak", "id") for column in omitted for flag in column.flags)
    if not names:
        body = "Apart from flagged columns, no" if has_flags else "No"
        body += f" single column has a statistically significant association with {target}."
        return _CARD.format(title, "No clear predictor", body)
    body = "Apart from flagged columns, it" if has_flags else "It"
    body += f" is the most informative about {target}"
    body += f", followed by {format_list([*map(render_name, names[1:3])])}" * (len(names) > 1)
    count, total = (
        sum(c.is_significant for c in tested),
        format_quantity(count_tested_columns(ranking), "column"),
    )
    body += f". Statistically significant: {count:,} of {total}."
    return _CARD.format(title, escape_text(names[0], 60), body)


def _render_contrast(target: TargetSummary, profile: TargetProfile) -> str:
    """Compare the bins with the highest and lowest target mean, ignoring small samples."""
    bins, class_index = (
        [b for b in profile.large_bins if b.category_count == 1],
        target.positive_index,
    )
    if len(bins) < 2:
        return ""

    def get_target_mean(summary: BinSummary, class_index: int | None) -> float:
        if class_index is None:
            return summary.mean
        return summary.class_weights[class_index] / summary.weight

    def compute_rate_range(class_index: int) -> float:
        rates = [get_target_mean(summary, class_index) for summary in bins]
        return max(rates) - min(rates)

    if len(target.class_weights) > 2 and target.positive is None:
        class_index = max(range(len(target.class_weights)), key=compute_rate_range)
    low_bin, *_, high_bin = sorted(bins, key=lambda summary: get_target_mean(summary, class_index))
    format_mean = create_target_formatter(target)
    high, low = (format_mean(get_target_mean(b, class_index)) for b in (high_bin, low_bin))
    if high == low:
        return ""
    statement = f"averages {high}"
    if class_index is not None:
        statement = f"is {render_name([*target.class_weights][class_index])} in {high} of the rows"
    return _CARD.format(
        "Its highest and lowest large group",
        f"{high} <small>vs.</small> {low}",
        f"{render_name(target.name)} {statement} where {render_name(profile.name)} is "
        f"{render_name(high_bin.label)}, and {low} where it is {render_name(low_bin.label)}. "
        "This is an association, not proof of a cause.",
    )


def _render_conclusion(model: Model, uses_leak: bool) -> str:
    """Say whether the tree beats the baseline, which the page calls guessing."""
    evaluation, later = model.evaluation, performance.get_out_of_time(model)
    tree = f"A tree of {format_quantity(model.leaf_count, 'leaf', 'leaves')}"
    tree += ", <b>which uses a suspected leak</b>," * uses_leak
    if len(model.nodes) == 1:
        body = "It has no splits, so every row gets the same prediction."
        return _CONCLUSION.format("", "The tree does not beat guessing.", body)
    if evaluation is None:
        body = f"{tree} was not tested on held-out data, so it may be no better than guessing."
        return _CONCLUSION.format("", "Not evaluated.", body)
    comparison = performance.compare_with_baseline(evaluation)
    title, is_reliable = _CONCLUSION_TITLES[comparison], comparison == "better" and not uses_leak
    rows = "later rows" if evaluation.method == "time" else "rows"
    sentences = [f"{tree} was tested on {rows} that it was not trained on."]
    if comparison == "better" and evaluation.gains:
        sentences.append(describe_top_rows(model, evaluation))
    if evaluation.skill is not None:
        skill, prior = _describe_skill(evaluation.skill), "rates" if model.classes else "mean"
        sentences.append(f"Its squared error is {skill} that of guessing the overall {prior}.")
    if comparison == "inconclusive":
        sentences.append("That could be chance, so treat the segments below with caution.")
    if later and later.skill is not None:
        column, skill = render_name(later.column or ""), _describe_skill(later.skill)
        sentences.append(f"On the latest rows by {column}, its error is {skill} that of guessing.")
        if comparison == "better" and performance.compare_with_baseline(later) != "better":
            title, is_reliable = "The tree beats guessing, but not on later rows.", False
    return _CONCLUSION.format("better" * is_reliable, title, " ".join(sentences))


def _describe_skill(skill: float) -> str:
    return f"<b>{format_percent(abs(skill))} {'below' if skill >= 0 else 'above'}</b>"


def _render_extreme_segments(model: Model) -> str:
    ranked = list_headline_segments(model)
    if len(ranked) < 2:
        return ""
    segments, cards = [ranked[0], ranked[-1]], []
    formatter, total = SegmentFormatter(model, segments), model.target_totals
    total_rows = sum(total) if model.classes else total[0]
    subject = f"mean {render_name(model.target.name)}"
    if model.positive_class is not None:
        subject = f"rate of {render_name(model.target.name)} = {render_name(model.positive_class)}"
    rules = list_conditions(model, segments, MAX_HEADLINE_CATEGORIES)
    for rank, segment, rule in zip(("Highest", "Lowest"), segments, rules, strict=True):
        comparison = f"{formatter.format_lift(segment)} the" if formatter.has_lift else "against an"
        details = "Only " * (segment.rows < SMALL_SAMPLE_ROWS)
        details += f"{format_quantity(segment.rows, 'row')}, "
        details += f"{format_percent(segment.rows / total_rows)} of all."
        details += f" 95% interval {formatter.format_interval(segment)}." * bool(segment.interval)
        details += f" Held out: {formatter.format_held_out(segment)}." * bool(segment.held_out)
        cards.append(
            f'<div class="card segment"><h3>{rank} {subject}</h3><p class="metric">'
            f"{formatter.format_mean(segment.mean)} <small>{comparison} overall "
            f"{formatter.overall}</small></p><p>{render_conditions(rule, is_truncated=True)}</p>"
            f'<p class="note">{details} {describe_omitted_leaves(model, ranked)}</p></div>'
        )
    return f'<div class="cards">{"".join(cards)}</div>{_render_purest_segments(model, ranked)}'


def _render_purest_segments(model: Model, segments: Sequence[Segment]) -> str:
    if not (purest := find_purest_segments(model, segments)):
        return ""
    rules = list_conditions(model, [segment for *_, segment in purest], MAX_HEADLINE_CATEGORIES)
    rows = [
        render_row(
            render_name(name),
            format_percent(rate),
            render_count(segment.rows),
            render_conditions(rule, is_truncated=True),
        )
        for (name, rate, segment), rule in zip(purest, rules, strict=True)
    ]
    headers = ["Class", "Highest rate", "Rows", "When"]
    return render_table("classes", "Highest rate of each class", headers, rows, len(rows))
