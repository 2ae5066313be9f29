"""`tree --explain`: each split's gain, competitors, surrogates and pruning arithmetic."""

from collections.abc import Iterator

from splitscore.diagnostics import Option
from splitscore.formatting import (
    escape_control_characters,
    format_count,
    format_float,
    format_percent,
    format_quantity,
)
from splitscore.reporting.terminal import Cell, StyledText, Terminal
from splitscore.reporting.tree.pruning_explanation import (
    MAX_TERMS,
    create_pruning_explainer,
    join_terms,
)
from splitscore.reporting.tree.segment_stats import MAX_HEADLINE_CATEGORIES
from splitscore.reporting.tree.summary import format_message
from splitscore.trees.algorithm_registry import ALGORITHMS
from splitscore.trees.model import CompetitorSplit, Model, Node, Split, SubsetSplit, ThresholdSplit
from splitscore.trees.node_order import list_nodes_depth_first, number_nodes
from splitscore.trees.rules.conditions import format_branch_conditions, format_node_conditions
lazy from splitscore.stats.criteria import compute_entropy, compute_gini

MAX_TERMINAL_SPLITS = 12
INDENT = "  "


def explain_splits(model: Model, terminal: Terminal, show_all: bool) -> Iterator[list[str]]:
    """Yield one section of lines per internal node, followed by notes."""
    numbers, conditions = number_nodes(model), format_node_conditions(model)
    internal = [i for i in list_nodes_depth_first(model) if model.nodes[i].split]
    largest = set(sorted(internal, key=lambda i: -model.nodes[i].weight)[:MAX_TERMINAL_SPLITS])
    indented = Terminal(terminal.width and terminal.width - len(INDENT), terminal.color)
    pruning = create_pruning_explainer(model)
    for i in internal:
        if show_all or i in largest:
            node = model.nodes[i]
            title = f"Node {numbers[i]}, {conditions[i]}: {format_quantity(node.weight, 'row')}"
            gain, body = _explain_gain(model, node, indented)
            body += _list_competitors(model, node, gain, indented)
            body += _list_surrogates(model, node, indented)
            for step in pruning.explain_node(i) if pruning else ():
                body += indented.wrap_paragraph(step)
            yield [*terminal.wrap_paragraph(title, "bold"), *(INDENT + line for line in body)]
    if not show_all and len(internal) > len(largest):
        yield terminal.wrap_paragraph(
            f"The {len(largest)} largest of {len(internal):,} splits are shown; --full shows all."
        )
    if pruning and internal:
        yield pruning.render_summary(terminal, show_all)
    if internal and not model.nodes[0].competitors:
        note = t"A model stores competitor splits only if trained with {Option('explain', True)}."
        yield terminal.wrap_paragraph(format_message(note, terminal.format_option))
    elif internal and not ALGORITHMS[model.algo].is_greedy:
        yield terminal.wrap_paragraph(
            "This algorithm does not choose a split by its gain on the training rows, so another "
            "candidate can have a higher gain."
        )


def _format_first_branch(model: Model, column: str, split: Split | None) -> str:
    if not split:
        return escape_control_characters(column)
    return format_branch_conditions(split, model.columns[column], MAX_HEADLINE_CATEGORIES)[0]


def _format_impurity(model: Model, value: float) -> str:
    return f"{value:.4f}" if model.classes else format_float(value, 5)


def _explain_gain(model: Model, node: Node, terminal: Terminal) -> tuple[float, list[str]]:
    """Return the gain of the node's split, and the lines that derive it."""
    children = [model.nodes[i] for i in node.children if model.nodes[i].weight]
    criterion = ALGORITHMS[model.algo].impurity if model.classes else "variance"
    if model.classes:
        compute_impurity = compute_gini if criterion == "Gini" else compute_entropy
        impurity, *values = compute_impurity([n.class_counts for n in (node, *children)]).tolist()
    else:
        impurity, *values = (n.risk / n.weight for n in (node, *children))
    branches = [(child.weight, value) for child, value in zip(children, values, strict=True)]
    child_impurity = sum(weight * value for weight, value in branches) / node.weight
    gain = impurity - child_impurity
    terms = [
        f"{format_count(weight)}/{format_count(node.weight)} × {_format_impurity(model, value)}"
        for weight, value in branches
    ]
    counts = [format_count(count) for count in node.class_counts if count > 0]
    operands = f" of ({', '.join(counts)})" if 0 < len(counts) <= MAX_TERMS else ""
    before, after = _format_impurity(model, impurity), _format_impurity(model, child_impurity)
    steps = [
        f"{criterion}{operands} = {before}",
        f"after the split: {join_terms(terms)} = {after}",
        f"gain = {before} - {after} = {_format_impurity(model, gain)}",
    ]
    listed_gain = node.competitors[0].gain if node.competitors else gain
    if ALGORITHMS[model.algo].is_greedy and abs(listed_gain - gain) > 1e-6 * max(impurity, 1):
        causes = ["it ignores rows with a missing value"]
        if ALGORITHMS[model.algo].uses_gain_ratio:
            causes.append("a numeric split has a penalty of log2(thresholds)/rows")
        steps.append(f"The gain below differs because {', and '.join(causes)}.")
    return gain, [line for step in steps for line in terminal.wrap_paragraph(step)]


def _list_competitors(model: Model, node: Node, node_gain: float, terminal: Terminal) -> list[str]:
    if not node.competitors:
        return []
    uses_gain_ratio, notes = ALGORITHMS[model.algo].uses_gain_ratio, []
    rows: list[list[Cell]] = [["candidate", "gain", *["split info", "ratio"] * uses_gain_ratio, ""]]
    competitors = list(node.competitors)
    if not ALGORITHMS[model.algo].is_greedy and isinstance(
        node.split, ThresholdSplit | SubsetSplit
    ):
        # The stored entry is the column's highest-gain split, which the node need not use.
        competitors[0] = CompetitorSplit(node.column, node.split, node_gain)
    for i, competitor in enumerate(competitors):
        name, gain = escape_control_characters(competitor.column), competitor.gain
        label = _format_first_branch(model, competitor.column, competitor.split)
        row: list[Cell] = [StyledText(label, "" if i else "bold"), _format_impurity(model, gain)]
        if uses_gain_ratio:
            split_info = competitor.split_info or 0
            row += [f"{split_info:.4f}", f"{gain / split_info:.4f}" if split_info > 1e-9 else "-"]
        rows.append(
            [*row, "chosen" if i == 0 else "rejected" if competitor.rejection_reason else ""]
        )
        if i and competitor.rejection_reason:
            notes += terminal.wrap_paragraph(f"{name}: {competitor.rejection_reason}.", "dim")
    return terminal.format_table(rows, "<" + ">" * (len(rows[0]) - 2) + "<") + notes


def _list_surrogates(model: Model, node: Node, terminal: Terminal) -> list[str]:
    if not node.surrogates:
        return []
    rows = [["surrogate for the first branch", "agreement", "adjusted"]]
    for surrogate in node.surrogates:
        condition = _format_first_branch(model, surrogate.column, surrogate.split)
        agreement = format_percent(surrogate.agreement, 1)
        rows.append([condition, agreement, f"{surrogate.adjusted_agreement:.3f}"])
    return terminal.format_table(rows, "<>>")
