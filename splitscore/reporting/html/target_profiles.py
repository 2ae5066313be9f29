"""The target's rate or mean in each bin of the top-ranked columns, as charts with one scale."""

from collections.abc import Sequence

from splitscore.ranking.result import BinSummary, Ranking, TargetProfile
from splitscore.reporting.html import markup
from splitscore.reporting.html.markup import escape_text, render_name
from splitscore.reporting.html.palette import Palette
from splitscore.reporting.ranking.score_formatting import (
    create_target_formatter,
    format_contributions,
    format_interval,
)

_WHISKER = '<line class="whisker" x1="{:.1%}" x2="{:.1%}" y1="50%" y2="50%"/>'


def render_profiles(ranking: Ranking, profiles: Sequence[TargetProfile], is_weighted: bool) -> str:
    if not profiles:
        return ""
    target, palette = ranking.target, Palette(ranking.target.class_weights)
    name, class_index = render_name(target.name), target.positive_index
    is_multiclass = len(target.class_weights) > 2 and target.positive is None
    if is_multiclass:
        introduction = f"<p>The distribution of {name} in each group.</p>{palette.render_legend()}"
        headers = [markup.render_axis("0%", "100%"), "Most frequent"]
    else:
        means = [b.mean for profile in profiles for b in profile.bins]
        means += [x for profile in profiles for b in profile.large_bins for x in b.interval or ()]
        format_mean = create_target_formatter(target)
        if class_index is None:
            overall = origin = target.mean or 0.0
            low, high = min(*means, overall), max(*means, overall)
            caption = f"The mean of {name} in each group. Bars start at the overall mean"
        else:
            label, class_weight = [*target.class_weights.items()][class_index]
            overall = class_weight / ranking.total_weight
            origin, low, high = 0.0, 0.0, min(markup.choose_axis_limit(max(means)), 1)
            caption = f"How often {name} is {render_name(label)} in each group. "
            caption += "The dashed line is the overall rate"
        introduction = (
            f"<p>{caption}: {format_mean(overall)}. Thin lines are 95% intervals. "
            "All charts use the same scale.</p>"
        )
        axis = markup.render_axis(format_mean(low), format_mean(high))
        headers = [axis, "Mean" if class_index is None else "Rate", "95% interval"]

    def scale_value(value: float) -> float:
        return min(max((value - low) / (high - low or 1), 0), 1)

    def render_bin(summary: BinSummary, contribution: str, min_weight: float) -> str:
        if is_multiclass:
            bar = palette.render_stacked_bar(summary.class_weights)
            values = [palette.render_percentages(summary.class_weights, 2)]
        else:
            css_class = "hollow" if summary.weight < min_weight else "highlight"
            bar = markup.render_bar(
                markup.render_segment(scale_value(origin), scale_value(summary.mean), css_class),
                markup.render_reference_line(scale_value(overall)),
                _WHISKER.format(*map(scale_value, summary.interval)) if summary.interval else "",
            )
            values = [format_mean(summary.mean), format_interval(summary, format_mean)]
        count = markup.render_count(summary.weight, min_weight)
        label = escape_text(summary.label, 80)
        return markup.render_row(label, bar, *values, escape_text(contribution), count)

    headers, charts = ["Group", *headers, "Contribution", "Weight" if is_weighted else "Rows"], []
    css_class = "profile multiclass" if is_multiclass else "profile"
    for column, bins, min_weight, title in profiles:
        rows = [
            render_bin(*pair, min_weight)
            for pair in zip(bins, format_contributions(bins), strict=True)
        ]
        table = markup.render_table(css_class, title, headers, rows, len(rows))
        tag = "" if column.is_significant else ' <span class="tag">not significant</span>'
        charts.append(f"<div><h3>{escape_text(title, 100)}{tag}</h3>{table}</div>")
    has_small_bins = any(len(profile.large_bins) < len(profile.bins) for profile in profiles)
    note = markup.render_note(
        "These are the top-ranked columns, without leaks and duplicates. Contribution is a group's "
        "part of what its chart explains. Of many categories, those that differ most are shown.",
        markup.SMALL_SAMPLE_NOTE * has_small_bins,
    )
    return f'{introduction}<div class="charts profiles">{"".join(charts)}</div>{note}'
