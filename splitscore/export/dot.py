"""Export a model as a Graphviz graph."""

from collections.abc import Iterator
from functools import lru_cache
from textwrap import wrap

from splitscore.formatting import escape_control_characters, format_percent, format_quantity
from splitscore.trees.model import Model
from splitscore.trees.node_order import list_nodes_depth_first, number_nodes
from splitscore.trees.rules.conditions import format_node_conditions, format_prediction

_LABEL_WIDTH, _MAX_LABEL_LINES = 28, 6
_CLASS_HUES = (0.58, 0.08, 0.42, 0.88, 0.15, 0.73, 0.0, 0.28, 0.5, 0.95)
_LEAF_STYLE = ', color="#222222", penwidth=1.6'
_GRAPH_STYLE = """\
  graph [fontname="Helvetica", labelloc=t, ordering=out, ranksep=0.4];
  node [fontname="Helvetica", fontsize=11, shape=box, style="rounded,filled", color="#777777"];
  edge [fontname="Helvetica", fontsize=10, color="#777777", arrowsize=0.7];"""


def generate_dot(model: Model) -> Iterator[str]:
    """Yield the lines of the DOT source."""
    numbers, conditions = number_nodes(model), format_node_conditions(model)
    class_indices = {name: index for index, name in enumerate(model.classes)}
    means = [node.prediction for node in model.nodes if not isinstance(node.prediction, str)]
    min_mean, max_mean = min(means, default=0.0), max(means, default=0.0)
    yield f'digraph tree {{\n{_GRAPH_STYLE}\n  label="{_format_title(model)}\\n ";'
    for node_index in list_nodes_depth_first(model):
        node, number = model.nodes[node_index], numbers[node_index]
        counts = model.get_unbalanced_counts(node)
        weight = sum(counts) or node.weight
        stats = format_quantity(weight, "row")
        # The saturation increases with the predicted class's fraction, or with the mean.
        hue, intensity = _CLASS_HUES[0], 0.0
        if isinstance(node.prediction, str) and weight:
            index = class_indices[node.prediction]
            hue, intensity = _CLASS_HUES[index % len(_CLASS_HUES)], counts[index] / weight
            stats = f"{format_percent(intensity)} of {stats}"
        elif not isinstance(node.prediction, str) and max_mean > min_mean:
            intensity = (node.prediction - min_mean) / (max_mean - min_mean)
        label = f"{_format_label(format_prediction(node.prediction))}\\n{stats}\\nnode {number}"
        fill, style = f"{hue} {0.45 * intensity**2:.2f} 1", "" if node.children else _LEAF_STYLE
        yield f'  {number} [label="{label}", fillcolor="{fill}"{style}];'
        for child in node.children:
            yield f'  {number} -> {numbers[child]} [label=" {_format_label(conditions[child])} "];'
    yield "}"


def _format_title(model: Model) -> str:
    target = _format_label(escape_control_characters(model.target.name))
    title = f"Tree for {target}: {format_quantity(model.leaf_count, 'leaf', 'leaves')}"
    if empty_count := sum(map(model.count_empty_branches, model.nodes)):
        title += f"\\nNot drawn: {format_quantity(empty_count, 'leaf', 'leaves')} with no rows"
    return title


@lru_cache(maxsize=4096)
def _format_label(text: str) -> str:
    """Wrap printable `text`, and escape the characters that Graphviz interprets as markup."""
    if len(text) > _LABEL_WIDTH:
        lines = wrap(
            text[: 2 * _LABEL_WIDTH * _MAX_LABEL_LINES],
            _LABEL_WIDTH,
            max_lines=_MAX_LABEL_LINES,
            placeholder=" …",
            break_on_hyphens=False,
        )
        text = "\n".join(lines)
    return text.replace("\\", "\\\\").replace('"', '\\"').replace("&", "&amp;").replace("\n", "\\n")
