"""The Rules section: one rule per leaf, in descending order of positive rate or mean."""

from collections.abc import Sequence
from heapq import nlargest

from splitscore.reporting.html import markup
from splitscore.reporting.html.markup import escape_text, render_name
from splitscore.reporting.html.tree_diagram import TreeDiagram
from splitscore.reporting.tree.segment_stats import SegmentFormatter
from splitscore.trees.rules.segments import get_overall_mean, list_conditions, list_segments

VISIBLE_RULES = 20
MAX_RULES = 7_500
MAX_TOTAL_LENGTH = 2_000_000
"""Every rule below a split repeats its condition, so beyond this length rules are truncated."""
MAX_CONDITIONS, MAX_CONDITION_LENGTH = 20, 200


def render_rules(diagram: TreeDiagram) -> str:
    model = diagram.model
    if len(model.nodes) == 1:
        return ""
    all_segments = list_segments(model)
    largest = {s.leaf for s in nlargest(MAX_RULES, all_segments, key=lambda s: s.rows)}
    segments = [segment for segment in all_segments if segment.leaf in largest]
    rules, formatter = list_conditions(model, segments), SegmentFormatter(model, segments)
    is_truncated = sum(len(text) for rule in rules for text in rule) > MAX_TOTAL_LENGTH
    overall, means = get_overall_mean(model), [segment.mean for segment in segments]
    origin = 0 if formatter.has_lift else overall
    low, high = min(*means, origin, overall), max(*means, overall)

    def render_bar(mean: float) -> str:
        start, end, reference = ((x - low) / (high - low or 1) for x in (origin, mean, overall))
        segment = markup.render_segment(start, end, "highlight")
        return markup.render_bar(segment, markup.render_reference_line(reference))

    columns = {
        formatter.mean_name.capitalize(): [
            f"<b>{formatter.format_mean(mean)}</b>{render_bar(mean)}" for mean in means
        ],
        "95% interval": [*map(formatter.format_interval, segments)],
        "Lift": [*map(formatter.format_lift, segments)] * formatter.has_lift,
        "Rows": [markup.render_count(segment.rows) for segment in segments],
        "Held out": [*map(formatter.format_held_out, segments)] * formatter.has_held_out,
        "Predicts": [diagram.render_prediction(segment.prediction) for segment in segments],
        "Leaf": [
            diagram.render_link(s.leaf, f"#{s.leaf}")
            if s.node_index in diagram.drawn_nodes
            else f"#{s.leaf}"
            for s in segments
        ],
    }
    if not (model.classes or model.training.leaf_means):
        del columns["Predicts"]
    columns = {name: cells for name, cells in columns.items() if cells}
    # On a phone, each rule is a block, and `data-label` replaces the table's header.
    rows = [
        f'<tr><th scope="row">{render_conditions(rule, is_truncated)}</th>'
        + "".join(f'<td data-label="{name}">{cells[i]}</td>' for name, cells in columns.items())
        + "</tr>\n"
        for i, rule in enumerate(rules)
    ]
    notes = [
        f"The {formatter.mean_name}s are from the training data, so the extremes are optimistic.",
        f"Lift is the {formatter.mean_name} divided by the overall one." * formatter.has_lift,
        "Held out is the result on the evaluation rows." * formatter.has_held_out,
        markup.SMALL_SAMPLE_NOTE * any(s.rows < markup.SMALL_SAMPLE_ROWS for s in segments),
        f"These are {len(rows):,} of {len(all_segments):,} rules, those with the most rows."
        * (len(rows) < len(all_segments)),
    ]
    subject = f"mean {render_name(model.target.name)}"
    if model.positive_class is not None:
        subject = f"rate of {render_name(model.positive_class)}"
    table = markup.render_table("rules", "Rules", ["When", *columns], rows, VISIBLE_RULES)
    return (
        f"<p>One rule per leaf, from the highest {subject} to the lowest. The dashed line is the "
        f"overall {formatter.mean_name}, {formatter.overall}.</p>"
        + markup.render_scroll_area("The rules", table)
        + markup.render_note(*notes)
    )


def render_conditions(conditions: Sequence[str], is_truncated: bool = False) -> str:
    max_length = MAX_CONDITION_LENGTH if is_truncated else None
    shown = conditions[: MAX_CONDITIONS if is_truncated else None]
    clauses = [escape_text(text, max_length) for text in shown]
    if len(shown) < len(conditions):
        clauses.append(f"{len(conditions) - len(shown):,} more; see the leaf")
    return f'<span class="clause">{'</span> <span class="clause"><i>and</i> '.join(clauses)}</span>'
