"""The opening table of the text report: the leaves with the highest and lowest rate or mean."""

from splitscore.diagnostics import Option
from splitscore.formatting import escape_control_characters, format_count
from splitscore.reporting.terminal import (
    MAX_PARAGRAPH_WIDTH,
    Cell,
    StyledText,
    Terminal,
    get_max_width,
    wrap_text,
)
from splitscore.reporting.tree.segment_stats import (
    MAX_HEADLINE_CATEGORIES,
    SegmentFormatter,
    describe_omitted_leaves,
)
from splitscore.reporting.tree.summary import format_message
from splitscore.trees.model import Model
from splitscore.trees.rules.leaf_rules import join_conditions
from splitscore.trees.rules.segments import (
    find_purest_segments,
    list_conditions,
    list_headline_segments,
)

HIGHEST_COUNT, LOWEST_COUNT = 3, 2
MIN_RULE_WIDTH = 36
"""With less space beside its statistics, a rule goes on the lines below them."""


def render_segments(model: Model, terminal: Terminal) -> list[str]:
    if len(model.nodes) == 1:
        return []
    ranked = list_headline_segments(model)
    is_short = len(ranked) <= HIGHEST_COUNT + 1 + LOWEST_COUNT
    segments = ranked if is_short else ranked[:HIGHEST_COUNT] + ranked[-LOWEST_COUNT:]
    formatter = SegmentFormatter(model, segments)
    columns: dict[str, list[Cell]] = {
        "leaf": [f"#{segment.leaf}" for segment in segments],
        "rows": [format_count(segment.rows) for segment in segments],
        formatter.mean_name: [StyledText(formatter.format_mean(s.mean), "bold") for s in segments],
        "95% interval": [*map(formatter.format_interval, segments)],
    }
    if formatter.has_lift:
        columns["lift"] = [*map(formatter.format_lift, segments)]
    if formatter.has_held_out:
        columns["held out"] = [*map(formatter.format_held_out, segments)]

    def measure_table() -> int:
        return sum(get_max_width([name, *cells]) + 2 for name, cells in columns.items())

    width = terminal.width or MAX_PARAGRAPH_WIDTH
    if terminal.width and measure_table() - 2 > width:
        del columns["95% interval"]
    table = [[*columns], *zip(*columns.values(), strict=True)]
    header, *stats = terminal._replace(width=None).format_table(table, ">" * len(columns))
    is_beside = width - measure_table() >= MIN_RULE_WIDTH
    indent = measure_table() if is_beside else 6
    title = f"Highest and lowest {formatter.subject} ({formatter.overall} overall)"
    lines = terminal.wrap_paragraph(escape_control_characters(title), "bold")
    lines.append(header + terminal.apply_style("  when", "dim") * is_beside)
    for i, conditions in enumerate(list_conditions(model, segments, MAX_HEADLINE_CATEGORIES)):
        if i == HIGHEST_COUNT and not is_short:
            lines.append(terminal.apply_style(f"   … {len(ranked) - len(segments):,} more", "dim"))
        rule = wrap_text(join_conditions(conditions), width - indent)
        lines.append(f"{stats[i]}  {rule.pop(0)}" if is_beside else stats[i])
        lines += [" " * indent + line for line in rule]
    notes = [describe_omitted_leaves(model, ranked)]
    if len(model.classes) > 2 and model.positive is None:
        hint = t"This is the rarest class; {Option('positive')} selects another."
        notes.append(format_message(hint, terminal.format_option))
    note = " ".join(filter(None, notes))
    lines += terminal.wrap_paragraph(note, "dim") if note else []
    if purest := find_purest_segments(model, ranked):
        rates = ", ".join(f'"{c}" {formatter.format_mean(x)} (#{s.leaf})' for c, x, s in purest)
        lines += terminal.wrap_paragraph(escape_control_characters(f"Highest by class: {rates}."))
    return lines
