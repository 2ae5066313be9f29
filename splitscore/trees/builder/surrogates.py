"""Surrogate splits: splits on other columns that route rows whose primary column is missing."""

import numpy as np

from splitscore._kernels.arrays import Int32Array
from splitscore._kernels.surrogates import find_surrogate_splits
from splitscore.stats.split_search import make_node_column_pairs, map_contingency_tables
from splitscore.trees.builder.tree_level import TreeLevel


def add_surrogates(level: TreeLevel, nodes: Int32Array, max_count: int) -> None:
    """Give each node the `max_count` surrogates that agree best with its primary split."""
    if not max_count or not len(nodes):
        return
    arrays, level = level.arrays, level.label_by_branch(nodes)
    for batch in level.iter_batches(nodes):
        node_ids, batch_indices = level.node_ids[batch], np.arange(len(batch))
        pairs = make_node_column_pairs(batch, level.column_indices)
        results = map_contingency_tables(
            level.matrix, level.frontier, *pairs, find_surrogate_splits
        )
        agreement, *thresholds = np.concatenate(results, axis=1).reshape(4, -1, len(batch))
        agreement[level.get_split_columns(batch), batch_indices] = 0

        # A surrogate must agree on more weight than sending every row to the larger branch does.
        branch_weights = level.frontier.class_totals[batch, :2]
        routed, majority = branch_weights.sum(axis=1), branch_weights.max(axis=1)
        top_columns = np.argsort(-agreement, axis=0, kind="stable")[:max_count]
        is_kept = (agreement[top_columns, batch_indices] > majority + 1e-9).T
        owners, columns = is_kept.nonzero()[0], top_columns.T[is_kept].astype(np.int32)
        low, high, flipped = (field[columns, owners] for field in thresholds)

        arrays.nodes.surrogate_count[node_ids] = counts = is_kept.sum(axis=1)
        arrays.nodes.first_surrogate[node_ids] = arrays.splits.count + counts.cumsum() - counts
        ids = level.add_splits(batch[owners], columns, (low, high, flipped), find_surrogate_splits)
        agreed, routed, majority = agreement[columns, owners], routed[owners], majority[owners]
        arrays.splits.agreement[ids] = agreed / routed
        arrays.splits.adjusted_agreement[ids] = (agreed - majority) / (routed - majority)
