"""The intermediate form from which the SQL and Python exports are generated.

A *step* says where a row goes next: `n` is the split of node number n, and `-n` is that node's
prediction. The node numbers are those of `number_nodes`.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Mapping, Sequence
from math import ceil, inf, nextafter
from typing import Literal, NamedTuple

import numpy as np

from splitscore.export.inputs import InputColumn, describe_input
from splitscore.trees.model import (
    FALLBACK_FRACTIONAL,
    BinnedSplit,
    Model,
    Split,
    ThresholdSplit,
)
from splitscore.trees.node_order import list_nodes_depth_first


class RangeLookup(NamedTuple):
    """A value takes the step of the first edge with `value operator edge`, or the last step."""

    column: str
    operator: Literal["<", "<="]
    edges: Sequence[float]
    """Numbers, or dates as integer microseconds since 1970."""
    steps: Sequence[int]


class CategoryLookup(NamedTuple):
    column: str
    steps: Mapping[str, int]
    default_step: int | None
    """The step of the column's other categories. If None, they are routed as missing values."""


type Lookup = RangeLookup | CategoryLookup


class PlannedSplit(NamedTuple):
    lookups: Sequence[Lookup]
    """The primary split, then its surrogates. The first that can route a row applies."""
    fallback: Mapping[int, float]
    """The steps of a row that no lookup can route, with the fraction of it that each receives."""

    @property
    def fallback_step(self) -> int:
        """The only step in `fallback`, or 0 if the row is routed fractionally."""
        step = next(iter(self.fallback), 0)
        return step if self.fallback == {step: 1} else 0


class ExportPlan(NamedTuple):
    inputs: Mapping[str, InputColumn]
    """The columns that the lookups read. A date column precedes its parts."""
    first_step: int
    splits: Mapping[int, PlannedSplit]
    """By step, in ascending order, so a split precedes its descendants."""
    values: Mapping[int, Sequence[float]]
    """The class probabilities, or the mean, at each negative step."""
    predictions: Mapping[int, str | float]


def build_export_plan(model: Model) -> ExportPlan:
    nodes, order = model.nodes, list_nodes_depth_first(model)
    steps = [0] * len(nodes)
    for number, node_index in enumerate(order, 1):
        steps[node_index] = number if nodes[node_index].split else -number
    splits, terminal_nodes = {}, {}
    for number, node_index in enumerate(order, 1):
        node, stop_step = nodes[node_index], -number
        if node.split is None:
            if node.weight:
                terminal_nodes[stop_step] = node
            continue
        branches = [steps[child] if nodes[child].weight else stop_step for child in node.children]
        default_step = stop_step if model.count_empty_branches(node) else None
        if node.fallback == FALLBACK_FRACTIONAL:
            children = [child for child in node.children if nodes[child].weight]
            fallback = {steps[c]: float(nodes[c].weight / node.weight) for c in children}
        else:
            fallback = {branches[node.fallback] if node.fallback >= 0 else stop_step: 1}
        lookups = [
            _build_lookup(model, *pair, branches, default_step) for pair in node.list_splits()
        ]
        splits[number] = PlannedSplit(lookups, fallback)
        if default_step or stop_step in fallback or stop_step in branches:
            terminal_nodes[stop_step] = node
    values = {
        step: [*map(float, model.get_probabilities(node))] or [float(node.prediction)]
        for step, node in terminal_nodes.items()
    }
    points = model.compute_point_predictions(np.array([*values.values()])).tolist()
    labels = [model.classes[int(index)] for index in points] if model.classes else points
    predictions = dict(zip(values, labels, strict=True))
    return ExportPlan(_describe_inputs(model), steps[0], splits, values, predictions)


def _describe_inputs(model: Model) -> dict[str, InputColumn]:
    names = {column for node in model.nodes for column, _ in node.list_splits()}
    schemas = [schema for name, schema in model.columns.items() if name in names]
    sources = [model.columns[schema.transform.source] for schema in schemas if schema.transform]
    return {schema.name: describe_input(schema) for schema in [*sources, *schemas]}


def _build_lookup(
    model: Model, column: str, split: Split, steps: list[int], default_step: int | None
) -> Lookup:
    if isinstance(split, ThresholdSplit):
        edges, is_inclusive = [float(split.threshold)], split.operator == "<="
        steps = steps[::-1] if split.operator == ">=" else steps
    elif isinstance(split, BinnedSplit):
        edges, is_inclusive = list(map(float, split.bin_edges)), False
        steps = steps[: len(edges) + 1]
    else:
        branches = split.get_category_branches().items()
        return CategoryLookup(column, {c: steps[branch] for c, branch in branches}, default_step)
    schema = model.columns[column]
    if levels := schema.parse_options.ordinal_levels:
        find_bin = bisect_left if is_inclusive else bisect_right
        by_level = {level: steps[find_bin(edges, index)] for index, level in enumerate(levels)}
        return CategoryLookup(column, by_level, None)
    if schema.column_type == "date":
        dates = [_find_first_integer(nextafter(e, inf) if is_inclusive else e) for e in edges]
        return RangeLookup(column, "<", dates, steps)
    return RangeLookup(column, "<=" if is_inclusive else "<", edges, steps)


def _find_first_integer(edge: float) -> int:
    """Return the smallest integer that is at least `edge` after rounding to a double."""
    integer = ceil(edge)
    while abs(integer) < 2**60 and float(integer - 1) >= edge:
        integer -= 1
    return integer
