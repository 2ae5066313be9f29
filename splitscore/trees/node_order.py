"""The depth-first order of a model's nodes, and the node numbers that reports and exports show."""

from collections.abc import Sequence

from splitscore.trees.model import Model


def number_nodes(model: Model, order: Sequence[int] | None = None) -> list[int]:
    """Return each node's 1-based position in `order`, which defaults to depth-first order."""
    numbers = [0] * len(model.nodes)
    for number, node_index in enumerate(order or list_nodes_depth_first(model), 1):
        numbers[node_index] = number
    return numbers


def list_nodes_depth_first(model: Model) -> list[int]:
    """Return the node indices in preorder, with siblings in the order of their branches."""
    return traverse_preorder([node.children for node in model.nodes])


def traverse_preorder(children_by_node: Sequence[Sequence[int]]) -> list[int]:
    order, stack = [], [0]
    while stack:
        order.append(node_index := stack.pop())
        if children_by_node[node_index]:
            stack += children_by_node[node_index][::-1]
    return order
