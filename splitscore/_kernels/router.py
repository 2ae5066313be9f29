"""Route rows to branches: the one evaluation of splits, for growing, pruning and predicting.

`trees/tree_arrays.py` defines the arrays. STOP and FRACTIONAL equal the values of a node's
`fallback` in `trees/model.py`: the row ends at the node, or is divided among all its branches.
"""

from typing import Any

import cython
from cython.cimports.splitscore._kernels.arrays import Index, Int32Array, Int32Buffer
from cython.cimports.splitscore._kernels.code_matrix import CodeMatrix

STOP, FRACTIONAL, UNKNOWN = -1, -2, -3


class Router:
    def __init__(self, matrix: CodeMatrix, tree_arrays: Any) -> None:
        self.matrix, self.tree_arrays = matrix, tree_arrays
        self.bind_arrays()

    def bind_arrays(self) -> None:
        """Take views of `tree_arrays`. Call it again after adding nodes, which may reallocate."""
        nodes, splits = self.tree_arrays.nodes, self.tree_arrays.splits
        self.first_child, self.child_count = nodes.first_child, nodes.child_count
        self.split_index, self.fallback = nodes.split_index, nodes.fallback
        self.first_surrogate, self.surrogate_count = nodes.first_surrogate, nodes.surrogate_count
        self.node_weight, self.target_stats = nodes.weight, nodes.target_stats
        self.column, self.threshold_code = splits.column, splits.threshold_code
        self.first_entry, self.entry_count = splits.first_entry, splits.entry_count
        self.is_flipped, self.is_multiway = splits.is_flipped, splits.is_multiway
        entries = self.tree_arrays.split_entries
        self.entry_code, self.entry_branch = entries.code, entries.branch

    def route_code(self, split: Index, code: cython.int) -> int:
        """Return the branch of `code`, or UNKNOWN if it is missing.

        A category that the split does not list gives STOP in a multiway split, otherwise UNKNOWN.
        """
        if code == self.matrix.missing_codes[self.column[split]]:
            return UNKNOWN
        length: Index = self.entry_count[split]
        if length == 0:
            return (code > self.threshold_code[split]) ^ self.is_flipped[split]
        entry: Index = self.first_entry[split]
        while length > 1:  # Branchless binary search.
            half: Index = length >> 1
            entry += half * (self.entry_code[entry + half - 1] < code)
            length -= half
        if self.entry_code[entry] == code or self.matrix.is_continuous[self.column[split]]:
            return self.entry_branch[entry]
        return STOP if self.is_multiway[split] else UNKNOWN

    def route_rows(
        self, split: Index, rows: Int32Array, start: Index, length: Index, output: Int32Buffer
    ) -> None:
        """Write the branches of `rows[start:start + length]` to `output[:length]`."""
        self.matrix.take_codes(self.column[split], rows, start, length, output)
        missing_code: cython.int = self.matrix.missing_codes[self.column[split]]
        if self.entry_count[split] == 0:
            threshold: cython.int = self.threshold_code[split]
            is_flipped: cython.int = self.is_flipped[split]
            unknown: cython.int = UNKNOWN
            for i in range(length):
                code: cython.int = output[i]
                output[i] = unknown if code == missing_code else (code > threshold) ^ is_flipped
        elif 2 * missing_code < length and length + missing_code < output.shape[0]:
            # With many rows per category, build a lookup table in the unused end of `output`.
            for i in range(missing_code + 1):
                output[length + i] = self.route_code(split, i)
            for i in range(length):
                output[i] = output[length + output[i]]
        else:
            for i in range(length):
                output[i] = self.route_code(split, output[i])

    def route_by_surrogates(
        self, node: Index, row: Index, permuted_column: Index, source_row: Index
    ) -> int:
        """Return the branch from the first surrogate that routes `row`, or the node's fallback."""
        first_split: Index = self.first_surrogate[node]
        for split in range(first_split, first_split + self.surrogate_count[node]):
            column: Index = self.column[split]
            value_row: Index = source_row if column == permuted_column else row
            branch: cython.int = self.route_code(split, self.matrix.get_code(column, value_row))
            if branch >= 0:
                return branch
        return self.fallback[node]
