"""The best-scoring columns at each internal node of a tree, for `explain`."""

from collections.abc import Iterator, Sequence
from itertools import batched

import numpy as np

from splitscore._kernels.arrays import Int32Array
from splitscore.data.column import Column
from splitscore.options import TreeOptions
from splitscore.trees.algorithm_registry import ALGORITHMS, Algorithm
from splitscore.trees.algorithms import load_implementation
from splitscore.trees.builder.level_wise import route_samples
from splitscore.trees.builder.split_strategy import SplitStrategy, select_scores
from splitscore.trees.builder.thresholds import set_midpoint_thresholds, set_observed_thresholds
from splitscore.trees.builder.tree_level import TreeLevel, find_indices
from splitscore.trees.folds import FULL_TRAINING_SET
from splitscore.trees.grown_tree import GrownTree
from splitscore.trees.model import CompetitorSplit, SubsetSplit, ThresholdSplit
from splitscore.trees.model_conversion import build_splits
from splitscore.trees.training_data import TrainingData
from splitscore.trees.tree_arrays import TreeArrays

MAX_COMPETITOR_COUNT = 6


def iter_competitor_splits(
    data: TrainingData, options: TreeOptions, tree: GrownTree
) -> Iterator[list[CompetitorSplit]]:
    """Yield the competitors of each internal node, breadth first. The chosen column is first."""
    algorithm = ALGORITHMS[options.algo]
    strategy = load_implementation(algorithm.name).create_strategy(data, options)
    sample = strategy.get_training_sample(data, FULL_TRAINING_SET)
    matrix = strategy.get_scoring_matrix(data, sample)
    competitors: dict[int, list[CompetitorSplit]] = {}
    for level in route_samples(data.matrix, data.target, [sample], tree.arrays, [tree.root]):
        scoring_level = level._replace(matrix=matrix)
        for nodes in level.iter_batches(level.find_internal_nodes()):
            found = _find_competitors(algorithm, strategy, data.columns, scoring_level, nodes)
            competitors.update(zip(level.node_ids[nodes].tolist(), found, strict=True))
    node_ids = tree.arrays.find_reachable_nodes(tree.root).tolist()
    return (competitors[node_id] for node_id in node_ids if node_id in competitors)


def _find_competitors(
    algorithm: Algorithm,
    strategy: SplitStrategy,
    columns: Sequence[Column],
    level: TreeLevel,
    nodes: Int32Array,
) -> Iterator[list[CompetitorSplit]]:
    scores = strategy.score_all_columns(level, nodes)
    evaluation = strategy.evaluate_splits(level, nodes, scores)
    sort_keys = -evaluation.score
    sort_keys[level.get_split_columns(nodes), np.arange(len(nodes))] = -np.inf
    top_columns = np.argsort(sort_keys, axis=0, kind="stable")[:MAX_COMPETITOR_COUNT].T
    count_per_node = top_columns.shape[1]
    column_indices = top_columns.ravel().astype(np.int32)
    node_indices = np.arange(len(nodes)).repeat(count_per_node)
    scores = select_scores(scores, (column_indices, node_indices))

    # Competitor splits belong to no tree, so they are stored in scratch arrays.
    scratch = level._replace(arrays=TreeArrays(level.arrays.class_count))
    is_continuous = np.asarray(level.matrix.is_continuous, bool)[column_indices]
    binary = find_indices(
        (strategy.config.use_subsets | is_continuous) & (scores.candidate_count > 0)
    )
    split_ids = strategy.add_splits(
        scratch, nodes[node_indices[binary]], column_indices[binary], select_scores(scores, binary)
    )
    if algorithm.uses_observed_thresholds:
        set_observed_thresholds(scratch.arrays, columns)
    else:
        set_midpoint_thresholds(scratch.arrays, columns)
    splits = build_splits(scratch.arrays, columns, algorithm.name, split_ids, [False] * len(binary))
    binary_splits = {
        index: split
        for index, split in zip(binary, splits, strict=True)
        if isinstance(split, ThresholdSplit | SubsetSplit)
    }

    split_info = scores.split_info / level.frontier.node_weights[nodes[node_indices]]
    pairs = zip(column_indices.tolist(), node_indices.tolist(), strict=True)
    competitors = (
        CompetitorSplit(
            columns[column].name,
            binary_splits.get(index),
            float(evaluation.gain[column, node]),
            float(split_info[index]) if algorithm.uses_gain_ratio else None,
            evaluation.get_rejection_reason(column, node),
        )
        for index, (column, node) in enumerate(pairs)
    )
    return map(list, batched(competitors, count_per_node, strict=True))
