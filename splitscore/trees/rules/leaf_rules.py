"""A tree as one decision rule for each leaf."""

from collections.abc import Sequence
from math import sqrt
from typing import NamedTuple

from splitscore.formatting import escape_control_characters
from splitscore.trees.model import Model, MultiwaySplit, Node
from splitscore.trees.node_order import number_nodes
from splitscore.trees.rules import paths

_MAX_LISTED_CATEGORIES = 10


class Rule(NamedTuple):
    """The field names are the column names of the public `Tree.rules()`."""

    node: int
    """The node number. The empty leaves of a multiway split share one rule, and its number."""
    conditions: Sequence[str]
    """One for each column, with control characters escaped."""
    prediction: str | float
    rows: float
    """The weight of the training rows covered, with class balancing divided out."""
    coverage: float
    confidence: float | None = None
    """The fraction of `rows` that has the predicted class."""
    lift: float | None = None
    """`confidence` divided by that class's fraction of all rows."""
    spread: float | None = None
    """In regression, the standard deviation of the target in the leaf."""

    @property
    def text(self) -> str:
        return join_conditions(self.conditions)


def join_conditions(conditions: Sequence[str]) -> str:
    return " and ".join(conditions) or "all rows"


def extract_rules(model: Model) -> list[Rule]:
    node_numbers, root = number_nodes(model), model.nodes[0]
    class_indices = {name: index for index, name in enumerate(model.classes)}
    class_totals = model.get_unbalanced_counts(root)
    total_weight = sum(class_totals) or root.weight
    rules = []
    for node_index, path in paths.iter_paths(model):
        node, number = model.nodes[node_index], node_numbers[node_index]
        if node.children:
            if model.count_empty_branches(node):
                conditions = _describe_empty_branches(model, node, path)
                rules.append(Rule(number, conditions, node.prediction, 0.0, 0.0))
            continue
        counts = model.get_unbalanced_counts(node)
        weight = sum(counts) or node.weight
        confidence = lift = spread = None
        if weight and isinstance(node.prediction, str):
            index = class_indices[node.prediction]
            confidence = counts[index] / weight
            lift = confidence * total_weight / class_totals[index] if class_totals[index] else None
        elif weight:
            spread = sqrt(node.risk / weight)
        stats = weight, weight / total_weight, confidence, lift, spread
        rules.append(Rule(number, _list_clause_texts(path), node.prediction, *stats))
    return rules


def _list_clause_texts(path: paths.DecisionPath) -> list[str]:
    return [clause.text for clause in path.values()]


def _describe_empty_branches(model: Model, node: Node, path: paths.DecisionPath) -> list[str]:
    """Return the conditions for the categories that had no rows in a multiway split."""
    assert isinstance(node.split, MultiwaySplit)
    schema, count = model.columns[node.column], model.count_empty_branches(node)
    if count > _MAX_LISTED_CATEGORIES:
        name = escape_control_characters(schema.name)
        summary = f"{name} is one of the {count:,} categories with no rule below"
        return [*_list_clause_texts(path), summary]
    categories = sorted(set(schema.categories).difference(node.split.categories))
    condition = paths.Condition(schema, paths.MissingCoverage.NONE, categories)
    return _list_clause_texts(paths.extend_path(path, condition))
