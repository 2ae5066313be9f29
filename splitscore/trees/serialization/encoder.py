"""Encode a model as JSON, with one line for each top-level key, column and node."""

import copy
from collections.abc import Iterable, Iterator
from itertools import batched, count, repeat
from typing import Any

import msgspec
from msgspec.structs import replace

from splitscore.trees.model import Evaluation, Model, MultiwaySplit, Node, TrainingSummary
from splitscore.trees.serialization import file_format

MAX_EMPTY_LEAVES = 1_000_000
_MAX_EMPTY_CLASS_COUNTS = 50_000_000
_LEAF: Node = Node(weight=0.0, prediction=0.0, risk=0.0)
_LINES_PER_CHUNK = 2000
_FALLBACK_NAMES = {fallback: name for name, fallback in file_format.FALLBACKS_BY_NAME.items()}
_encode_json = msgspec.json.Encoder(enc_hook=lambda array: array.tolist()).encode


def encode_model(model: Model) -> Iterator[bytes]:
    """Yield the model file in chunks."""
    target = model.target
    details = file_format.TargetDetails(target.parse_options, target.is_integer, target.has_missing)
    header = file_format.ModelFile(
        format_version=file_format.FORMAT_VERSION,
        algo=model.algo,
        target=target.name,
        classes=None if target.column_type == "numeric" else list(model.classes),
        target_column=details,
        leaves=model.leaf_count,
        training=_escape_source(model.training),
        evaluation=model.evaluation and _escape_source(model.evaluation),
        cp_table=model.cp_table,
        variable_importance=model.importance,
        class_weights=model.class_weights,
        class_costs=model.class_costs,
        positive=model.positive,
        columns=(),
        nodes=(),
    )
    yield b"{\n"
    for key in header.__struct_fields__[:-2]:
        value = msgspec.json.format(_encode_json(getattr(header, key)), indent=0)
        yield b'"%b": %b,\n' % (key.encode(), value)
    yield b'"columns": ['
    yield from _encode_lines(model.columns.values())
    yield b'],\n"nodes": ['
    date_columns = {name for name, schema in model.columns.items() if schema.column_type == "date"}
    nodes = _expand_empty_leaves(model)
    yield from _encode_lines(_to_json_node(node, date_columns) for node in nodes)
    yield b"]\n}\n"


def _escape_source[Record: (TrainingSummary, Evaluation)](record: Record) -> Record:
    """Escape surrogate code points, which a file name may contain but JSON may not."""
    if not record.source:
        return record
    return copy.replace(record, source=record.source.encode(errors="backslashreplace").decode())


def _encode_lines(records: Iterable[object]) -> Iterator[bytes]:
    separator = b"\n"
    for lines in batched(map(_encode_json, records), _LINES_PER_CHUNK, strict=False):
        yield separator + b",\n".join(lines)
        separator = b",\n"
    yield b"\n"


def _expand_empty_leaves(model: Model) -> Iterator[Node]:
    """Yield the nodes, then an empty leaf for each category that a multiway split omits."""
    empty_counts = [model.count_empty_branches(node) for node in model.nodes]
    total = sum(empty_counts)
    if total > MAX_EMPTY_LEAVES or total * len(model.classes) > _MAX_EMPTY_CLASS_COUNTS:
        yield from model.nodes
        return
    new_indices = count(len(model.nodes))
    for node, empty_count in zip(model.nodes, empty_counts, strict=True):
        yield _add_empty_branches(model, node, new_indices) if empty_count else node
    zeros = (0.0,) * len(model.classes)
    for node, empty_count in zip(model.nodes, empty_counts, strict=True):
        if empty_count:
            leaf: Node = Node(weight=0.0, prediction=node.prediction, class_counts=zeros, risk=0.0)
            yield from repeat(leaf, empty_count)


def _add_empty_branches(model: Model, node: Node, new_indices: Iterator[int]) -> Node:
    assert isinstance(node.split, MultiwaySplit)
    categories = model.columns[node.column].categories
    child_by_category = dict(zip(node.split.categories, node.children, strict=False))
    children = [child_by_category.get(category) or next(new_indices) for category in categories]
    children += node.children[len(child_by_category) :]
    fallback = node.fallback if node.fallback < 0 else children.index(node.children[node.fallback])
    split = replace(node.split, categories=categories)
    return replace(node, split=split, children=children, fallback=fallback)


def _to_json_node(node: Node, date_columns: set[str]) -> Any:
    """Return a copy of `node` with its dates and a negative fallback as strings."""
    # msgspec omits a field only if it is the default object. So `[]` is written, and so would be
    # the `improvement` of an unpickled leaf.
    if node.split is None:
        return replace(node, column=_LEAF.column, improvement=_LEAF.improvement)

    def format_dates(holder: Any) -> Any:
        if holder.split is None or holder.column not in date_columns:
            return holder
        return replace(holder, split=holder.split.map_thresholds(file_format.format_exact_date))

    return replace(
        format_dates(node),
        fallback=_FALLBACK_NAMES.get(node.fallback, node.fallback),
        improvement=node.improvement * 1.0,  # a new object, so that 0.0 is written too
        surrogates=[*map(format_dates, node.surrogates)],
        competitors=[*map(format_dates, node.competitors)] or (),
    )
